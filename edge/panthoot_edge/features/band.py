"""What the front ends of the models that Panthoot trains have in common: a band, and half-second windows."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field

from panthoot_edge.features.filters import mel_edges
from panthoot_edge.features.frontend import FrontEnd, Timing

WINDOW_S = 0.5
STEP_S = 0.25
FRAMES_PER_S = 128
WINDOW_FRAMES = 64
STEP_FRAMES = 32
BANDS = 64
CHANNELS = 2
DESCRIPTORS = 1140
# Multiples of 128 and of 100, so that neither the networks' hop nor the SVM's 10 ms is ever rounded.
RATES = (3200, 6400, 9600, 12800, 16000, 22400, 25600, 32000, 48000, 64000, 96000, 128000, 192000, 256000, 384000)
RESAMPLER_PASSBAND = 0.9
HALF_SECONDS = Timing(WINDOW_S, STEP_S, WINDOW_S)


class BandFrontEnd(FrontEnd):
    kept: tuple[Annotated[int, Field(ge=0, lt=DESCRIPTORS)], ...] = ()
    """The numbers of the descriptors that an SVM takes."""
    sample_rate: int = Field(ge=RATES[0], le=RATES[-1])
    n_fft: int = Field(ge=32, le=2**15)
    floor_db: float = Field(default=-120, ge=-300, le=0)
    adapt_s: float = Field(default=1.5, gt=0)
    """The time constant of each band's running mean."""
    unit_db: float = Field(default=10, gt=0)
    """The level difference that a network sees as 1."""
    limit_db: float = Field(default=50, gt=0)
    """Larger differences are clipped, so that digital silence does not use up an int8 network's range."""

    overview_s: Literal[0, 1, 2, 4, 8, 16] = 0
    """If not 0, a window has a third channel: channel 0 over this many seconds up to its end, squeezed into 64 rows."""

    @classmethod
    def for_band(cls, low_hz: float, high_hz: float, sample_rate: int | None = None, overview_s: int = 0) -> Self:
        """The cheapest front end for a band: a low rate, and frames just long enough to fill every mel band."""
        rate = sample_rate or rate_holding(high_hz / RESAMPLER_PASSBAND)
        narrowest_hz = float(np.diff(mel_edges(BANDS, low_hz, high_hz)).min())
        shortest = max(rate * 0.032, min(rate / (1.5 * narrowest_hz), rate * STEP_S))
        n_fft = min(size << power for size in (2, 3) for power in range(20) if size << power >= shortest)
        return cls(sample_rate=rate, n_fft=n_fft, low_hz=low_hz, high_hz=high_hz, overview_s=overview_s)

    @classmethod
    def like(cls, other: "BandFrontEnd", **changes: object) -> Self:
        """This kind of front end for the same band."""
        return cls.model_validate(other.model_dump(exclude={"kind"}) | changes)

    @property
    def hop(self) -> int:
        return self.sample_rate // FRAMES_PER_S

    @property
    def lowest_rate(self) -> float:
        return 2 * self.high_hz


def rate_holding(high_hz: float) -> int:
    return next((rate for rate in RATES if rate >= 2 * high_hz), RATES[-1])
