"""Where in time and frequency the sound of an event lies."""

import numpy as np

from panthoot_edge.features.boxes import Extent, Spectrogram

RISE_DB = 4
"""Smoothed noise seldom stands this far over its usual level."""
NEIGHBOURS = 8
FAINT_SHARE = 0.15
GAP_SHARE = 0.06
"""A gap in frequency as wide as this share of the band parts two sounds."""


def estimate_box(
    spectrogram: Spectrogram, start_s: float, end_s: float, band: tuple[float, float] | None = None
) -> Extent:
    """The strongest sound between two times, and within the band that the detector heard it in."""
    whole, rows_hz = spectrogram.extent(start_s, end_s), spectrogram.rows_hz
    inside = (spectrogram.times_s >= whole.start_s) & (spectrogram.times_s <= whole.end_s)
    heard = (rows_hz >= max(whole.low_hz, band[0] if band else 0)) & (
        rows_hz <= min(whole.high_hz, band[1] if band else np.inf)
    )
    # A model that learnt from clips has seen pauses and other sounds around its calls, and expects them.
    if not spectrogram.format.uses_band or inside.sum() < 2 or not heard.any():
        return whole
    frames = max(1, round(2 * spectrogram.format.frame / spectrogram.format.hop))
    levels = 10 * np.log10(_smoothed(_smoothed(spectrogram.energies, frames).T, 3).T + 1e-12)
    usual = np.quantile(levels, 0.3, axis=0)
    if inside.mean() > 0.9:  # with no sound from before or after, a steady tone shows only against its neighbours
        neighbours = np.lib.stride_tricks.sliding_window_view(np.pad(usual, NEIGHBOURS, "edge"), 2 * NEIGHBOURS + 1)
        usual = np.minimum(usual, np.median(neighbours, axis=1))
    excess = np.square((levels - usual - RISE_DB).clip(0))[inside] * heard

    by_row = excess.sum(axis=0)
    if not by_row.any():
        return whole
    strong = np.flatnonzero(by_row >= FAINT_SHARE * by_row.max())
    sounds = np.split(strong, np.flatnonzero(np.diff(strong) > GAP_SHARE * len(rows_hz)) + 1)
    rows = max(sounds, key=lambda own: by_row[own].sum())
    low, high = max(0, rows[0] - 1), min(len(rows_hz) - 1, rows[-1] + 1)

    by_time = np.cumsum(excess[:, low : high + 1].sum(axis=1))
    first_s, last_s = spectrogram.times_s[inside][np.searchsorted(by_time, by_time[-1] * np.array([0.01, 0.99]))]
    return Extent(float(first_s), float(last_s), float(rows_hz[low]), float(rows_hz[high]))


def _smoothed(values: np.ndarray, size: int) -> np.ndarray:
    """A moving mean along the first axis."""
    padded = np.pad(values, ((size // 2 + 1, size - size // 2 - 1), (0, 0)), "edge")
    sums = np.cumsum(padded, axis=0, dtype=np.float64)
    return np.asarray(np.maximum(sums[size:] - sums[:-size], 0) / size)
