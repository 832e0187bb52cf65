"""A spectrogram for a person to look at."""

import io

import numpy as np

from panthoot_edge.common.arrays import Floats
from panthoot_edge.features.filters import hann
from panthoot_edge.features.spectra import Analysis, Spectra

WIDTH, HEIGHT = 720, 200
RANGE_DB = 50


def spectrogram_png(samples: Floats, rate: int, low_hz: float, high_hz: float) -> bytes:
    """Dark on white, with `low_hz` at the bottom edge and `high_hz` at the top."""
    from PIL import Image

    n_fft = 1 << round(np.log2(min(max(rate * 100 / (high_hz - low_hz), 64), 16384)))
    hop = min(n_fft, max(1, len(samples) // WIDTH))
    bins_hz = np.fft.rfftfreq(n_fft, 1 / rate)
    filters = np.equal.outer(np.arange(len(bins_hz)), np.flatnonzero((bins_hz >= low_hz) & (bins_hz <= high_hz)))
    analysis = Analysis.of(
        rate=rate, hop=hop, step=1, n_fft=n_fft, taper=hann(n_fft), filters=filters.astype(np.float32)
    )
    spectra = Spectra(analysis, rate, samples.shape[1])
    levels = 10 * np.log10(np.concatenate([spectra.push(samples), spectra.finish()[0]])[:, 0] + 1e-12)
    floor, top = np.quantile(levels, [0.3, 0.999])
    darkness = (levels - floor) / min(max(top - floor, 20), RANGE_DB)
    image = Image.fromarray((255 * (1 - darkness.clip(0, 1))).astype(np.uint8).T[::-1])
    image.resize((WIDTH, HEIGHT), Image.Resampling.BILINEAR).save(out := io.BytesIO(), "PNG")
    return out.getvalue()
