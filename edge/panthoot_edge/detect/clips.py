"""One verdict for a whole file, by the published rule."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from panthoot_edge.audio.file import AudioFile
from panthoot_edge.common.arrays import Floats
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.common.labels import is_background
from panthoot_edge.detect.card import Activation
from panthoot_edge.detect.model import Model
from panthoot_edge.detect.sonotypes.classifier import Classifier
from panthoot_edge.features.boxes import LONGEST_S
from panthoot_edge.tables.boxes import Box


@dataclass(frozen=True)
class Prediction:
    label: str
    probabilities: dict[str, float]


@dataclass(frozen=True)
class ClipRule:
    """Turns the scores of a file's consecutive chunks into the file's own."""

    labels: Sequence[str]
    activation: Activation
    clip_s: float
    chunk_s: float

    @classmethod
    def of(cls, model: Model) -> "ClipRule":
        card, front = model.card, model.card.front_end
        chunk_s = card.clip_s if card.sonotypes else card.chunk_steps * front.timing.step_s
        return cls(model.labels, card.activation, card.clip_s, chunk_s)

    def mean(self, scores: Floats) -> Floats:
        """The mean over the chunks; for a long file, over its best stretch, or one call would drown in the quiet."""
        length = max(1, round(self.clip_s / self.chunk_s))
        if len(scores) <= 2 * length:
            return np.asarray(scores.mean(axis=0))
        sums = np.cumsum(np.pad(scores, ((1, 0), (0, 0))), axis=0, dtype=np.float64)
        stretches = ((sums[length:] - sums[:-length]) / length).astype(np.float32)
        targets = self._targets
        means: Floats = stretches[stretches[:, targets].max(axis=1).argmax()]
        if self.activation == "sigmoid":  # its labels do not compete, so each may have its own stretch
            means[targets] = stretches[:, targets].max(axis=0)
        return means

    def choose(self, means: Floats) -> int:
        return int(self.choose_each(means[None])[0])

    def choose_each(self, rows: Floats) -> NDArray[np.int64]:
        """The label of each row of probabilities: a lone target from 0.5, else the highest."""
        if len(self.labels) == 2 and len(targets := self._targets) == 1:
            return np.where(rows[:, targets[0]] >= 0.5, targets[0], 1 - targets[0])
        return np.asarray(rows.argmax(axis=1))

    @property
    def _targets(self) -> list[int]:
        return [index for index, label in enumerate(self.labels) if not is_background(label)]


def predict(model: Model, path: str | os.PathLike[str]) -> Prediction:
    """What a sound file holds, with each label's probability."""
    with AudioFile(Path(path)) as audio:
        if model.card.sonotypes:
            if audio.duration_s > LONGEST_S:
                raise PanthootError(
                    f"{audio.path} lasts over {LONGEST_S} s, so it is not one call; use `scan --sonotypes`"
                )
            verdict = Classifier(model).of_box(audio, Box(0, audio.duration_s, ""))
            label, means = verdict.label, verdict.probabilities
        else:
            rule = ClipRule.of(model)
            means = rule.mean(model.score_file(audio, chunks=model.card.chunk_steps > 1))
            label = model.labels[rule.choose(means)]
    return Prediction(label, dict(zip(model.labels, means.tolist(), strict=True)))
