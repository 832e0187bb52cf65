"""A few seconds of sound, for a person to hear and see."""

import io

import numpy as np
import soundfile
import soxr

from panthoot_edge.arrays import Floats
from panthoot_edge.features.filters import hann
from panthoot_edge.features.spectra import Analysis, Spectra

EVENT_NOTE = "event_start_s="
"""In a clip's comment, before the time at which its event starts."""
WIDTH, HEIGHT = 720, 200
RANGE_DB = 50


def loudest_channel(samples: Floats) -> Floats:
    """Mono, without the risk that channels in opposite phase cancel."""
    if not np.isfinite(samples).all():
        samples = np.nan_to_num(samples, posinf=0, neginf=0)
    return samples[:, int(samples.var(axis=0).argmax()) if samples.shape[1] > 1 else 0]


def flac_of(samples: Floats, rate: int, highest_rate: int, *, loud: bool = False, note: str = "") -> bytes:
    """The loudest channel, as 16-bit FLAC. With `loud` it is turned up as far as it goes."""
    mono = loudest_channel(samples)
    if rate > highest_rate:
        mono, rate = soxr.resample(mono, rate, highest_rate, "MQ"), highest_rate
    peak = float(max(mono.max(initial=1e-6), -mono.min(initial=0)))
    with soundfile.SoundFile(out := io.BytesIO(), "w", rate, 1, "PCM_16", format="FLAC", compression_level=0) as file:
        if note:
            file.comment = note
        file.write(mono * (0.95 / peak) if loud or peak > 1 else mono)
    return out.getvalue()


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
