"""The front end of a model that takes a mel spectrogram with parameters of its own, such as YAMNet."""

import math
from functools import cache
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from panthoot_edge.common.arrays import Floats
from panthoot_edge.common.settings import Record
from panthoot_edge.features.filters import MelScale, mel_filters
from panthoot_edge.features.frontend import FrontEnd, Timing
from panthoot_edge.features.spectra import Analysis, Spectra
from panthoot_edge.features.windows import PlainStrip, Windows

_TAPERS = {"hann": np.hanning, "hamming": np.hamming}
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


class MelFrontEnd(MelOptions, FrontEnd):
    """A window is shaped (frames, bands)."""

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
        return self

    @property
    def timing(self) -> Timing:
        window_s, step_s = (n * self.hop_samples / self.sample_rate for n in (self.window_frames, self.step_frames))
        return Timing(window_s, step_s, window_s + (self.frame_samples - self.hop_samples) / self.sample_rate)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.window_frames, self.bands

    def windows(self, rate: int, channels: int = 1, *, chunks: bool = False) -> Windows:
        size, stride = self.window_frames, self.step_frames * (self.chunk_steps if chunks else 1)
        strip = PlainStrip(size, self.bands, _PER_LOG[self.log] * math.log(max(self.offset, self.floor)))
        return Windows(_Mel(self, rate, channels), strip, size, stride, least=max(1, stride // 20))


@cache
def _analysis(front: MelFrontEnd) -> Analysis:
    rate, n_fft = front.sample_rate, front.n_fft
    return Analysis.of(
        rate=rate,
        hop=front.hop_samples,
        step=math.gcd(front.window_frames, front.step_frames),
        n_fft=n_fft,
        taper=_TAPERS[front.taper](front.frame_samples + 1)[:-1].astype(np.float32),
        filters=mel_filters(front.bands, front.low_hz, front.high_hz, rate, n_fft, front.scale, front.equal_area),
        of_magnitudes=front.power == 1,
    )


class _Mel:
    def __init__(self, front: MelFrontEnd, rate: int, channels: int) -> None:
        self._front = front
        self._spectra = Spectra(_analysis(front), rate, channels, lead=front.centred * (front.frame_samples // 2))

    def push(self, samples: Floats) -> Floats:
        return self._logarithm(self._spectra.push(samples))

    def finish(self) -> Floats:
        steps, count = self._spectra.finish()
        return self._logarithm(steps)[:count]

    def _logarithm(self, steps: Floats) -> Floats:
        front = self._front
        levels: Floats = np.log(np.maximum(steps.reshape(-1, front.bands) + front.offset, front.floor))
        levels *= _PER_LOG[front.log]
        return levels
