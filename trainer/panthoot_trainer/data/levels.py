"""Signal-to-noise ratios, measured in the band that matters: rumble below it would otherwise set them."""

import math

import numpy as np

from panthoot_edge.common.arrays import Floats
from panthoot_edge.features.band import BandFrontEnd
from panthoot_edge.features.logmel import analysis_of


def band_power(samples: Floats, rate: int, low_hz: float, high_hz: float) -> float:
    """The mean square of what lies in the band."""
    if not len(samples):
        return 0.0
    size = 1 << (len(samples) - 1).bit_length()
    spectrum = np.fft.rfft(samples.astype(np.float64), size)[
        math.ceil(low_hz * size / rate) : int(high_hz * size / rate) + 1
    ]
    return float(2 * np.square(np.abs(spectrum)).sum() / size / len(samples))


def band_floors(samples: Floats, front: BandFrontEnd) -> Floats:
    """The usual power in each eighth of the band, from a few frames spread over the samples."""
    analysis, size = analysis_of(front), front.n_fft
    starts = np.linspace(0, max(0, len(samples) - size), 15).astype(int)
    frames = samples.take(starts[:, None] + np.arange(size), mode="clip") * analysis.taper
    energies = np.square(np.abs(np.fft.rfft(frames, norm="forward")[:, analysis.bins])) @ analysis.filters
    floors: Floats = np.median(energies.reshape(len(frames), 8, -1).sum(axis=2), axis=0)
    return floors


def noise_gain(signal_power: float, noise_power: float, snr_db: float) -> float:
    """What to multiply the noise by to put it `snr_db` under the signal."""
    return math.sqrt(signal_power / noise_power / 10 ** (snr_db / 10)) if noise_power > 0 else 0.0


def mixed(signal: Floats, noise: Floats, snr_db: float, rate: int, band: tuple[float, float]) -> Floats:
    """The signal over noise of the same length."""
    return signal + noise * noise_gain(band_power(signal, rate, *band), band_power(noise, rate, *band), snr_db)
