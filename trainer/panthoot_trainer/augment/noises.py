"""Made-up noise, so that a model has heard hiss, rumble and rain even where its data has none."""

import numpy as np

from panthoot_edge.arrays import Floats


def coloured(rng: np.random.Generator, samples: int, rate: int) -> Floats:
    """Steady or gusting noise with a random spectrum, and sometimes the patter of drops."""
    noise = rng.standard_normal(samples)
    if rng.random() < 0.5:
        drops = rng.standard_normal(samples) * (rng.random(samples) < 10 ** rng.uniform(0.5, 2.5) / rate)
        length = max(2, round(rate * 10 ** rng.uniform(-3.3, -2)))
        splash = rng.standard_normal(length) * np.exp(-np.linspace(0, 5, length))
        patter = np.convolve(drops * rng.exponential(1, samples), splash, "same")
        noise += patter / (patter.std() + 1e-9) * rng.uniform(0.3, 3)
    octaves = np.log2(np.maximum(np.fft.rfftfreq(samples, 1 / rate), 30) / 30)
    level_db = rng.uniform(-6, 2) * octaves + np.interp(octaves, np.arange(14), rng.normal(0, 4, 14))
    noise = np.fft.irfft(np.fft.rfft(noise) * 10 ** (level_db / 20), samples)
    gusts_db = np.interp(np.linspace(0, 7, samples), np.arange(8), rng.normal(0, rng.uniform(0, 4), 8))
    noise *= 10 ** (gusts_db / 20)
    scaled: Floats = (noise / noise.std()).astype(np.float32)
    return scaled
