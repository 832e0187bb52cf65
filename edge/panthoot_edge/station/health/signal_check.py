"""What a station's health says about its input."""

import math
from typing import Literal

import numpy as np

from panthoot_edge.audio.listening import STRETCH_S, dead_stretches
from panthoot_edge.common.arrays import Floats

RAIL = 0.99
FAULT_S = 10
"""A fault that has lasted this long is reported."""
CLIPPING = 0.01
"""The share of samples at the rails at which the gain is too high."""

Fault = Literal["silent", "clipping"]


class SignalCheck:
    """Follows one opening of an input."""

    def __init__(self, *, leaves_out_quiet: bool = False) -> None:
        """The silences in a triggered recording were listened to."""
        self._leaves_out_quiet = leaves_out_quiet
        self._dead_s = self._clipping_s = self._heard_s = 0.0
        self._latest = np.zeros((1, 1), np.float32)

    @property
    def fault(self) -> Fault | None:
        lasting_s = max(min(FAULT_S, self._heard_s), 1e-9)
        return "silent" if self._dead_s >= lasting_s else "clipping" if self._clipping_s >= lasting_s else None

    @property
    def is_hearing(self) -> bool:
        """Whether any of the last seconds was sound."""
        return self._heard_s > 0 and self.fault != "silent"

    @property
    def level_db(self) -> float | None:
        """Of the latest stretch, in dB of full scale."""
        return level_db(self._latest)

    def usable(self, samples: Floats, rate: int) -> list[Floats]:
        """Take the next block, and give the stretches that count as listening. A clipped one may be a chainsaw."""
        size, usable = max(1, round(STRETCH_S * rate)), []
        dead = () if self._leaves_out_quiet else dead_stretches(samples, size)
        may_clip = not _peak(samples) < RAIL
        for index, first in enumerate(range(0, len(samples), size)):
            stretch = samples[first : first + size]
            seconds, is_dead = len(stretch) / rate, index in dead
            clipping = may_clip and not is_dead and _share_at_the_rails(stretch) > CLIPPING
            self._heard_s, self._dead_s = self._heard_s + seconds, self._dead_s + seconds if is_dead else 0
            if clipping or self._clipping_s:
                self._clipping_s = min(max(0, self._clipping_s + (seconds if clipping else -seconds)), 2 * FAULT_S)
            if not is_dead:
                usable.append(stretch)
        if len(samples):
            self._latest = samples[-size:].copy()
        return usable


def _peak(samples: Floats) -> float:
    return max(float(samples.max()), -float(samples.min()))


def _share_at_the_rails(samples: Floats) -> float:
    """A float file may go far past 1 without being clipped."""
    peak = _peak(samples)
    return float((np.abs(samples) >= RAIL * peak).mean(axis=0).max()) if RAIL <= peak < math.inf else 0


def level_db(samples: Floats) -> float | None:
    spread = float(np.nan_to_num(samples, posinf=0, neginf=0).std(axis=0, dtype=np.float64).max())
    return round(20 * math.log10(spread), 1) if spread > 0 else None
