"""The one definition of "was listening", for a station and for `scan`.

Audio is judged a quarter of a second at a time, and counts as listening unless no channel moves in it. Sound that is
clipped, muffled or very quiet is still sound.
"""

import math
from itertools import zip_longest

import numpy as np

from panthoot_edge.common.arrays import Floats

STRETCH_S = 0.25
_GLANCE = 8


def is_dead(stretch: Floats) -> bool:
    """Whether it holds only zeros, one value, or no numbers: what a broken or unplugged microphone gives."""
    for samples in (stretch[:_GLANCE], stretch):
        finite = samples if np.isfinite(samples).all() else np.nan_to_num(samples, posinf=0, neginf=0)
        if (finite != finite[0]).any():
            return False
    return len(stretch) > _GLANCE or not stretch.any()


def dead_stretches(samples: Floats, size: int) -> list[int]:
    """The numbers of those that are dead. The last may be shorter than `size`."""
    glances = zip_longest(samples[::size, 0].tolist(), samples[size // 2 :: size, 0].tolist(), fillvalue=math.nan)
    doubted = (index for index, (first, middle) in enumerate(glances) if not 0 < abs(first - middle) < math.inf)
    return [index for index in doubted if is_dead(samples[index * size :][:size])]


class Deafness:
    """Follows one stream, in blocks of any size. `spans` are the starts and ends, in seconds, of where it was dead."""

    def __init__(self, rate: int) -> None:
        self.spans: list[tuple[float, float]] = []
        self._rate, self._size, self._position = rate, max(1, round(STRETCH_S * rate)), 0
        self._left: Floats | None = None

    def hear(self, block: Floats) -> None:
        block = block if self._left is None else np.concatenate([self._left, block])
        whole = len(block) - len(block) % self._size
        self._judge(block[:whole])
        self._left = block[whole:] if whole < len(block) else None

    def finish(self) -> list[tuple[float, float]]:
        if self._left is not None:
            self._judge(self._left)
            self._left = None
        return self.spans

    def _judge(self, samples: Floats) -> None:
        for index in dead_stretches(samples, self._size):
            edges = index * self._size, min(len(samples), (index + 1) * self._size)
            start_s, end_s = ((self._position + edge) / self._rate for edge in edges)
            joins = self.spans and self.spans[-1][1] == start_s
            self.spans.append((self.spans.pop()[0] if joins else start_s, end_s))
        self._position += len(samples)
