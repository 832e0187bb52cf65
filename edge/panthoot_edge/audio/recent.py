"""The last moments of a stream."""

from collections import deque

import numpy as np

from panthoot_edge.common.arrays import Floats, as_floats, joined


class RecentAudio:
    """It keeps the blocks themselves, so several of these for one stream cost no more than the longest."""

    def __init__(self, rate: int) -> None:
        self.rate = rate
        self._blocks: deque[tuple[float, np.ndarray]] = deque()

    @property
    def start_s(self) -> float:
        return self._blocks[0][0] - len(self._blocks[0][1]) / self.rate if self._blocks else 0

    def add(self, samples: np.ndarray, end_s: float, keep_from_s: float) -> None:
        self._blocks.append((end_s, samples))
        while self._blocks[0][0] < min(keep_from_s, end_s):
            self._blocks.popleft()

    def cut(self, start_s: float, end_s: float) -> Floats | None:
        """What there is between two times."""
        return joined(parts) if (parts := self.parts(start_s, end_s)) else None

    def parts(self, start_s: float, end_s: float) -> list[Floats]:
        """The same, in pieces."""
        parts = []
        for block_end_s, samples in self._blocks:
            first, last = (len(samples) + round((time_s - block_end_s) * self.rate) for time_s in (start_s, end_s))
            parts.append(samples[max(0, first) : max(0, last)])
        return [as_floats(part) for part in parts if len(part)]
