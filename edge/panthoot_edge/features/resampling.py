"""A stream at a model's own rate."""

import numpy as np
import soxr

from panthoot_edge.common.arrays import Floats

# A float file may hold anything. Past this, squares would overflow.
_LOUDEST = 1e12


class Resampled:
    """What is no number, or absurdly large, becomes silence."""

    def __init__(self, rate: int, new_rate: int, channels: int) -> None:
        self._resampler = soxr.ResampleStream(rate, new_rate, channels) if rate != new_rate else None
        self._channels = channels

    def push(self, samples: Floats, *, last: bool = False) -> Floats:
        if self._resampler:
            samples = self._resampler.resample_chunk(samples, last)
        if not np.vdot(samples, samples) < _LOUDEST**2:
            samples = np.where(np.abs(samples) < _LOUDEST, samples, np.float32(0))
        return samples

    def finish(self) -> Floats:
        return self.push(np.empty((0, self._channels), np.float32), last=True)
