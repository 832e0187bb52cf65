"""The front end of a model that takes the samples themselves, such as BirdNET."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from pydantic import Field

from panthoot_edge.common.arrays import Floats
from panthoot_edge.features.frontend import FrontEnd, Timing
from panthoot_edge.features.resampling import Resampled
from panthoot_edge.features.windows import PlainStrip, Windows


class WaveformFrontEnd(FrontEnd):
    kind: Literal["waveform"] = "waveform"
    window_samples: int = Field(ge=16, le=2**24)
    step_samples: int = Field(ge=16)

    @property
    def timing(self) -> Timing:
        window_s = self.window_samples / self.sample_rate
        return Timing(window_s, self.step_samples / self.sample_rate, window_s)

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.window_samples,)

    def windows(self, rate: int, channels: int = 1, *, chunks: bool = False) -> Windows:
        size, stride = self.window_samples, self.step_samples * (self.chunk_steps if chunks else 1)
        samples = Resampled(rate, self.sample_rate, channels)
        return Windows(samples, _LoudestChannel(size, channels), size, stride, least=max(1, stride // 20))


class _LoudestChannel(PlainStrip):
    """Adding the channels would cancel a call that reaches them in opposite phase."""

    def cut(self, starts: Sequence[int]) -> Floats:
        windows = super().cut(starts)
        if windows.shape[2] == 1 or not starts:
            return windows[:, :, 0]
        return np.stack([max(window.T, key=np.var) for window in windows])
