"""How much audio a sound card lost while nobody read it.

PortAudio's overflow flag does not say how much, and under ALSA it can come a block after the hole. PulseAudio never
raises it. So a hole is measured by the clock: from then on, the count of samples stays behind by its length.
"""

import math
from collections.abc import Sized
from typing import Generic, TypeVar

T = TypeVar("T", bound=Sized)

JITTER_S = 0.1
"""Unless the flag is raised, the count must fall behind by more than this..."""
PROOF_S = 1
"""...and stay there for this long. Audio that was only held up catches up sooner."""
DRIFT = 0.02
"""Falling behind by up to this much a second is no hole, but a sound card with a slow clock."""


class Losses(Generic[T]):
    """Blocks that may follow a hole are held back until its length is known, so that no event gets a wrong time."""

    def __init__(self, rate: int, block: int, period_s: float = 0) -> None:
        """Less than `block` unread is no backlog. A driver may hold back up to `period_s` that it does not tell of."""
        self._rate, self._block, self._jitter_s, self._counted = rate, block, JITTER_S + period_s, 0
        self._usual_lag_s = self._least_lag_s = self._held_since = math.inf
        self._held: list[T] = []
        self._flagged = False

    def add(self, block: T, now: float, *, unread: int, overflowed: bool) -> list[tuple[int, T]]:
        """The blocks that can be passed on, each with the number of samples that were lost just before it."""
        self._counted += len(block)
        self._held.append(block)
        self._flagged |= overflowed
        lag_s = now - (self._counted + unread) / self._rate
        self._usual_lag_s, caught_up = min(self._usual_lag_s, lag_s), unread < self._block
        if not caught_up and len(self._held) == 1:  # of a backlog, the driver may tell only a part
            return self._release(0)
        self._least_lag_s, self._held_since = min(self._least_lag_s, lag_s), min(self._held_since, now)
        behind_s = max(0, self._least_lag_s - self._usual_lag_s)
        if behind_s <= self._jitter_s and not self._flagged:
            self._usual_lag_s += min(behind_s, DRIFT * len(block) / self._rate)
            return self._release(0)
        if caught_up and (self._flagged or now - self._held_since >= PROOF_S):
            self._flagged = False
            return self._release(round(behind_s * self._rate))
        return []

    def _release(self, lost: int) -> list[tuple[int, T]]:
        held, self._held, self._counted = self._held, [], self._counted + lost
        self._least_lag_s = self._held_since = math.inf
        return [(0 if number else lost, block) for number, block in enumerate(held)]
