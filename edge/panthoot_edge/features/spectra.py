"""From blocks of any size and rate to the band energies of overlapping frames."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from panthoot_edge.common.arrays import Floats, distinct
from panthoot_edge.features.resampling import Resampled

_CACHED_VALUES = 82_000
"""Frames are transformed about this many samples at a time, so that they stay in the processor's cache."""


@dataclass(frozen=True, eq=False)
class Analysis:
    """How frames are cut and filtered."""

    rate: int
    hop: int
    step: int
    """Frames are handed on this many at a time."""
    n_fft: int
    taper: Floats
    bins: slice
    filters: Floats
    of_magnitudes: bool

    @cached_property
    def tapers(self) -> Floats:
        """One for each frame of a step: NumPy is quicker with long rows."""
        return np.tile(self.taper, (self.step, 1))

    @classmethod
    def of(
        cls, *, rate: int, hop: int, step: int, n_fft: int, taper: Floats, filters: Floats, of_magnitudes: bool = False
    ) -> Self:
        used = np.flatnonzero(filters.any(axis=1))
        bins = slice(used[0], used[-1] + 1) if len(used) else slice(0, 1)
        return cls(rate, hop, step, n_fft, taper * n_fft, bins, np.ascontiguousarray(filters[bins]), of_magnitudes)


class Spectra:
    """Band energies of one stream, shaped (steps, frames of a step, bands).

    Every step goes through the same operations on arrays of the same shape, so its values do not depend, by
    even a bit, on how the stream was cut into blocks. Channels are joined by their power: adding their
    samples would cancel a call that reaches them in opposite phase.
    """

    def __init__(self, analysis: Analysis, rate: int, channels: int, *, lead: int = 0) -> None:
        """`lead` samples of silence go before the stream."""
        self._analysis, self._resampled, self._lead = analysis, Resampled(rate, analysis.rate, channels), lead
        self._waiting = np.zeros((lead, channels), np.float32)
        self._started = False

    def push(self, samples: Floats) -> Floats:
        """Take (samples, channels), and give the steps that are now whole."""
        self._waiting = np.ascontiguousarray(np.concatenate([self._waiting, self._resampled.push(samples)]))
        return self._take()

    def finish(self) -> tuple[Floats, int]:
        """The remaining steps, the last one filled up with silence, and how many of their frames are real."""
        self._waiting = np.concatenate([self._waiting, self._resampled.finish()])
        hop, step, length = self._analysis.hop, self._analysis.step, len(self._analysis.taper)
        at_least = 1 if len(self._waiting) > self._lead and not self._started else 0
        frames = max(at_least, (len(self._waiting) - length) // hop + 1)
        needed = (-(-frames // step) * step - 1) * hop + length
        self._waiting = np.pad(self._waiting, ((0, max(0, needed - len(self._waiting))), (0, 0)))
        return self._take(), frames

    def _take(self) -> Floats:
        analysis, waiting = self._analysis, self._waiting
        hop, step, length = analysis.hop, analysis.step, len(analysis.taper)
        steps = max(0, (len(waiting) - length + hop) // (hop * step))
        if not steps:
            return np.empty((0, step, analysis.filters.shape[1]), np.float32)
        channels, stride = distinct(waiting).shape[1], waiting.strides[0]
        frames: Floats = np.ndarray(
            (channels, steps, step, length), np.float32, waiting, 0, (4, stride * hop * step, stride * hop, stride)
        )
        self._waiting, self._started = waiting[steps * step * hop :], True
        energies = np.empty((steps, step, analysis.filters.shape[1]), np.result_type(analysis.taper, analysis.filters))
        at_once = max(1, _CACHED_VALUES // (channels * step * analysis.n_fft))
        for first in range(0, steps, at_once):
            np.matmul(
                self._spectra(frames[:, first : first + at_once]),
                analysis.filters,
                out=energies[first : first + at_once],
            )
        return energies

    def _spectra(self, frames: Floats) -> Floats:
        analysis = self._analysis
        # Unless it is asked to scale, NumPy transforms float32 in float64, several times slower. The taper undoes it.
        tapered = frames.astype(analysis.taper.dtype, order="C")
        tapered *= analysis.tapers
        spectrum = np.fft.rfft(tapered, analysis.n_fft, norm="forward")[..., analysis.bins]
        power = np.square(spectrum.real)
        power += np.square(spectrum.imag)
        joined: Floats = power[0] if len(power) == 1 else power.mean(axis=0)
        return np.sqrt(joined) if analysis.of_magnitudes else joined
