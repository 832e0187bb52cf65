"""The networks' input: two views of the log-mel spectrogram, neither of which depends on the microphone's gain.

Channel 0 is each band less its own running mean: what is new. Channel 1 is each frame less its mean over the
bands: the shape of the spectrum, which does not fade however long a chainsaw runs.
"""

import math
from collections.abc import Sequence
from functools import cache
from typing import Literal, Self

import numpy as np
from pydantic import model_validator

from panthoot_edge.common.arrays import Floats
from panthoot_edge.features.band import (
    BANDS,
    CHANNELS,
    FRAMES_PER_S,
    HALF_SECONDS,
    STEP_FRAMES,
    WINDOW_FRAMES,
    WINDOW_S,
    BandFrontEnd,
)
from panthoot_edge.features.filters import OnePole, hann, mel_filters
from panthoot_edge.features.frontend import Timing
from panthoot_edge.features.spectra import Analysis, Spectra
from panthoot_edge.features.windows import Windows

_DB_PER_LOG = 10 / math.log(10)
_MEAN = np.full((BANDS, 1), 1 / BANDS, np.float32)
OVERVIEW_GAIN = 1.5
"""Averaging shrinks the overview's values. This brings them back to the size of the other channels'."""


class LogMelFrontEnd(BandFrontEnd):
    kind: Literal["logmel"] = "logmel"

    @model_validator(mode="after")
    def _has_a_whole_hop(self) -> Self:
        if self.sample_rate % FRAMES_PER_S or self.n_fft < self.hop:
            raise ValueError("the hop, a 128th of the sample rate, must be whole and no longer than n_fft")
        return self

    @property
    def timing(self) -> Timing:
        return HALF_SECONDS._replace(span_s=WINDOW_S + (self.n_fft - self.hop) / self.sample_rate)

    @property
    def shape(self) -> tuple[int, ...]:
        return CHANNELS + bool(self.overview_s), WINDOW_FRAMES, BANDS

    def windows(self, rate: int, channels: int = 1, *, chunks: bool = False) -> Windows:
        stride = WINDOW_FRAMES if chunks else STEP_FRAMES
        return Windows(LogMel(self, rate, channels), LogMelStrip(self), WINDOW_FRAMES, stride, cuts_later=True)


@cache
def analysis_of(front: BandFrontEnd) -> Analysis:
    filters = mel_filters(BANDS, front.low_hz, front.high_hz, front.sample_rate, front.n_fft)
    return Analysis.of(
        rate=front.sample_rate,
        hop=front.hop,
        step=STEP_FRAMES,
        n_fft=front.n_fft,
        taper=hann(front.n_fft),
        filters=filters,
    )


def decibels(energies: Floats, front: BandFrontEnd) -> Floats:
    """The plain log-mel spectrogram. It overwrites `energies`."""
    energies.clip(10 ** (front.floor_db / 10), np.inf, out=energies)  # several times faster than `maximum`
    np.log(energies, out=energies)
    energies *= _DB_PER_LOG
    return energies


class LogMel:
    """Frames of one stream, shaped (frames, 2, bands). Each is computed once."""

    def __init__(self, front: BandFrontEnd, rate: int, channels: int = 1) -> None:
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
        frames.clip(-self._front.limit_db, self._front.limit_db, out=frames)
        frames *= 1 / self._front.unit_db
        return frames.reshape(-1, CHANNELS, BANDS)[:count]


class LogMelStrip:
    """Consecutive log-mel frames, from which a network's windows are cut. Before and after them are zeros."""

    def __init__(self, front: BandFrontEnd, frames: Floats | None = None) -> None:
        """Given `frames`, the strip is complete."""
        self._shape = front.shape
        self._squeeze = round(front.overview_s / WINDOW_S)
        self._frames = np.empty((0, CHANNELS, BANDS), np.float32)
        if self._squeeze:
            self._overview = np.zeros((WINDOW_FRAMES - WINDOW_FRAMES // self._squeeze, BANDS), np.float32)
            self._weights = np.full(self._squeeze, OVERVIEW_GAIN / self._squeeze, np.float32)
        if frames is not None:
            self.close(frames)

    def extend(self, frames: Floats) -> None:
        """By whole steps."""
        self._frames = np.concatenate([self._frames, frames])
        if self._squeeze:
            rows = self._weights @ frames[:, 0].reshape(-1, self._squeeze, BANDS)
            self._overview = np.concatenate([self._overview, rows])

    def close(self, frames: Floats) -> None:
        """Add the last frames, and the zeros that fill a window which starts among them."""
        zeros = np.zeros((WINDOW_FRAMES + -len(frames) % STEP_FRAMES, CHANNELS, BANDS), np.float32)
        self.extend(np.concatenate([frames, zeros]))

    def cut(self, starts: Sequence[int]) -> Floats:
        windows = np.empty((len(starts), *self._shape), np.float32)
        by_channel = self._frames.transpose(1, 0, 2)
        for window, start in zip(windows, starts, strict=True):
            window[:CHANNELS] = by_channel[:, start : start + WINDOW_FRAMES]
            if self._squeeze:
                window[CHANNELS] = self._overview[(row := start // self._squeeze) : row + WINDOW_FRAMES]
        return windows

    def drop(self, frames: int) -> None:
        """Forget whole steps from the start. Later starts count from there."""
        self._frames = self._frames[frames:]
        if self._squeeze:
            self._overview = self._overview[frames // self._squeeze :]
