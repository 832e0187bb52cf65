"""The SVM's input: ten functionals of 38 cepstral tracks, their deltas and their delta-deltas.

A feature's number is `(order * 38 + coefficient) * 10 + functional`. Only what the kept ones need is computed.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Literal, Self

import numpy as np
from pydantic import model_validator

from panthoot_edge.common.arrays import Floats
from panthoot_edge.features.band import HALF_SECONDS, WINDOW_S, BandFrontEnd
from panthoot_edge.features.cepstra import COEFFICIENTS, MFCCS, STEP, Cepstra
from panthoot_edge.features.frontend import Timing
from panthoot_edge.features.windows import Windows

LENGTH = 2 * STEP
ORDERS = ("", "delta_", "delta2_")
_TIME = np.linspace(0, 1, LENGTH)
_INTERCEPT, _SLOPE = np.linalg.pinv(np.vander(_TIME, 2, increasing=True)).astype(np.float32)
_SQUARE = np.linalg.pinv(np.vander(_TIME, 3))[0].astype(np.float32)

# Each takes (windows, tracks, time).
FUNCTIONALS: dict[str, Callable[[Floats], np.ndarray]] = {
    "mean": lambda x: x.mean(axis=2),
    "std": lambda x: x.std(axis=2),
    "square_term": lambda x: (x * _SQUARE).sum(axis=2),
    "slope": lambda x: (x * _SLOPE).sum(axis=2),
    "intercept": lambda x: (x * _INTERCEPT).sum(axis=2),
    "max": lambda x: x.max(axis=2),
    "max_position": lambda x: _TIME[x.argmax(axis=2)],
    "min": lambda x: x.min(axis=2),
    "min_position": lambda x: _TIME[x.argmin(axis=2)],
    "zero_crossings": lambda x: ((x[..., 1:] > 0) != (x[..., :-1] > 0)).mean(axis=2),
}
NAMES = tuple(
    f"{order}{f'mfcc{coefficient}' if coefficient < MFCCS else f'plp{coefficient - MFCCS}'}_{functional}"
    for order in ORDERS
    for coefficient in range(COEFFICIENTS)
    for functional in FUNCTIONALS
)


def _delta() -> Floats:
    """`track @ this` is the slope over two frames on either side, with the window's ends repeated."""
    matrix, frames = np.zeros((LENGTH, LENGTH), np.float32), np.arange(LENGTH)
    for reach in (-2, -1, 1, 2):
        np.add.at(matrix, (np.clip(frames + reach, 0, LENGTH - 1), frames), reach / 10)
    return matrix


_DERIVATIVES = np.stack([np.linalg.matrix_power(_delta(), order) for order in range(len(ORDERS))])


class DescriptorFrontEnd(BandFrontEnd):
    kind: Literal["descriptors"] = "descriptors"

    @model_validator(mode="after")
    def _keeps_some(self) -> Self:
        if not self.kept or self.sample_rate % 100:
            raise ValueError("descriptors need a list of those that are kept, and a rate that is whole in 10 ms")
        return self

    @classmethod
    def keeping(cls, front: BandFrontEnd, descriptors: Iterable[int]) -> Self:
        return cls.like(front, overview_s=0, kept=tuple(descriptors))

    @property
    def timing(self) -> Timing:
        return HALF_SECONDS._replace(span_s=WINDOW_S + 0.015)

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.kept),)

    @property
    def chunk_steps(self) -> int:
        return 1

    def windows(self, rate: int, channels: int = 1, *, chunks: bool = False) -> Windows:
        descriptors = Descriptors(self)
        return Windows(descriptors.cepstra(rate, channels), descriptors, LENGTH, STEP)


class Descriptors:
    """Consecutive frames of cepstra, from whose windows the features that the front end keeps are taken."""

    def __init__(self, front: BandFrontEnd) -> None:
        track, functional = np.divmod(np.array(front.kept), len(FUNCTIONALS))
        tracks, track_index = np.unique(track, return_inverse=True)
        order, coefficient = np.divmod(tracks, COEFFICIENTS)
        self.coefficients, coefficient_index = np.unique(coefficient, return_inverse=True)
        self._by_order = [(_DERIVATIVES[o], coefficient_index[order == o]) for o in np.unique(order)]
        self._by_functional = [
            (function, np.flatnonzero(functional == index), track_index[functional == index])
            for index, function in enumerate(FUNCTIONALS.values())
            if index in functional
        ]
        self._front = front
        self._frames = np.empty((0, len(self.coefficients)), np.float32)

    def cepstra(self, rate: int, channels: int) -> Cepstra:
        return Cepstra(self._front, rate, channels, self.coefficients)

    def extend(self, frames: Floats) -> None:
        self._frames = np.concatenate([self._frames, frames])

    def close(self, frames: Floats) -> None:
        """Zeros would be a leap that no sound makes, so a last window is filled up by mirroring."""
        self.extend(frames)
        if len(self._frames):
            self._frames = np.pad(self._frames, ((0, LENGTH), (0, 0)), "symmetric")

    def drop(self, frames: int) -> None:
        self._frames = self._frames[frames:]

    def cut(self, starts: Sequence[int]) -> Floats:
        """Shaped (windows, features)."""
        features = np.empty((len(starts), len(self._front.kept)), np.float32)
        if starts:
            series = np.stack([self._frames[start : start + LENGTH].T for start in starts])
            tracks = np.concatenate([series.take(rows, axis=1) @ matrix for matrix, rows in self._by_order], axis=1)
            for function, columns, rows in self._by_functional:
                features[:, columns] = function(tracks.take(rows, axis=1))
        return features
