"""Which example comes next, and what a window of it should score."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
from numpy.typing import NDArray

from panthoot_edge.common.arrays import Floats
from panthoot_edge.common.labels import UNSURE
from panthoot_edge.features.band import STEP_FRAMES, WINDOW_S
from panthoot_trainer.data.store import Stored


class Sampler:
    """Every class gets an equal share of the draws, and within a class each example a share by its length."""

    def __init__(self, items: Sequence[Stored], weights: Mapping[str, float] | None = None) -> None:
        """`weights` lets some labels count as several classes."""
        self.items = items
        lengths = [(item.example.label, max(item.example.duration_s, WINDOW_S)) for item in items]
        totals = defaultdict[str, float](float)
        for label, length_s in lengths:
            totals[label] += length_s
        self._bounds = np.cumsum(
            [(weights or {}).get(label, 1) * length_s / totals[label] for label, length_s in lengths]
        )

    @classmethod
    def by_shares(cls, shares: Mapping[Stored, float]) -> Self:
        sampler = cls(list(shares))
        sampler._bounds = np.cumsum(list(shares.values()))
        return sampler

    @property
    def shares(self) -> dict[Stored, float]:
        return dict(zip(self.items, np.diff(self._bounds, prepend=0).tolist(), strict=True))

    def draw(self, rng: np.random.Generator) -> Stored:
        return self.items[int(np.searchsorted(self._bounds, rng.random() * self._bounds[-1]))]


class Targets:
    """What windows should score, shaped (windows, labels). NaN is 'not known', and teaches nothing."""

    def __init__(self, labels: Sequence[str]) -> None:
        self.labels = labels
        self._columns = {label: index for index, label in enumerate(labels)}
        self.taught: dict[Stored, Floats] = {}
        """A teacher's scores for unlabelled audio, every 0.25 s."""

    def of(self, item: Stored, starts: NDArray[np.int64]) -> Floats:
        if (taught := self.taught.get(item)) is not None:
            return taught[np.clip((starts + STEP_FRAMES // 2) // STEP_FRAMES, 0, len(taught) - 1)]
        targets = np.zeros((len(starts), len(self.labels)), np.float32)
        also = item.example.also
        targets[:, [index for label, index in self._columns.items() if label in also or UNSURE in also]] = np.nan
        targets[:, self._columns[item.example.label]] = 1
        return targets
