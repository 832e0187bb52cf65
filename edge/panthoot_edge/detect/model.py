"""A model file, opened for scoring."""

import hashlib
import math
import os
import re
from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
import onnxruntime
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument, InvalidProtobuf

from panthoot_edge.audio.file import BULK_S, AudioFile
from panthoot_edge.common.arrays import Floats
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.common.settings import BUNDLED_MODELS
from panthoot_edge.common.versioned import read_versioned
from panthoot_edge.detect.card import FORMAT, METADATA_KEY, ModelCard

STARTER, GUARD = (Path(__file__).with_name("bundled") / f"{name}.onnx" for name in BUNDLED_MODELS)
INPUT, PROBABILITIES, EMBEDDING = "windows", "probabilities", "embedding"
LIMIT_MB = 1024
CARD_LIMIT_MB = 16
MOST_SAMPLES = 600_000


def open_graph(content: bytes, *, full_int8: bool = False) -> onnxruntime.InferenceSession:
    """Int8 weights that use all eight bits need `full_int8`, or sums overflow on x86 processors without VNNI."""
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.x64quantprecision", str(int(full_int8)))
    # By default there is a spinning thread for each core, which drains a battery.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_cpu_mem_arena = len(content) > 2**20  # small networks can share the process's own memory
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"], enable_fallback=False)


class Model:
    """Safe to share between detectors and threads."""

    def __init__(self, content: bytes, name: str) -> None:
        self.id = hashlib.sha256(content).hexdigest()[:8]
        self.name, self.content = name, content
        remedy = "make one with `panthoot export` or `panthoot import`, or give `starter` or `guard`"
        try:
            self._session = open_graph(content)
        except (InvalidProtobuf, InvalidArgument) as error:
            raise PanthootError(f"{name} is not an ONNX model, or is damaged ({reason_of(error)}); {remedy}") from None
        except Exception as error:  # onnxruntime's errors have no other common base
            raise PanthootError(
                f"onnxruntime {onnxruntime.__version__} cannot open {name} ({reason_of(error)}); "
                "if the model is newer than this Panthoot, upgrade this one, and otherwise export it again"
            ) from None
        text = self._session.get_modelmeta().custom_metadata_map.get(METADATA_KEY)
        if text is None:
            raise PanthootError(f"{name} is an ONNX file but not a Panthoot model; {remedy}")
        self.card = _read_card(text, name)
        if self.card.origin and self.card.precision == "int8":
            self._session = open_graph(content, full_int8=True)
        names = [output.name for output in self._session.get_outputs()]
        self._outputs = [name for name in names if name != EMBEDDING][-2 if self.card.sonotypes else -1 :]
        # The larger networks' batches outgrow the cache.
        self._batch = self.card.batch or {"svm": 16, "tiny": 8}.get(self.card.kind, 2)
        misfit = f"{name}: its graph does not fit its own description"
        shape = self.card.sonotypes.format.shape if self.card.sonotypes else self.card.front_end.shape
        wanted = [*self._outputs[-1:], *[EMBEDDING] * (EMBEDDING in names)]
        try:
            trial = self._session.run(wanted, {INPUT: np.zeros((1, *shape), np.float32)})
        except Exception as error:
            raise PanthootError(f"{misfit} ({reason_of(error)}); export it again") from None
        self.embedding_size: int = trial[-1].shape[-1] if EMBEDDING in names else 0
        """0 if it gives none."""
        sizes = [size for size in (len(self.labels), self.embedding_size) if size]
        if [np.shape(own) for own in trial] != [(1, size) for size in sizes] or not np.isfinite(trial[0]).all():
            raise PanthootError(f"{misfit}; export it again")

    def __reduce__(self) -> tuple[Callable[[bytes, str], "Model"], tuple[bytes, str]]:
        """A model travels to a worker as its file, which the worker opens once."""
        return _opened, (self.content, self.name)

    @property
    def labels(self) -> tuple[str, ...]:
        return self.card.labels

    @cached_property
    def is_bundled(self) -> bool:
        return self.name in BUNDLED_MODELS and self.content == STARTER.with_stem(self.name).read_bytes()

    def score(self, windows: Floats) -> Floats:
        """Probabilities, shaped (windows, labels)."""
        if not self.labels:
            raise PanthootError(f"{self.name} gives only embeddings, and has no labels to score")
        return self._run(self._outputs[-1], windows, len(self.labels))

    def embed(self, windows: Floats) -> Floats:
        """Shaped (windows, `embedding_size`)."""
        if not self.embedding_size:
            raise PanthootError(f"{self.name} gives no embeddings; `panthoot import` makes models that do")
        return self._run(EMBEDDING, windows, self.embedding_size)

    def outputs(self, windows: Floats) -> list[Floats]:
        """A sonotype model's likeness and probabilities, for one batch."""
        outputs: list[Floats] = self._session.run(self._outputs, {INPUT: np.ascontiguousarray(windows)})
        return outputs

    def windows_of(
        self, audio: AudioFile, *, chunks: bool = False, on_block: Callable[[Floats], None] = lambda _: None
    ) -> Iterator[Floats]:
        """Every window of a file, or its consecutive chunks, in batches."""
        self.card.front_end.check_source(audio.rate, audio.path)
        windows = self.card.front_end.windows(audio.rate, audio.channels, chunks=chunks)
        for block in audio.blocks(self.block_s_at(audio.rate)):
            on_block(block)
            yield windows.push(block)
        yield windows.finish()

    def score_file(
        self, audio: AudioFile, *, chunks: bool = False, on_block: Callable[[Floats], None] = lambda _: None
    ) -> Floats:
        return np.concatenate([self.score(own) for own in self.windows_of(audio, chunks=chunks, on_block=on_block)])

    @property
    def block_s(self) -> float:
        """How much of a file to read at once, so that a batch is full."""
        return max(BULK_S, math.ceil(self._batch * self.card.front_end.timing.step_s))

    def block_s_at(self, rate: int) -> float:
        """The same for ultrasound, of which so long a block would fill the processor's cache many times over."""
        return min(self.block_s, max(1, MOST_SAMPLES // rate))

    def _run(self, output: str, windows: Floats, size: int) -> Floats:
        batches = (np.ascontiguousarray(windows[i : i + self._batch]) for i in range(0, len(windows), self._batch))
        parts: list[Floats] = [self._session.run([output], {INPUT: batch})[0] for batch in batches]
        return parts[0] if len(parts) == 1 else np.concatenate([np.empty((0, size), np.float32), *parts])


@lru_cache(maxsize=2)
def _opened(content: bytes, name: str) -> Model:
    return Model(content, name)


def load_model(model: str | os.PathLike[str]) -> Model:
    """Open a model file, or a bundled model by its name."""
    path = Path(model)
    if os.fspath(model) in BUNDLED_MODELS and not path.is_file():
        path = STARTER.with_stem(path.name)
    if path.is_dir():
        raise PanthootError(f"{path} is a folder; if it is a run, `panthoot export` makes a model file from it")
    if not path.exists():
        raise PanthootError(f"{path}: no such model file; give a path, or `starter` or `guard` for a bundled model")
    if path.stat().st_size > LIMIT_MB * 2**20:
        raise PanthootError(f"{path} is larger than the {LIMIT_MB} MB that a model may be")
    return Model(path.read_bytes(), os.fspath(model))


def reason_of(error: Exception) -> str:
    """The runtime's own words, without its error code and the place in its source."""
    text = re.sub(r"^\[ONNXRuntimeError\] : \d+ : \w+ : ", "", " ".join(str(error).split()))
    text = re.sub(r"\S+\.(?:cc|h):\d+ [^(]*\([^)]*\)(?: const)? ", "", text).rstrip(". ")
    return text if len(text) <= 400 else f"{text[:150]} ... {text[-245:]}"


def _read_card(text: str, name: str) -> ModelCard:
    if len(text) > CARD_LIMIT_MB * 2**20:
        raise PanthootError(f"{name}: its metadata is larger than the {CARD_LIMIT_MB} MB that a model's may be")
    return read_versioned(text, ModelCard, newest=FORMAT, name=name, remedy="export or import it again")
