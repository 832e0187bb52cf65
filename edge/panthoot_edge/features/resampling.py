"""A stream at a model's own rate."""

import math

import numpy as np
import soxr

from panthoot_edge.audio.recent import RecentAudio
from panthoot_edge.common.arrays import Floats, distinct

# A float file may hold anything. Past this, squares would overflow.
_LOUDEST = 1e12
_REACH = 4096
"""In samples at the lower rate: more than the resampler holds back, and its filter reaches."""


class Resampled:
    """What is no number, or absurdly large, becomes silence."""

    def __init__(self, rate: int, new_rate: int, channels: int) -> None:
        kind = _Stereo if channels == 2 else soxr.ResampleStream
        self._resampler = kind(rate, new_rate, channels) if rate != new_rate else None
        self._channels = channels

    def push(self, samples: Floats, *, last: bool = False) -> Floats:
        if self._resampler:
            samples = self._resampler.resample_chunk(samples, last)
        if not np.vdot(samples, samples) < _LOUDEST**2:
            samples = np.where(np.abs(samples) < _LOUDEST, samples, np.float32(0))
        return samples

    def finish(self) -> Floats:
        return self.push(np.empty((0, self._channels), np.float32), last=True)


class _Stereo:
    """Resamples only one channel for as long as the two are alike."""

    def __init__(self, rate: int, new_rate: int, channels: int) -> None:
        self._rates, self._resampler = (rate, new_rate), soxr.ResampleStream(rate, new_rate, 1)
        self._alike: RecentAudio | None = RecentAudio(rate)
        self._period, self._reach = rate // math.gcd(rate, new_rate), _REACH * rate // min(rate, new_rate)
        self._taken = self._given = self._repeated = 0

    def resample_chunk(self, samples: Floats, last: bool) -> Floats:
        if not self._alike:
            resampled: Floats = self._resampler.resample_chunk(np.ascontiguousarray(samples), last)
            repeated, self._repeated = self._repeated, max(0, self._repeated - len(resampled))
            return resampled[repeated:]
        if (one := distinct(samples)) is not samples:
            return self._as_one(one, last, self._alike)
        first = int((samples[:, 0] != samples[:, 1]).argmax())
        before = self._as_one(samples[:first, :1], False, self._alike)
        earlier = self._part_ways(self._alike)
        return np.concatenate([before, self.resample_chunk(np.concatenate([earlier, samples[first:]]), last)])

    def _as_one(self, samples: Floats, last: bool, alike: RecentAudio) -> Floats:
        self._taken += len(own := samples.copy())  # the caller may use its array again
        alike.add(own, self._taken / alike.rate, (self._taken - self._reach - self._period) / alike.rate)
        resampled: Floats = self._resampler.resample_chunk(own, last)
        self._given += len(resampled)
        return resampled.repeat(2, 1)

    def _part_ways(self, alike: RecentAudio) -> Floats:
        """Begin anew with both channels, from a sample that falls on one at the new rate. Gives the audio since."""
        (rate, new_rate), start = self._rates, max(0, self._taken - self._reach) // self._period * self._period
        self._resampler, self._alike = soxr.ResampleStream(rate, new_rate, 2), None
        self._repeated = self._given - start * new_rate // rate
        earlier = alike.cut(start / rate, self._taken / rate)
        return np.empty((0, 2), np.float32) if earlier is None else earlier.repeat(2, 1)
