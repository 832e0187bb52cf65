"""Stretches of forest in which calls and other sounds begin and end, and what is true of each window of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from panthoot_edge.common.arrays import Floats
from panthoot_edge.features.band import FRAMES_PER_S, WINDOW_FRAMES, BandFrontEnd
from panthoot_edge.features.logmel import LogMel, LogMelStrip
from panthoot_trainer.guard.sounds import RATE, unit

SCENE_S, PER_SCENE = 8, 12
COUNT = SCENE_S * RATE
CLEAR_DB, ABSENT_DB = -9, -30
"""Against its own mean level, a call is in a window from the first, and not in it under the second."""
P_THROUGHOUT = 0.3
"""The share of sounds that began before their scene: a chainsaw must be heard without its start, too."""
P_CHANGE, P_SECOND_CALL = 0.3, 0.2


@dataclass
class Scenes:
    """Every sound is at `RATE`, with a mean square of 1."""

    front: BandFrontEnd
    backgrounds: Sequence[Floats]
    decoys: Sequence[Floats]
    calls: Mapping[str, Sequence[Floats]]
    shares: Mapping[str, float]
    """Of the scenes, for each label. The rest hold no call."""
    with_chainsaw: float = 0
    """The share of the calls that get a chainsaw too, beyond those that do by chance."""

    def pool(self, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Windows in random order, and a target for background and each label: 1, 0, or NaN where it is doubtful."""
        windows, targets = zip(*(self._scene(rng) for _ in range(0, count, PER_SCENE)), strict=True)
        order = rng.permutation(len(windows) * PER_SCENE)[:count]
        return np.concatenate(windows)[order], np.concatenate(targets)[order]

    def _scene(self, rng: np.random.Generator) -> tuple[Floats, Floats]:
        samples = self._background(rng)
        labels, shares = list(self.shares), list(self.shares.values())
        chosen = {int(rng.choice(len(labels) + 1, p=[1 - sum(shares), *shares]))} - {0}
        for _ in range(rng.integers(3) if chosen else rng.integers(1, 4)) if self.decoys else ():
            samples += _placed(_pick(self.decoys, rng), rng) * _gain(rng.uniform(-12, 8 if chosen else 22))
        if chosen and rng.random() < P_SECOND_CALL:
            chosen.add(1 + int(rng.integers(len(labels))))
        if chosen and self.with_chainsaw and rng.random() < self.with_chainsaw:
            chosen.add(1 + labels.index("chainsaw"))

        starts = rng.integers(0, SCENE_S * FRAMES_PER_S - WINDOW_FRAMES - 8, PER_SCENE)
        targets = np.zeros((PER_SCENE, 1 + len(labels)), np.float32)
        samples, level_db = unit(samples), rng.triangular(-11, -4, 24)
        for column in sorted(chosen):
            call = _placed(_pick(self.calls[labels[column - 1]], rng), rng)
            samples += call * _gain(level_db + rng.uniform(-3, 3))
            targets[:, column] = self._heard(call, starts)
        targets[:, 0] = 1 - targets[:, 1:].max(axis=1)

        features = LogMel(self.front, RATE)
        frames = np.concatenate([features.push(samples[:, None] * np.float32(0.02)), features.finish()])
        return LogMelStrip(self.front, frames).cut(starts.tolist()), targets

    def _background(self, rng: np.random.Generator) -> Floats:
        first, second = (_looped(_pick(self.backgrounds, rng), rng) for _ in range(2))
        if rng.random() < P_CHANGE:  # as when rain sets in, or a cicada stops
            ramp = np.clip((np.arange(COUNT, dtype=np.float32) / RATE - rng.uniform(0, 7)) / rng.uniform(0.1, 2), 0, 1)
            return unit(first * (1 - ramp) + second * ramp * _gain(rng.uniform(-12, 12)))
        return unit(first + second * _gain(rng.uniform(-25, 0)))

    def _heard(self, call: Floats, starts: np.ndarray) -> Floats:
        """A pause of up to a second is doubtful, so that a network may hold on through it."""
        powers = np.square(call).reshape(-1, self.front.hop).mean(axis=1)
        own = np.array([powers[start : start + WINDOW_FRAMES].mean() for start in starts])
        lately = np.array([powers[max(0, start - FRAMES_PER_S) : start + WINDOW_FRAMES].mean() for start in starts])
        doubtful = np.where(lately > _gain(ABSENT_DB) ** 2, np.nan, 0)
        return np.where(own > _gain(CLEAR_DB) ** 2, 1, doubtful).astype(np.float32)


def _pick(sounds: Sequence[Floats], rng: np.random.Generator) -> Floats:
    return sounds[int(rng.integers(len(sounds)))]


def _looped(sound: Floats, rng: np.random.Generator) -> Floats:
    """A scene's length of it, from anywhere."""
    first = rng.integers(max(1, len(sound) - COUNT))
    return np.resize(sound[first:], COUNT)


def _placed(sound: Floats, rng: np.random.Generator) -> Floats:
    if len(sound) > COUNT / 2 and rng.random() < P_THROUGHOUT:
        return _looped(sound, rng)
    at, placed = int(rng.integers(-min(len(sound) // 3, RATE), COUNT // 2)), np.zeros(COUNT, np.float32)
    part = sound[max(0, -at) : COUNT - at]
    placed[max(0, at) :][: len(part)] = part
    return placed


def _gain(level_db: float) -> np.float32:
    return np.float32(10 ** (level_db / 20))
