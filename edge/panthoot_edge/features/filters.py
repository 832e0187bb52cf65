"""Windows and filter banks."""

from functools import cache
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from panthoot_edge.common.arrays import Floats

MelScale = Literal["slaney", "htk", "tensorflow"]
"""`tensorflow` has the edges of HTK, and slopes that are straight in mels and not in hertz."""
_HTK_HZ = 700
# Slaney's mel scale is linear below 1 kHz and logarithmic above.
_HZ_PER_MEL = 200 / 3
_KNEE_HZ = 1000
_KNEE_MEL = _KNEE_HZ / _HZ_PER_MEL
_LOG_PER_MEL = np.log(6.4) / 27


def hann(length: int) -> Floats:
    return np.hanning(length + 1)[:-1].astype(np.float32)


def mel_edges(bands: int, low_hz: float, high_hz: float, scale: MelScale = "slaney") -> NDArray[np.float64]:
    """In hertz: band `i` rises from edge `i` to edge `i + 1` and falls to edge `i + 2`."""
    if scale != "slaney":
        return np.geomspace(low_hz + _HTK_HZ, high_hz + _HTK_HZ, bands + 2) - _HTK_HZ
    low, high = (
        hz / _HZ_PER_MEL if hz < _KNEE_HZ else _KNEE_MEL + np.log(hz / _KNEE_HZ) / _LOG_PER_MEL
        for hz in (low_hz, high_hz)
    )
    mels = np.linspace(low, high, bands + 2)
    return np.where(mels < _KNEE_MEL, mels * _HZ_PER_MEL, _KNEE_HZ * np.exp((mels - _KNEE_MEL) * _LOG_PER_MEL))


def mel_filters(
    bands: int,
    low_hz: float,
    high_hz: float,
    rate: int,
    n_fft: int,
    scale: MelScale = "slaney",
    equal_area: bool = True,
) -> Floats:
    """Triangles, of equal area or of height 1, shaped (bins, bands)."""
    edges, bins_hz = mel_edges(bands, low_hz, high_hz, scale), np.fft.rfftfreq(n_fft, 1 / rate)
    corners, bins = (np.log(hz + _HTK_HZ) if scale == "tensorflow" else hz for hz in (edges, bins_hz))
    triangles = np.transpose([np.interp(bins, corners[band : band + 3], [0, 1, 0]) for band in range(bands)])
    filters: Floats = (triangles * 2 / (edges[2:] - edges[:-2]) if equal_area else triangles).astype(np.float32)
    return filters


def bark_centres(bands: int, low_hz: float, high_hz: float) -> NDArray[np.float64]:
    return 600 * np.sinh(np.linspace(np.arcsinh(low_hz / 600), np.arcsinh(high_hz / 600), bands))


def bark_filters(bands: int, low_hz: float, high_hz: float, rate: int, n_fft: int) -> Floats:
    """Critical bands, one Bark wide at the top and cut off at the band's edges, shaped (bins, bands)."""
    bins_hz = np.fft.rfftfreq(n_fft, 1 / rate)
    away = 6 * np.subtract.outer(np.arcsinh(bins_hz / 600), np.arcsinh(bark_centres(bands, low_hz, high_hz) / 600))
    slopes = np.minimum(0, np.minimum(away + 0.5, -2.5 * (away - 0.5)))
    inside = (slopes > -3) & ((bins_hz >= low_hz) & (bins_hz <= high_hz))[:, None]
    return np.where(inside, 10**slopes, 0).astype(np.float32)


class OnePole:
    """`y[t] = pole * y[t - 1] + gain * x[t]` along a stream of (steps, frames, bands): one product for each step."""

    def __init__(self, pole: float, gain: float, frames: int, before: Floats) -> None:
        self._own, self._carried = _one_pole_matrices(pole, gain, frames)
        self._last = before

    def filter(self, steps: Floats) -> Floats:
        filtered: Floats = self._own @ steps
        if len(steps):
            # Only each step's last frame must wait for the step before.
            befores, kept = [self._last], self._carried[-1, 0]
            for own in filtered[:-1, -1]:
                befores.append(own + kept * befores[-1])
            filtered += self._carried * np.array(befores)[:, None]
            self._last = filtered[-1, -1].copy()
        return filtered


@cache
def _one_pole_matrices(pole: float, gain: float, frames: int) -> tuple[Floats, Floats]:
    age = np.subtract.outer(np.arange(frames), np.arange(frames))
    return np.tril(gain * pole ** np.abs(age)).astype(np.float32), (pole ** (age[:, :1] + 1)).astype(np.float32)


def tukey(length: int, tapered: float) -> Floats:
    """Flat, with a cosine over this share of its length."""
    from_end = np.minimum(np.arange(length), length - np.arange(length)) / (tapered * length / 2)
    window: Floats = (np.sin(np.pi / 2 * np.minimum(from_end, 1)) ** 2).astype(np.float32)
    return window
