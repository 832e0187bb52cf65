"""Made-up chainsaws and voices, and the sounds that might be taken for them. All are at `RATE`."""

import numpy as np
import soxr
from numpy.typing import NDArray
from scipy import fft, signal

from panthoot_edge.common.arrays import Floats

RATE = 6400
Signal = NDArray[np.float64]
_TABLE = 1024


def chainsaw(rng: np.random.Generator, seconds: float) -> Floats:
    """A two-stroke engine that races, sags as it bites, and drops towards idling in between."""
    count, racing_hz, lasts_s = round(seconds * RATE), rng.uniform(140, 245), rng.choice([0.2, 1, 2.5])
    times_s, speeds = [0.0], [rng.uniform(0.3, 1)]
    while times_s[-1] < seconds:
        idles = speeds[-1] > 0.5 and rng.random() < 0.3 / lasts_s**0.6
        speed = rng.uniform(0.2, 0.45) if idles else rng.choice([1, rng.uniform(0.55, 0.95)])
        reached_s = times_s[-1] + rng.uniform(0.12, 0.6) * (1 + idles)
        times_s += [reached_s, reached_s + rng.exponential(0.25 if idles else lasts_s)]
        speeds += [speed, speed * rng.uniform(0.9, 1.08)]
    share = np.interp(np.arange(count) / RATE, times_s, speeds)
    hz = racing_hz * share * (1 + rng.uniform(0, 0.04) * _wander(rng, count, rng.uniform(3, 10)))
    hz *= 1 + rng.uniform(0.002, 0.025) * _wander(rng, count, 40)
    fade = rng.uniform(0, 1.3)
    # Without a load it often fires on every second turn only.
    engine = _tone(rng, hz, fade) + _tone(rng, hz / 2, fade) * rng.choice([0, 0, 0.4, 1.2])
    engine *= 1 + rng.uniform(0.05, 0.6) * _wander(rng, count, 120)
    chain = far_off(rng.standard_normal(count) * np.exp(-(np.cumsum(hz) / RATE % 1) * rng.uniform(0, 6)), rng)[:count]
    return far_off((engine + chain * rng.uniform(0.1, 1.3)) * share ** rng.uniform(0.5, 2.5), rng, colour_db=8)


def voice(rng: np.random.Generator, seconds: float) -> Floats:
    """Babble: syllables at a speaker's pace and pitch, each with a vowel of its own."""
    count, size = round(seconds * RATE), rng.uniform(0.9, 1.2)
    hz = rng.uniform(90, 230) * 2 ** (0.15 * _wander(rng, count, 4) + 0.01 * _wander(rng, count, 60))
    frames = signal.ShortTimeFFT.from_window("hann", RATE, 128, 96)
    spectra = frames.stft(_tone(rng, hz, rng.uniform(0.5, 1.2)) + 0.03 * rng.standard_normal(count))
    times_s = frames.t(count)
    turns_s = np.cumsum(rng.uniform(0.04, 0.13, round(25 * seconds)))
    for lowest, highest in ((280, 800), (900, 2200), (2300, 2900)):
        formant_hz = np.interp(times_s, turns_s, rng.uniform(lowest, highest, len(turns_s))) * size
        ratio = frames.f[:, None] / formant_hz
        spectra /= np.hypot(1 - ratio**2, ratio * 120 / formant_hz)
    levels = rng.uniform(0.3, 1, len(turns_s)) * (rng.random(len(turns_s)) < 0.72)
    return far_off(frames.istft(spectra * np.interp(times_s, turns_s, levels) ** 1.5, k1=count), rng)


def animal(rng: np.random.Generator) -> Floats:
    """Honks, barks, hoots or croaks, as of a hornbill, a deer or a frog: one or two notes, repeated."""
    pitch_hz, fade = 2 ** rng.uniform(np.log2(170), np.log2(1100)), rng.choice([0.3, 1, 2, 4])
    kinds = [
        (10 ** rng.uniform(-1.2, -0.1), rng.normal(0, rng.uniform(0.02, 0.2), 4) + rng.normal(0, 0.15))
        for _ in range(rng.integers(1, 3))
    ]
    rest_s, quickening, rough = 10 ** rng.uniform(-1.6, -0.1), rng.uniform(0.85, 1.05), rng.choice([0.005, 0.02, 0.07])
    contours, swells, until = list[Signal](), list[Signal](), rng.uniform(1, 7) * RATE
    while sum(map(len, swells)) < until:
        note_s, octaves = kinds[len(swells) % len(kinds)]
        place, rest = np.linspace(0, 1, round(note_s * rng.uniform(0.85, 1.15) * RATE)), (0, round(rest_s * RATE))
        contours.append(np.pad(np.interp(3 * place, range(4), octaves) + rng.normal(0, 0.03), rest, "edge"))
        swells.append(np.pad(np.abs(np.sin(np.pi * place)) ** 0.6 * rng.uniform(0.6, 1), rest))
        rest_s *= quickening
    swell = np.concatenate(swells)
    hz = pitch_hz * 2 ** np.concatenate(contours) * (1 + rough * _wander(rng, len(swell), 300))
    note = _tone(rng, hz, fade) + rng.choice([0, 0.2, 1]) * _tone(rng, hz / 2, 0.5) * rng.random() ** 2
    note += rng.standard_normal(len(swell)) * rng.choice([0, 0.1, 0.7])
    if rng.random() < 0.4:  # a duet
        swell = swell + np.roll(swell, rng.integers(RATE)) * rng.uniform(0.3, 1)
    peak = np.exp(-0.5 * (np.log2(_hertz(len(swell)) / rng.uniform(400, 1600)) / rng.uniform(0.3, 1.5)) ** 2)
    return far_off(fft.irfft(fft.rfft(note * swell) * (peak + 0.02), len(swell)), rng)


def insect(rng: np.random.Generator, seconds: float) -> Floats:
    """A cicada's whine or rattle, or a fly at the microphone."""
    count = round(seconds * RATE)
    if rng.random() < 0.25:
        hz = rng.uniform(300, 700) * (1 + rng.uniform(0.005, 0.05) * _wander(rng, count, 5))
        return unit(_tone(rng, hz, rng.uniform(0.5, 2)) * 10 ** (0.4 * _wander(rng, count, 2)))
    hz = rng.uniform(900, 2900) * (1 + rng.uniform(0, 0.04) * _wander(rng, count, rng.uniform(0.3, 5)))
    whine = np.sin(2 * np.pi * np.cumsum(hz + 10 ** rng.uniform(0.5, 2.5) * _wander(rng, count, 400)) / RATE)
    for per_s in (10 ** rng.uniform(-0.5, 1.3), rng.uniform(30, 300)):
        whine *= np.maximum(0, np.sin(2 * np.pi * per_s * np.arange(count) / RATE) + rng.uniform(0, 3))
    return far_off(whine, rng)


def aircraft(rng: np.random.Generator, seconds: float) -> Floats:
    """A rumble that swells, with a propeller's drone or a turbine's whine that sinks evenly."""
    count = round(seconds * RATE)
    sinking = 1 - rng.uniform(0, 0.12) * np.linspace(0, 1, count)
    roar = rng.standard_normal(count) + _tone(rng, rng.uniform(40, 110) * sinking, 1.5) * rng.uniform(0, 1)
    roar = fft.irfft(fft.rfft(roar) / (1 + (_hertz(count) / rng.uniform(150, 900)) ** rng.uniform(1, 3)), count)
    whine = np.sin(2 * np.pi * np.cumsum(rng.uniform(500, 2800) * sinking) / RATE) * rng.choice([0, 0.1, 0.3])
    return far_off((unit(roar) + whine) * 10 ** (0.25 * _wander(rng, count, 0.5)), rng)


def far_off(sound: Signal | Floats, rng: np.random.Generator, colour_db: float = 4) -> Floats:
    """Dulled and coloured by the way through the trees, with their echo."""
    length = round(rng.uniform(0.1, 1.2) * RATE)
    echo = rng.standard_normal(length) * np.exp(-np.linspace(0, 6, length))
    echo *= rng.choice([0, 0.3, 1, 2.5]) * rng.uniform(0.5, 1) / np.linalg.norm(echo)
    echo[0] = 1
    size = fft.next_fast_len(len(sound) + length, real=True)
    hz = _hertz(size)
    gains = 10 ** (np.interp(np.log2(hz / 50) * 2, range(13), rng.normal(0, colour_db * rng.random(), 13)) / 20)
    gains /= np.sqrt(1 + (hz / 2 ** rng.uniform(9, 12.5)) ** 2) * np.sqrt(1 + (rng.uniform(50, 200) / hz) ** 4)
    heard = fft.irfft(fft.rfft(sound, size) * fft.rfft(echo, size) * gains, size)
    return unit(heard[: len(sound) + length // 4])


def played_at(sound: Floats, speed: float) -> Floats:
    played: Floats = soxr.resample(sound, speed, 1, "LQ")
    return played


def unit(sound: Signal | Floats) -> Floats:
    """With a mean square of 1."""
    scaled: Floats = (sound / (np.sqrt(np.mean(np.square(sound))) + 1e-12)).astype(np.float32)
    return scaled


def _tone(rng: np.random.Generator, hz: Signal, fade: float) -> Floats:
    """Harmonics that follow a pitch, and weaken with their number to the power of `fade`."""
    numbers = np.arange(1, max(2, int(RATE / 2 / hz.max()) + 1))
    weights = 10 ** rng.normal(0, 0.2, len(numbers)) / numbers**fade * np.exp(2j * np.pi * rng.random(len(numbers)))
    cycle = unit(fft.irfft([0, *weights], _TABLE))
    return cycle[(np.cumsum(hz) * (_TABLE / RATE)).astype(np.int64) % _TABLE]


def _wander(rng: np.random.Generator, count: int, per_s: float) -> Signal:
    """A random curve about 0 that turns about this often."""
    points = rng.standard_normal(round(count / RATE * per_s) + 2)
    return np.interp(np.linspace(0, len(points) - 1, count), np.arange(len(points)), points)


def _hertz(count: int) -> Signal:
    hz: Signal = np.maximum(fft.rfftfreq(count, 1 / RATE), 1)
    return hz
