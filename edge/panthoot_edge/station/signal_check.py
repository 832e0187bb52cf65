"""Whether what the input gives is sound at all."""

import math
from typing import Literal

import numpy as np

from panthoot_edge.arrays import Floats

RAIL = 0.99
FAULT_S = 10
"""A fault that has lasted this long is reported."""
OVERDRIVEN, CLIPPING = 0.25, 0.01
"""Shares of samples at the rails: at which nothing can be recognised, and at which the gain is too high."""
LOUD_CALL_S = 5
"""Sound that rises into the rails is still scored for this long: it may be a chainsaw beside the station."""

Fault = Literal["silent", "clipping"]


class SignalCheck:
    """Follows one opening of an input."""

    def __init__(self) -> None:
        self._dead_s = self._clipping_s = self._grace_s = self._heard_s = 0.0
        self.is_hearing = False
        """Whether any of the last seconds could be scored."""
        self._unusable_s = float(FAULT_S)
        self._latest = np.zeros((1, 1), np.float32)

    @property
    def fault(self) -> Fault | None:
        lasting_s = max(min(FAULT_S, self._heard_s), 1e-9)
        return "silent" if self._dead_s >= lasting_s else "clipping" if self._clipping_s >= lasting_s else None

    @property
    def level_db(self) -> float | None:
        """Of the latest block, in dB of full scale."""
        return level_db(self._latest)

    def is_usable(self, samples: Floats, seconds: float) -> bool:
        """Take the next block. One that is not usable is scored as silence, and is no listening effort."""
        usable = self._judge(samples, seconds)
        self._unusable_s = 0 if usable else self._unusable_s + seconds
        self.is_hearing = self._unusable_s < FAULT_S
        return usable

    def _judge(self, samples: Floats, seconds: float) -> bool:
        self._latest, self._heard_s = samples, self._heard_s + seconds
        top, bottom = float(samples.max()), float(samples.min())
        if not math.isfinite(top - bottom):
            samples = np.nan_to_num(samples, posinf=0, neginf=0)
            top, bottom = float(samples.max()), float(samples.min())
        dead = top == bottom or (
            samples.shape[1] > 1 and (samples[:64] == samples[0]).all() and not np.ptp(samples, axis=0).any()
        )
        railed = 0.0
        if not dead and max(top, -bottom) >= RAIL:  # a float file may go far past 1 without being clipped
            railed = float((np.abs(samples) >= RAIL * max(top, -bottom)).mean(axis=0).max())

        self._dead_s = self._dead_s + seconds if dead else 0
        self._clipping_s = min(max(0, self._clipping_s + (seconds if railed > CLIPPING else -seconds)), 2 * FAULT_S)
        if railed > OVERDRIVEN:
            self._grace_s -= seconds
            return self._grace_s > 0
        if not dead and self._clipping_s < FAULT_S:
            self._grace_s = LOUD_CALL_S
        return not dead


def level_db(samples: Floats) -> float | None:
    spread = float(np.nan_to_num(samples, posinf=0, neginf=0).std(axis=0, dtype=np.float64).max())
    return round(20 * math.log10(spread), 1) if spread > 0 else None
