"""What a reviewer hears and sees of an event."""

import io
from typing import NamedTuple

import numpy as np
from PIL import Image

from panthoot_edge.audio.file import AudioFile
from panthoot_edge.common.arrays import Floats
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.features.filters import hann
from panthoot_edge.features.spectra import Analysis, Spectra
from panthoot_edge.tables.verdicts import CONTEXT_S, LONGEST_S
from panthoot_hub.review.stretches import Place

WIDTH, HEIGHT = 720, 256
KNEE_HZ = 700
"""Pitch rises as log(1 + frequency / this), as on the mel scale: a gibbon and a warbler both show in one picture."""
WINDOW_S = 0.04


class Excerpt(NamedTuple):
    """Its times count from the start of its file."""

    samples: Floats
    rate: int
    from_s: float
    start_s: float
    end_s: float
    """Of as much of the event as is shown."""

    @property
    def to_s(self) -> float:
        return self.from_s + len(self.samples) / self.rate


def excerpt(place: Place, *, whole: bool = False) -> Excerpt:
    path, start_s, end_s = place
    from_s, end_s = max(0, start_s - CONTEXT_S), end_s if whole else min(end_s, start_s + LONGEST_S)
    with AudioFile(path) as audio:
        blocks: list[Floats] = []
        try:
            blocks.extend(audio.blocks(1, start_s=from_s, end_s=end_s + CONTEXT_S))
        except PanthootError:
            if not blocks or audio.read_s < end_s - 1:  # damage just after the event does not hide it
                raise
        return Excerpt(np.concatenate(blocks), audio.rate, from_s, start_s, min(end_s, audio.read_s))


def picture_of(sound: Excerpt, high_hz: float) -> bytes:
    """A JPEG, dark on white, from 0 Hz to `high_hz`. Steady sounds are drawn fainter, so that insects hide no call."""
    rate, length = sound.rate, len(sound.samples)
    taper = hann(max(64, round(rate * WINDOW_S * min(2, (8000 / high_hz) ** 0.5))))
    n_fft, hop = 2 << (len(taper) - 1).bit_length(), min(len(taper) // 2, max(1, length // WIDTH))
    edges_hz = KNEE_HZ * np.expm1(np.linspace(0, np.log1p(high_hz / KNEE_HZ), HEIGHT + 1))
    apart_hz = np.abs(np.fft.rfftfreq(n_fft, 1 / rate)[:, None] - (edges_hz[1:] + edges_hz[:-1]) / 2)
    filters = (1 - apart_hz / np.maximum(np.diff(edges_hz), rate / n_fft)).clip(0).astype(np.float32)
    analysis = Analysis.of(rate=rate, hop=hop, step=1, n_fft=n_fft, taper=taper, filters=filters / filters.sum(axis=0))

    # With half a window before and after, each frame lies at the time of its middle.
    samples = np.pad(np.nan_to_num(sound.samples, posinf=0, neginf=0), ((len(taper) // 2,) * 2, (0, 0)))
    spectra = Spectra(analysis, rate, samples.shape[1])
    power = np.concatenate([spectra.push(samples), spectra.finish()[0]])[:, 0]
    power = np.asarray(Image.fromarray(power.T[::-1].copy()).resize((WIDTH, HEIGHT), Image.Resampling.BILINEAR))
    levels = 10 * np.log10(power + 1e-12 * power.max() + 1e-20)
    steady = np.median(levels, axis=1, keepdims=True)
    levels -= 0.75 * np.maximum(steady, np.quantile(steady, 0.2))
    floor, top = np.quantile(levels, [0.4, 0.9995])
    darkness = ((levels - floor) / min(max(top - floor, 18), 40)).clip(0, 1)
    Image.fromarray((255 * (1 - darkness)).astype(np.uint8)).save(
        out := io.BytesIO(), "JPEG", quality=45, optimize=True
    )
    return out.getvalue()
