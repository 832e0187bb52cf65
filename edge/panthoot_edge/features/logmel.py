"""The networks' input: two views of the log-mel spectrogram, neither of which depends on the microphone's gain.

Channel 0 is each band less its own running mean: what is new. Channel 1 is each frame less its mean over the
bands: the shape of the spectrum, which does not fade however long a chainsaw runs.
"""

import math
from functools import cache

import numpy as np

from panthoot_edge.arrays import Floats
from panthoot_edge.features.filters import OnePole, hann, mel_filters
from panthoot_edge.features.frontend import BANDS, CHANNELS, FRAMES_PER_S, STEP_FRAMES, WINDOW_FRAMES, FrontEnd
from panthoot_edge.features.spectra import Analysis, Spectra

_DB_PER_LOG = 10 / math.log(10)
_MEAN = np.full((BANDS, 1), 1 / BANDS, np.float32)


@cache
def analysis_of(front: FrontEnd) -> Analysis:
    filters = mel_filters(BANDS, front.low_hz, front.high_hz, front.sample_rate, front.n_fft)
    return Analysis.of(
        rate=front.sample_rate,
        hop=front.hop,
        step=STEP_FRAMES,
        n_fft=front.n_fft,
        taper=hann(front.n_fft),
        filters=filters,
    )


def decibels(energies: Floats, front: FrontEnd) -> Floats:
    """The plain log-mel spectrogram. It overwrites `energies`."""
    np.maximum(energies, 10 ** (front.floor_db / 10), out=energies)
    np.log(energies, out=energies)
    energies *= _DB_PER_LOG
    return energies


class LogMel:
    """Frames of one stream, shaped (frames, 2, bands). Each is computed once."""

    def __init__(self, front: FrontEnd, rate: int, channels: int = 1) -> None:
        self._front = front
        self._spectra = Spectra(analysis_of(front), rate, channels)
        self._mean: OnePole | None = None
        self._early = np.empty((0, STEP_FRAMES, BANDS), np.float32)

    def push(self, samples: Floats) -> Floats:
        steps = self._spectra.push(samples)
        return self._frames(steps, len(steps) * STEP_FRAMES, last=False)

    def finish(self) -> Floats:
        return self._frames(*self._spectra.finish(), last=True)

    def _frames(self, energies: Floats, count: int, *, last: bool) -> Floats:
        levels = decibels(energies, self._front)
        if self._mean is None:
            # The mean starts from the first window. From anywhere else, every stream would begin with an onset.
            count += len(self._early) * STEP_FRAMES
            levels = self._early = np.concatenate([self._early, levels])
            if not count or (count < WINDOW_FRAMES and not last):
                return np.empty((0, CHANNELS, BANDS), np.float32)
            first = levels.reshape(-1, BANDS)[: min(count, WINDOW_FRAMES)].mean(axis=0)
            keep = math.exp(-1 / (self._front.adapt_s * FRAMES_PER_S))
            self._mean = OnePole(keep, 1 - keep, STEP_FRAMES, first)

        frames = np.empty((len(levels), STEP_FRAMES, CHANNELS, BANDS), np.float32)
        np.subtract(levels, self._mean.filter(levels), out=frames[:, :, 0])
        np.subtract(levels, levels @ _MEAN, out=frames[:, :, 1])
        np.minimum(np.maximum(frames, -self._front.limit_db, out=frames), self._front.limit_db, out=frames)
        frames *= 1 / self._front.unit_db
        return frames.reshape(-1, CHANNELS, BANDS)[:count]
