"""A box in time and frequency as an image."""

from dataclasses import dataclass
from functools import cache
from typing import Literal, NamedTuple, NoReturn, Self

import numpy as np
from pydantic import Field

from panthoot_edge.common.arrays import Floats
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.common.settings import Record
from panthoot_edge.features.band import BandFrontEnd
from panthoot_edge.features.filters import hann, mel_edges, mel_filters, tukey
from panthoot_edge.features.spectra import Analysis, Spectra

CONTEXT_S = 1.0
"""Audio on either side of a box, from which the usual level of each band is also taken."""
LONGEST_S = 60
"""Of a longer box, only this much is looked at."""
VALUES = 4
_NO_WINDOWS = "a sonotype model names boxes, and scores no windows"
MELS = 128
OUTSIDE = 0.15
"""How bright the rest of the band stays beside a box, so that a badly drawn edge loses nothing for good."""


class BoxFrontEnd(BandFrontEnd):
    """A sonotype model is given boxes, so it has no windows. Its `BoxFormat` says what it takes."""

    kind: Literal["boxes"] = "boxes"

    @property
    def timing(self) -> NoReturn:
        raise PanthootError(_NO_WINDOWS)

    @property
    def shape(self) -> NoReturn:
        raise PanthootError(_NO_WINDOWS)

    def windows(self, rate: int, channels: int = 1, *, chunks: bool = False) -> NoReturn:
        raise PanthootError(_NO_WINDOWS)


class BoxFormat(Record):
    """`mel`: the whole band, less each row's median. `paper`: the box alone, as in Sun et al. 2022."""

    style: Literal["mel", "paper"]
    height: int = Field(ge=32, le=1024)
    width: int = Field(ge=32, le=1024)
    frame: int = Field(ge=16, le=2**15)
    """In samples, like the hop."""
    hop: int = Field(ge=1)
    uses_band: bool
    """Whether the model learnt from boxes with frequencies. If not, every box spans its whole band."""

    @property
    def shape(self) -> tuple[int, int]:
        """Under the image is one more row, which starts with the box's start, end, lowest and highest frequency."""
        return self.height + 1, self.width


class Extent(NamedTuple):
    start_s: float
    end_s: float
    low_hz: float
    high_hz: float


class View(NamedTuple):
    """The part of an image to show, in shares of its width and height. Augmentation moves these a little."""

    left: float = 0
    right: float = 1
    bottom: float = 0
    top: float = 1


@cache
def _analysis(front: BandFrontEnd, format: BoxFormat) -> tuple[Analysis, np.ndarray]:
    """With the frequency of each row."""
    rate = front.sample_rate
    if format.style == "paper":
        taper, filters, n_fft = tukey(format.frame, 0.25), np.eye(format.frame // 2 + 1, dtype=np.float32), format.frame
        rows_hz = np.fft.rfftfreq(n_fft, 1 / rate)
    else:
        taper, n_fft = hann(format.frame), max(format.frame, 2 * front.n_fft)
        filters = mel_filters(MELS, front.low_hz, front.high_hz, rate, n_fft)
        rows_hz = mel_edges(MELS, front.low_hz, front.high_hz)[1:-1]
    return Analysis.of(rate=rate, hop=format.hop, step=32, n_fft=n_fft, taper=taper, filters=filters), rows_hz


@dataclass(frozen=True)
class Spectrogram:
    """Of a stretch of a recording that holds a box and its context."""

    energies: Floats
    """Shaped (frames, rows)."""
    times_s: np.ndarray
    rows_hz: np.ndarray
    front: BandFrontEnd
    format: BoxFormat

    @classmethod
    def of(cls, samples: Floats, rate: int, start_s: float, front: BandFrontEnd, format: BoxFormat) -> Self:
        analysis, rows_hz = _analysis(front, format)
        spectra = Spectra(analysis, rate, samples.shape[1])
        first, (rest, count) = spectra.push(samples), spectra.finish()
        energies = np.concatenate([first.reshape(-1, len(rows_hz)), rest.reshape(-1, len(rows_hz))[:count]])
        energies = energies if len(energies) else np.zeros((1, len(rows_hz)), np.float32)
        times_s = start_s + (np.arange(len(energies)) * format.hop + format.frame / 2) / front.sample_rate
        return cls(energies, times_s, rows_hz, front, format)

    def extent(self, start_s: float, end_s: float, low_hz: float | None = None, high_hz: float | None = None) -> Extent:
        """A box as this model sees it."""
        if low_hz is None or high_hz is None or not self.format.uses_band:
            low_hz, high_hz = self.front.low_hz, self.front.high_hz
        return Extent(start_s, min(end_s, start_s + LONGEST_S), low_hz, high_hz)

    def window(self, box: Extent, view: View = View()) -> Floats:  # noqa: B008
        """A model's input: the image, between 0 and 1 with high frequencies at the top, over the box's four values."""
        format, frames, rows = self.format, len(self.times_s), len(self.rows_hz)
        first, last = np.interp(box[:2], self.times_s, np.arange(frames))
        low, high = np.interp(box[2:], self.rows_hz, np.arange(rows))
        by_time = _resizing(frames, first, last, view.left, view.right, format.width)
        if format.style == "paper":
            image = _resizing(rows, low, high, view.top, view.bottom, format.height) @ (by_time @ self.energies).T
            image = (image - image.min()) / max(float(np.ptp(image)), 1e-30)
        else:
            levels = _decibels(by_time @ self.energies) - self.usual_db(round((last - first) / format.width))
            edge = np.minimum(np.arange(rows) - low, high - np.arange(rows))
            levels = levels.clip(0) * np.interp(edge, [-6, -1], [OUTSIDE, 1])
            levels = (levels / max(8, float(np.quantile(levels, 0.998)))).clip(0, 1)
            image = _resizing(rows, 0, rows - 1, view.top, view.bottom, format.height) @ levels.T

        window = np.zeros(format.shape, np.float32)
        length_s, width_hz = box.end_s - box.start_s, box.high_hz - box.low_hz
        window[:-1] = image
        window[-1, :2] = box.start_s + length_s * np.array(view[:2])
        window[-1, 2:VALUES] = box.low_hz + width_hz * np.array(view[2:])
        return window

    def usual_db(self, smoothing: int) -> Floats:
        """Each row's median, over averages of this many frames."""
        size = min(max(1, smoothing), len(self.energies))
        whole = self.energies[: len(self.energies) // size * size]
        return _decibels(np.median(whole.reshape(-1, size, whole.shape[1]).mean(axis=1), axis=0))


def _decibels(energies: np.ndarray) -> Floats:
    levels: Floats = 10 * np.log10(energies + np.float32(1e-12))
    return levels


def _resizing(count: int, first: float, last: float, start: float, end: float, size: int) -> Floats:
    """Takes `count` points to `size`, which span the shares `start` to `end` of those from `first` to `last`."""
    places = np.clip(first + (last - first) * np.linspace(start, end, size), 0, count - 1).astype(np.float32)
    reach = max(1.0, 0.7 * abs((last - first) * (end - start)) / size)
    weights = np.maximum(0, 1 - np.abs(np.arange(count, dtype=np.float32) - places[:, None]) / np.float32(reach))
    matrix: Floats = weights / weights.sum(axis=1, keepdims=True)
    return matrix
