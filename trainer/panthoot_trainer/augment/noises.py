"""Made-up sound, so that a model has heard hiss, rain and other animals even where its data has none."""

import numpy as np
from scipy.signal import fftconvolve

from panthoot_edge.common.arrays import Floats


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


def decoy(rng: np.random.Generator, rate: int, low_hz: float, high_hz: float) -> Floats:
    """The song of an animal that does not exist: one or two kinds of note, repeated, somewhere in the band."""
    low_hz, phrases = max(low_hz, high_hz / 30), []
    centre_hz = low_hz * (high_hz / low_hz) ** rng.uniform(0.15, 0.85)
    for _ in range(rng.integers(1, 3)):
        note_s, octaves = 10 ** rng.uniform(-1.6, -0.3), rng.normal(0, rng.uniform(0.03, 0.35), rng.integers(2, 6))
        notes = max(1, round(rng.uniform(0.4, 1.8) / (period_s := note_s * rng.uniform(1.05, 2.2))))
        place = np.arange(round(notes * period_s * rate)) / rate
        within = np.minimum(place % period_s / note_s, 1)
        pitch = np.interp(within, np.linspace(0, 1, len(octaves)), octaves) + rng.normal(0, 0.3) * (
            place / place[-1] - 0.5
        )
        pitch += rng.normal(0, 0.2) + rng.choice([0, 0, 0.06]) * np.sin(2 * np.pi * rng.uniform(30, 150) * place)
        hz = centre_hz * 2**pitch
        phase, fade = 2 * np.pi * np.cumsum(hz) / rate, rng.uniform(0.5, 5)
        voice = sum(np.sin(k * phase) * (k * hz < 0.45 * rate) / k**fade for k in range(1, 5))
        phrases.append(voice * np.sin(np.pi * within) * 10 ** (rng.normal(0, 0.5) * (place / place[-1] - 0.5)))
    return echoing(np.concatenate(phrases), rng, rate)


def echoing(samples: np.ndarray, rng: np.random.Generator, rate: int) -> Floats:
    """As from further off among trees, and about as loud."""
    echo = rng.standard_normal(length := round(rng.uniform(0.05, 0.5) * rate)) * np.exp(-np.linspace(0, 6, length))
    echo *= rng.uniform(0.1, 1.5) / np.linalg.norm(echo)
    echo[0] = 1
    heard: Floats = fftconvolve(samples.astype(np.float32), (echo / np.linalg.norm(echo)).astype(np.float32))
    return heard
