"""A TFLite file as a source. YAMNet and BirdNET are known by their shapes, and any other needs a description."""

from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path

from panthoot_edge.common.errors import PanthootError
from panthoot_export.importing.source import Run, Source
from panthoot_export.importing.spec import Spec
from panthoot_export.importing.tflite.converting import convert
from panthoot_export.importing.tflite.reading import (
    YAMNET_SAMPLES,
    NotConvertible,
    Operator,
    Tensor,
    operators_to,
    read_graph,
    run_in_litert,
)
from panthoot_export.importing.tflite.spectrograms import fuse_spectrograms

INPUT, SCORES, EMBEDDING = "source/input", "source/scores", "source/embedding"

BIRDNET_SAMPLES, BIRDNET_EMBEDDING, BIRDNET_LABELS = 144_000, 1024, 6522
BIRDNET = Spec(
    name="BirdNET 2.4",
    licence="CC BY-NC-SA 4.0, which allows no commercial use",
    url="https://github.com/birdnet-team/BirdNET-Analyzer",
    sample_rate=48_000,
    step_s=3,
    high_hz=15_000,
    activation="sigmoid",
)

YAMNET_WINDOW, YAMNET_LABELS = (96, 64), 521
YAMNET = Spec(
    name="YAMNet",
    licence="Apache-2.0",
    url="https://github.com/tensorflow/models/tree/master/research/audioset/yamnet",
    sample_rate=16_000,
    step_s=0.48,
    low_hz=125,
    high_hz=7500,
    front_end="mel",
    frame_samples=400,
    hop_samples=160,
    n_fft=512,
    bands=64,
    power=1,
    scale="tensorflow",
    equal_area=False,
    log="natural",
    offset=0.001,
    activation="sigmoid",
)
YAMNET_EXCEPTIONS = {341: {"threshold": 0.01}, 421: {"average_s": 0.48}}
"""A chainsaw in a forest scores very low, and a gunshot is over before an average could rise."""


def from_tflite(path: Path, given: Spec | None, base: Path | None) -> Source:
    try:
        return _source(path, given, base)
    except NotConvertible as problem:
        raise PanthootError(
            f"{path} has {problem}, which cannot be imported from TFLite; export the model to ONNX, and use --spec"
        ) from None


def _source(path: Path, given: Spec | None, base: Path | None) -> Source:
    content, start, ends = _read(path)
    scores = next((end for end in ends if end.shape[-1:] == (YAMNET_LABELS,)), ends[0])
    run: Run = partial(run_in_litert, content, scores)
    if start.shape[1:] == (BIRDNET_EMBEDDING,) and (base or not given):
        start, run = _on_birdnet(path, start, run, base)
    elif base:
        raise PanthootError(f"{path} takes no embeddings of BirdNET; leave --base out")
    images = [own.inputs[0] for own in operators_to(scores) if own.kind == "CONV_2D"]
    is_yamnet = scores.shape[-1] == YAMNET_LABELS and bool(images) and images[0].shape[1:3] == YAMNET_WINDOW
    is_birdnet = start.shape[1:] == (BIRDNET_SAMPLES,) and "RFFT2D" in {own.kind for own in operators_to(scores)}
    if not (is_yamnet or is_birdnet or given):
        raise PanthootError(
            f"{path} takes {' x '.join(map(str, start.shape[1:] or start.shape))} numbers, so it is neither YAMNet "
            "nor BirdNET 2.4; describe it with --spec FILE, as in docs/import.md"
        )
    own_samples = YAMNET_SAMPLES if is_yamnet and start.shape[-2:] != YAMNET_WINDOW else None
    if own_samples:  # our front end computes each frame once, where its own would do so for every window
        start, images[0].maker = images[0], None
    fuse_spectrograms(scores)
    embedding = _embedding(scores)
    source = partial(
        Source,
        convert(start, INPUT, {SCORES: _unrounded(scores)} | ({EMBEDDING: embedding} if embedding else {})),
        SCORES,
        EMBEDDING if embedding else None,
        runtime=f"LiteRT {version('ai-edge-litert')}",
        run=run,
        precision="int8" if any(part.scale for own in operators_to(scores) for part in own.inputs) else "float32",
        batch=4,
    )
    given = given or Spec()
    if is_yamnet:
        yamnet = source(spec=given.over(YAMNET), kind="yamnet", own_samples=own_samples)
        return replace(yamnet, batch=8, threshold=0.3, average_s=1.44, exceptions=YAMNET_EXCEPTIONS)
    if is_birdnet:
        custom = Spec() if scores.shape[-1] == BIRDNET_LABELS else Spec(name=f"{path.stem}, a classifier on BirdNET")
        return source(spec=given.over(custom.over(BIRDNET)), kind="birdnet")
    return source(spec=given, kind="tflite")


def _read(path: Path) -> tuple[bytes, Tensor, list[Tensor]]:
    try:
        return (content := path.read_bytes()), *read_graph(content)
    except (ValueError, RuntimeError) as error:
        raise PanthootError(f"LiteRT cannot run {path} ({' '.join(str(error).split()):.300})") from None


def _on_birdnet(path: Path, start: Tensor, run: Run, base: Path | None) -> tuple[Tensor, Run]:
    """BirdNET-Analyzer's first classifiers hold only their own layers."""
    if not base:
        raise PanthootError(f"{path} takes BirdNET's embeddings; give BirdNET 2.4's own .tflite file as --base")
    content, samples, (scores, *_) = _read(base)
    if not (embedding := _embedding(scores)) or embedding.shape != start.shape:
        raise PanthootError(f"{base} is not BirdNET 2.4, whose embeddings {path} takes")
    start.maker = Operator("RESHAPE", [embedding], start)
    return samples, lambda windows: run(run_in_litert(content, embedding, windows))


def _embedding(scores: Tensor) -> Tensor | None:
    """The last mean over time and pitch."""
    return next((own.output for own in reversed(operators_to(scores)) if own.kind == "MEAN"), None)


def _unrounded(scores: Tensor) -> Tensor:
    """Int8 probabilities come in steps of 1/256, which is coarse beside a threshold of 0.01."""
    last = scores.maker.inputs[0] if scores.maker and scores.maker.kind == "DEQUANTIZE" else scores
    if not last.maker or last.maker.kind != "LOGISTIC":
        return scores
    last.scale = None
    return last
