"""What some models have done to their mel bands along time. Each class follows one stream of (frames, bands)."""

import math

import numpy as np
from pydantic import Field

from panthoot_edge.common.arrays import Floats
from panthoot_edge.common.settings import Record
from panthoot_edge.features.filters import OnePole

DELTA_REACH = 4
_OFFSETS = np.arange(-DELTA_REACH, DELTA_REACH + 1)
_SLOPE, _CURVE = np.linalg.pinv(np.vander(_OFFSETS, 3, increasing=True))[1:] * [[1], [2]]


class Pcen(Record):
    """Per-channel energy normalisation, with librosa's defaults."""

    time_s: float = Field(default=0.4, gt=0, le=600)
    gain: float = Field(default=0.98, ge=0, le=1)
    bias: float = Field(default=2, ge=0, le=1e6)
    power: float = Field(default=0.5, gt=0, le=1)
    eps: float = Field(default=1e-6, ge=1e-20)
    scale: float = Field(default=1, gt=0, le=2**64)
    """Energies are multiplied by this first."""


class Normalised:
    """Takes and gives (steps, frames, bands)."""

    def __init__(self, pcen: Pcen, hop_s: float, frames: int, bands: int) -> None:
        length = pcen.time_s / hop_s
        weight = (math.sqrt(1 + 4 * length**2) - 1) / (2 * length**2)
        self._pcen, self._mean = pcen, OnePole(1 - weight, weight, frames, np.ones(bands, np.float32))

    def push(self, steps: Floats) -> Floats:
        pcen = self._pcen
        energies = np.multiply(steps, pcen.scale, dtype=np.float64)
        levelled = energies / (pcen.eps + self._mean.filter(energies)) ** pcen.gain
        compressed: Floats = ((levelled + pcen.bias) ** pcen.power - pcen.bias**pcen.power).astype(np.float32)
        return compressed


class Standardised:
    """Each band less its mean, over its deviation. A stream has no whole, so both are those of the recent past."""

    def __init__(self, bands: int, first: int, step: int, memory: float) -> None:
        """They start from the `first` frames, are renewed every `step`, and rest on about `memory` frames."""
        self._size, self._step, self._memory, self._seen = first, step, memory, 0
        self._waiting, self._moments = np.empty((0, bands)), np.zeros((2, bands))

    def push(self, frames: Floats, *, last: bool = False) -> Floats:
        waiting, parts = np.concatenate([self._waiting, frames]), [self._waiting[:0]]
        while len(waiting) >= (1 if last else self._size):
            block, waiting, self._size = waiting[: self._size], waiting[self._size :], self._step
            self._seen += len(block)
            share = min(1, len(block) / min(self._seen, self._memory))
            self._moments += share * (np.mean([block, block**2], axis=1) - self._moments)
            mean, square = self._moments
            parts.append((block - mean) / np.sqrt(np.maximum(square - mean**2, 1e-12)))
        self._waiting = waiting
        return np.concatenate(parts, dtype=np.float32)


class Deltas:
    """Gives (frames, 3 * bands): the bands, then their slope and their curvature over nine frames, as librosa's are."""

    def __init__(self, bands: int) -> None:
        self._waiting, self._given = np.empty((0, bands), np.float32), 0

    def push(self, frames: Floats, *, last: bool = False) -> Floats:
        waiting = self._waiting = np.concatenate([self._waiting, frames])
        if not len(waiting) or (len(waiting) < len(_OFFSETS) and not last):
            return np.empty((0, 3 * waiting.shape[1]), np.float32)
        due = np.arange(self._given, len(waiting) - DELTA_REACH * (not last))
        # The frames at either end share the nearest fit that is whole.
        middles = np.maximum(DELTA_REACH, np.minimum(due, len(waiting) - 1 - DELTA_REACH))
        around = waiting.take(middles + _OFFSETS[:, None], axis=0, mode="clip")
        changes = [sum(weight * own for weight, own in zip(fit, around, strict=True)) for fit in (_SLOPE, _CURVE)]
        self._waiting, self._given = waiting[-len(_OFFSETS) :], DELTA_REACH + 1
        return np.concatenate([waiting[due], *changes], axis=1, dtype=np.float32)
