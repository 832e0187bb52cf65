"""A Butterworth band-pass filter run forwards and backwards, as SciPy's `filtfilt` does it, but on a stream."""

import math

import numpy as np
from pydantic import Field

from panthoot_edge.common.arrays import Floats
from panthoot_edge.common.settings import Record

_LONGEST_REACH = 2**15


class Bandpass(Record):
    low_hz: float = Field(gt=0)
    high_hz: float
    order: int = Field(default=5, ge=1, le=12)

    def reach(self, rate: int) -> int:
        """In samples, to either side: by then the filter has stopped ringing."""
        ringing_s = 1.5 * self.order / min(self.low_hz, self.high_hz - self.low_hz)
        return min(2 ** math.ceil(math.log2(max(16, ringing_s * rate))), _LONGEST_REACH)


class Bandpassed:
    """It filters blocks of one size, so how the stream was cut makes no difference."""

    def __init__(self, band: Bandpass, rate: int, channels: int) -> None:
        self._reach = band.reach(rate)
        low, high = np.tan(np.pi * np.array([band.low_hz, band.high_hz]) / rate)
        pitch = np.tan(np.pi * np.fft.rfftfreq(4 * self._reach).clip(1e-9, 0.5 - 1e-9))
        away = np.abs(pitch - low * high / pitch) / (high - low)
        self._gains = 1 / (1 + away.clip(max=1e6)[:, None] ** (2 * band.order))
        self._waiting = np.zeros((self._reach, channels))

    def push(self, samples: Floats, *, last: bool = False) -> Floats:
        reach, waiting = self._reach, np.concatenate([self._waiting, samples])
        real = len(waiting) - reach
        waiting = np.pad(waiting, ((0, 3 * reach * last), (0, 0)))
        blocks = (waiting[start : start + 4 * reach] for start in range(0, len(waiting) - 4 * reach + 1, 2 * reach))
        parts = [np.fft.irfft(np.fft.rfft(own, axis=0) * self._gains, axis=0)[reach:-reach] for own in blocks]
        self._waiting = waiting[2 * reach * len(parts) :]
        return np.concatenate([waiting[:0], *parts], dtype=np.float32)[:real]
