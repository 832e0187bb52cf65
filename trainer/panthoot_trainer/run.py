"""A run folder: everything that `export` needs, so that it can be carried to another machine."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile

import numpy as np
from pydantic import Field, JsonValue

from panthoot_edge.common.arrays import Floats
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.common.files import replacing, write_text
from panthoot_edge.common.settings import Record
from panthoot_edge.common.versioned import read_versioned
from panthoot_edge.detect.card import Activation, SonotypeCard
from panthoot_edge.features.band import BandFrontEnd
from panthoot_edge.features.kinds import AnyFrontEnd
from panthoot_trainer.settings import Kind

FORMAT = 1


class ValidationClip(Record):
    """A validation example, saved at the model's rate with the audio that leads up to it."""

    file: str = Field(pattern=r"^\w+\.flac$")
    label: str
    also: tuple[str, ...] = ()
    lead_s: float
    duration_s: float


class Heard(NamedTuple):
    """A validation example's scores, shaped (windows, labels)."""

    label: str
    also: tuple[str, ...]
    scores: Floats
    listened_s: float


class RunRecord(Record):
    format: int = FORMAT
    plan: str
    """A hash of the settings and the data: a run resumes only under the same plan."""
    finished: bool = False
    kind: Kind
    labels: tuple[str, ...]
    activation: Activation
    front_end: AnyFrontEnd
    clip_s: float
    sonotypes: SonotypeCard | None = None
    call_s: dict[str, float]
    """The usual length of each label's examples."""
    training: dict[str, JsonValue]
    seen: dict[str, tuple[str, ...]]
    validation: tuple[ValidationClip, ...] = ()
    is_resampled: bool = Field(default=False, exclude_if=operator.not_)
    """Whether the validation clips were learnt too, so that only `RunFolder.read_resampled` can judge the model."""

    @property
    def band(self) -> BandFrontEnd:
        """The front end of any kind but a head, which has that of its embedding."""
        assert isinstance(self.front_end, BandFrontEnd)
        return self.front_end


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def record_file(self) -> Path:
        return self.path / "run.json"

    @property
    def weights(self) -> Path:
        return self.path / "weights.safetensors"

    @property
    def checkpoint(self) -> Path:
        return self.path / "checkpoint.safetensors"

    @property
    def validation(self) -> Path:
        return self.path / "validation"

    @property
    def resampled(self) -> Path:
        return self.path / "resampled.npz"

    @property
    def cache(self) -> Path:
        return self.path / "feature-cache"

    @property
    def svm_graph(self) -> Path:
        """scikit-learn can only be saved by pickling, so an SVM is kept as the graph that skl2onnx makes of it."""
        return self.path / "svm.onnx"

    @property
    def embedding(self) -> Path:
        """A copy of the model that a head sits on."""
        return self.path / "embedding.onnx"

    @property
    def reference(self) -> Path:
        """Real inputs on which to check the export; for an SVM or a head, with what scikit-learn gave for them."""
        return self.path / "reference.npz"

    @property
    def ranking(self) -> Path:
        return self.path / "ranking.csv"

    def write_resampled(self, heard: Sequence[Heard]) -> None:
        """Each example's scores by a network that had not learnt it."""
        parts: dict[str, Any] = {f"scores_{number}": own.scores for number, own in enumerate(heard)}
        labels, seconds = np.array([own.label for own in heard], str), np.array([own.listened_s for own in heard])
        with replacing(self.resampled) as scratch:
            np.savez(scratch, labels=labels, listened_s=seconds, **parts)

    def read_resampled(self) -> list[Heard]:
        try:
            with np.load(self.resampled, allow_pickle=False) as saved:
                rows = enumerate(zip(saved["labels"].tolist(), saved["listened_s"].tolist(), strict=True))
                return [Heard(label, (), saved[f"scores_{number}"], seconds) for number, (label, seconds) in rows]
        except (OSError, ValueError, KeyError, EOFError, BadZipFile):
            raise PanthootError(f"{self.resampled} is missing or damaged; train again into a new folder") from None

    def write(self, record: RunRecord) -> None:
        write_text(self.record_file, record.model_dump_json(indent=1))

    def read(self) -> RunRecord:
        if not self.record_file.is_file():
            raise PanthootError(f"{self.path} is not a run folder; give the folder that `panthoot train --out` wrote")
        text, remedy = self.record_file.read_bytes(), "train again into a new folder"
        return read_versioned(text, RunRecord, newest=FORMAT, name=self.record_file, remedy=remedy)
