"""The front end of a model that takes a mel spectrogram with parameters of its own, such as YAMNet."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from panthoot_edge.common.arrays import Floats
from panthoot_edge.common.settings import Record
from panthoot_edge.features.bandpass import Bandpass, Bandpassed
from panthoot_edge.features.filters import MelScale, mel_filters
from panthoot_edge.features.frontend import FrontEnd, Timing
from panthoot_edge.features.levelling import DELTA_REACH, Deltas, Normalised, Pcen, Standardised
from panthoot_edge.features.resampling import Resampled
from panthoot_edge.features.spectra import Analysis, Spectra
from panthoot_edge.features.windows import PlainStrip, Windows

_TAPERS: dict[str, Callable[[int], Any]] = {"hann": np.hanning, "hamming": np.hamming}
_PER_LOG = {"natural": 1, "log10": 1 / math.log(10), "decibels": 10 / math.log(10)}


class MelOptions(Record):
    """Each value is `log(max(energy + offset, floor))`. The defaults are librosa's, but for `centred`."""

    taper: Literal["hann", "hamming"] = "hann"
    centred: bool = False
    """Whether the first frame has the first sample in its middle."""
    power: int = Field(default=2, ge=1, le=2)
    """1 filters magnitudes, and 2 their squares."""
    scale: MelScale = "slaney"
    equal_area: bool = True
    log: Literal["natural", "log10", "decibels"] = "decibels"
    offset: float = Field(default=0, ge=0)
    floor: float = Field(default=1e-10, ge=1e-37)
    bandpass: Bandpass | None = None
    """For the samples."""
    pcen: Pcen | None = None
    """In place of the logarithm."""
    standardise_s: float | None = Field(default=None, gt=0)
    """Each band is brought to a mean of 0 and a deviation of 1 over about this much of the past."""
    deltas: bool = False


class MelFrontEnd(MelOptions, FrontEnd):
    """A window is shaped (frames, bands), and with `deltas` (frames, 3 * bands)."""

    kind: Literal["mel"] = "mel"
    frame_samples: int = Field(ge=16, le=2**15)
    hop_samples: int = Field(ge=1)
    n_fft: int = Field(le=2**15)
    bands: int = Field(ge=1, le=1024)
    window_frames: int = Field(ge=1, le=2**14)
    step_frames: int = Field(ge=1)

    @model_validator(mode="after")
    def _has_whole_frames(self) -> Self:
        if not self.hop_samples <= self.frame_samples <= self.n_fft:
            raise ValueError("a frame must be no shorter than the hop, and no longer than n_fft")
        if self.bandpass and not self.bandpass.low_hz < self.bandpass.high_hz < self.sample_rate / 2:
            raise ValueError("the band-pass filter's high_hz must lie between its low_hz and half the sample rate")
        return self

    @property
    def timing(self) -> Timing:
        window_s, step_s = (n * self.hop_samples / self.sample_rate for n in (self.window_frames, self.step_frames))
        beyond = self.frame_samples + (DELTA_REACH * self.deltas - 1) * self.hop_samples
        return Timing(window_s, step_s, window_s + beyond / self.sample_rate)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.window_frames, self.bands * (3 if self.deltas else 1)

    def windows(self, rate: int, channels: int = 1, *, chunks: bool = False) -> Windows:
        size, stride = self.window_frames, self.step_frames * (self.chunk_steps if chunks else 1)
        silence = 0 if self.pcen or self.standardise_s else _PER_LOG[self.log] * math.log(max(self.offset, self.floor))
        strip = PlainStrip(size, self.shape[1], silence)
        return Windows(_Mel(self, rate, channels), strip, size, stride, least=max(1, stride // 20))


@cache
def _analysis(front: MelFrontEnd) -> Analysis:
    rate, n_fft = front.sample_rate, front.n_fft
    return Analysis.of(
        rate=rate,
        hop=front.hop_samples,
        step=math.gcd(front.window_frames, front.step_frames),
        n_fft=n_fft,
        # In float64. Float32's errors tip some input of an int8 model over a step, and its scores then jump.
        taper=_TAPERS[front.taper](front.frame_samples + 1)[:-1],
        filters=mel_filters(front.bands, front.low_hz, front.high_hz, rate, n_fft, front.scale, front.equal_area),
        of_magnitudes=front.power == 1,
    )


class _Mel:
    def __init__(self, front: MelFrontEnd, rate: int, channels: int) -> None:
        analysis, own_rate, bands = _analysis(front), front.sample_rate, front.bands
        self._front, hop_s = front, front.hop_samples / own_rate
        self._before: list[Resampled | Bandpassed] = []
        if front.bandpass:
            self._before = [Resampled(rate, own_rate, channels), Bandpassed(front.bandpass, own_rate, channels)]
        lead = front.centred * (front.frame_samples // 2)
        self._spectra = Spectra(analysis, own_rate if self._before else rate, channels, lead=lead)
        self._nothing = np.empty((0, channels), np.float32)
        self._level = Normalised(front.pcen, hop_s, analysis.step, bands).push if front.pcen else self._logarithm
        self._after: list[Standardised | Deltas] = [Deltas(bands)] if front.deltas else []
        if front.standardise_s:
            memory = front.standardise_s / hop_s
            self._after.insert(0, Standardised(bands, front.window_frames, front.step_frames, memory))

    def push(self, samples: Floats, *, last: bool = False) -> Floats:
        for before in self._before:
            samples = before.push(samples, last=last)
        frames = self._level(self._spectra.push(samples)).reshape(-1, self._front.bands)
        if last:
            steps, count = self._spectra.finish()
            frames = np.concatenate([frames, self._level(steps).reshape(-1, self._front.bands)[:count]])
        for after in self._after:
            frames = after.push(frames, last=last)
        return frames

    def finish(self) -> Floats:
        return self.push(self._nothing, last=True)

    def _logarithm(self, steps: Floats) -> Floats:
        front = self._front
        levels: Floats = np.log(np.maximum(steps + front.offset, front.floor)).astype(np.float32)
        levels *= _PER_LOG[front.log]
        return levels
