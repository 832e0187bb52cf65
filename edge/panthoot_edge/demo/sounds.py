"""Synthetic forest sounds, for the demo, the starter model and the tests. Each is different for each generator."""

import numpy as np
from numpy.typing import NDArray

from panthoot_edge.common.arrays import Floats

RATE = 16000
Signal = NDArray[np.float64]


def pant_hoot(rng: np.random.Generator) -> Floats:
    """A chimpanzee's long call: low hoots, a quickening run of pants, then screams."""
    pitch_hz, parts = rng.uniform(230, 380), []
    for _ in range(rng.integers(2, 5)):
        arch = pitch_hz * np.array([0.9, 1.05, rng.uniform(0.95, 1.1), 0.85])
        parts += [_note(rng, rng.uniform(0.35, 0.7), arch, rng.uniform(0.9, 1.8)) * 0.6, _rest(rng.uniform(0.03, 0.1))]
        parts += [_note(rng, rng.uniform(0.12, 0.3), arch * 0.55, 0.9, 0.05) * 0.25, _rest(0.04)]
    for length_s in np.linspace(0.28, 0.14, rng.integers(3, 8)):
        pitch_hz *= rng.uniform(1, 1.04)
        parts += [_note(rng, length_s, pitch_hz * np.array([0.9, 1.1, 0.9]), 1) * 0.7, _rest(0.02)]
        parts += [_note(rng, length_s * 0.6, pitch_hz * np.array([0.55, 0.6, 0.5]), 0.8, 0.06) * 0.35, _rest(0.02)]
    for _ in range(rng.integers(1, 4)):
        arch = rng.uniform(950, 1400) * np.array([0.6, 0.93, 1, 1, 0.9, 0.55])
        parts += [
            _note(rng, rng.uniform(0.5, 1), arch, 1.2, 0.02),
            _note(rng, 0.2, np.array([300, 260]), 0.7, 0.1) * 0.4,
        ]
    return _in_forest(rng, np.concatenate(parts))


def great_call(rng: np.random.Generator) -> Floats:
    """A female gibbon's song: slow rising whoops that quicken into a bubbling trill."""
    low_hz, high_hz, fastest_s = rng.uniform(560, 760), rng.uniform(1150, 1500), rng.uniform(0.09, 0.14)
    period_s, quickening, purity, parts = rng.uniform(0.6, 0.95), rng.uniform(0.76, 0.86), rng.uniform(2.5, 5), []
    for _ in range(rng.integers(30, 48)):
        sweep = low_hz + (high_hz - low_hz) * np.linspace(0, 1, 9) ** (1 + 4 * period_s)
        parts += [_note(rng, period_s * 0.72, sweep, purity, 0.002) * (0.5 + period_s), _rest(period_s * 0.28)]
        period_s = max(fastest_s, period_s * quickening)
    return _in_forest(rng, np.concatenate(parts))


def chainsaw(rng: np.random.Generator, seconds: float) -> Floats:
    """A two-stroke engine that races, and sags as it bites."""
    count = round(seconds * RATE)
    firing_hz = rng.uniform(130, 210) * (1 - 0.3 * _wander(rng, count, 1.2) ** 2) * (1 + 0.03 * _wander(rng, count, 20))
    phase = np.cumsum(firing_hz) / RATE
    bangs = np.exp(-(phase % 1) * rng.uniform(8, 20))
    engine = bangs * (1 + 0.35 * rng.standard_normal(count)) + 0.02 * rng.standard_normal(count)
    body_db = [-30, -10, *rng.uniform(-4, 6, 2), *rng.uniform(4, 14, 3), 0]
    return _in_forest(rng, _shaped(engine, body_db)[:count])[:count]


def forest(rng: np.random.Generator, seconds: float) -> Floats:
    """Wind, insects and a few birds."""
    count = round(seconds * RATE)
    sound = _shaped(rng.standard_normal(count), np.linspace(12, -10, 8) + rng.normal(0, 3, 8))
    sound *= (0.7 + 0.5 * _wander(rng, count, 0.3)) / sound.std()
    time_s = np.arange(count) / RATE
    for _ in range(rng.integers(1, 4)):
        buzz = np.sin(2 * np.pi * np.cumsum(rng.uniform(1700, 6500) + 60 * rng.standard_normal(count)) / RATE)
        sound += (
            buzz
            * np.maximum(0, np.sin(2 * np.pi * rng.uniform(1, 25) * time_s) + rng.uniform(0, 1))
            * rng.uniform(0.1, 0.6)
        )
    for _ in range(rng.poisson(seconds / 2)):
        song = _note(rng, rng.uniform(0.08, 0.4), rng.uniform(1700, 3800) * rng.uniform(0.8, 1.2, 3), 6)
        at = rng.integers(count)
        sound[at : at + len(song)] += song[: count - at] * rng.uniform(0.3, 3)
    return _levelled(sound)


def _note(rng: np.random.Generator, seconds: float, pitch_hz: Signal, purity: float, rough: float = 0.008) -> Signal:
    """A voiced note through the given pitches. The purer, the faster its harmonics fade."""
    count = round(seconds * RATE)
    hz = np.interp(np.linspace(0, len(pitch_hz) - 1, count), np.arange(len(pitch_hz)), pitch_hz)
    phase = 2 * np.pi * np.cumsum(hz * (1 + rough * 4 * (_wander(rng, count, 90) - 0.5))) / RATE
    harmonics = np.arange(1, max(2, min(12, int(RATE / 2.2 / hz.max()) + 1)))[:, None]
    note: Signal = (np.sin(harmonics * phase) / harmonics**purity).sum(axis=0) * np.sqrt(np.hanning(count))
    return note


def _rest(seconds: float) -> Signal:
    return np.zeros(round(seconds * RATE))


def _wander(rng: np.random.Generator, count: int, per_s: float) -> Signal:
    """A random curve between 0 and 1 that turns about this often."""
    points = rng.random(round(count / RATE * per_s) + 2)
    return np.interp(np.linspace(0, len(points) - 1, count), np.arange(len(points)), points)


def _shaped(sound: Signal, octave_db: Signal | list[float]) -> Signal:
    """Filtered, by a level for each octave from 62 Hz."""
    octaves = np.log2(np.maximum(np.fft.rfftfreq(len(sound), 1 / RATE), 62) / 62)
    gains = 10 ** (np.interp(octaves, np.arange(len(octave_db)), octave_db) / 20)
    return np.fft.irfft(np.fft.rfft(sound - sound.mean()) * gains, len(sound))


def _in_forest(rng: np.random.Generator, sound: Signal) -> Floats:
    """With the echo of many trees."""
    length = round(rng.uniform(0.2, 0.9) * RATE)
    echo = rng.standard_normal(length) * np.exp(-np.linspace(0, 6, length))
    echo *= rng.uniform(0.2, 1.2) / np.linalg.norm(echo)
    echo[0] = 1
    size = 1 << (len(sound) + length).bit_length()
    return _levelled(np.fft.irfft(np.fft.rfft(sound, size) * np.fft.rfft(echo, size))[: len(sound) + RATE // 10])


def _levelled(sound: Signal) -> Floats:
    """At -30 dB of full scale."""
    levelled: Floats = (sound * 10**-1.5 / sound.std()).astype(np.float32)
    return levelled
