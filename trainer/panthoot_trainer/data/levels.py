"""Signal-to-noise ratios, measured in the band that matters: rumble below it would otherwise set them."""

import math

import numpy as np

from panthoot_edge.common.arrays import Floats


def band_power(samples: Floats, rate: int, low_hz: float, high_hz: float) -> float:
    """The mean square of what lies in the band."""
    if not len(samples):
        return 0.0
    size = 1 << (len(samples) - 1).bit_length()
    spectrum = np.fft.rfft(samples.astype(np.float64), size)[
        math.ceil(low_hz * size / rate) : int(high_hz * size / rate) + 1
    ]
    return float(2 * np.square(np.abs(spectrum)).sum() / size / len(samples))


def noise_gain(signal_power: float, noise_power: float, snr_db: float) -> float:
    """What to multiply the noise by to put it `snr_db` under the signal."""
    return math.sqrt(signal_power / noise_power / 10 ** (snr_db / 10)) if noise_power > 0 else 0.0


def mixed(signal: Floats, noise: Floats, snr_db: float, rate: int, band: tuple[float, float]) -> Floats:
    """The signal over noise of the same length."""
    return signal + noise * noise_gain(band_power(signal, rate, *band), band_power(noise, rate, *band), snr_db)
