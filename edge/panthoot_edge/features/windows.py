"""Half-second windows of a stream, ready for a model."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from panthoot_edge.arrays import Floats
from panthoot_edge.features.cepstra import STEP, Cepstra
from panthoot_edge.features.descriptors import LENGTH, Descriptors
from panthoot_edge.features.frontend import BANDS, CHANNELS, STEP_FRAMES, WINDOW_FRAMES, WINDOW_S, FrontEnd
from panthoot_edge.features.logmel import LogMel

OVERVIEW_GAIN = 1.5
"""Averaging shrinks the overview's values. This brings them back to the size of the other channels'."""


def window_shape(front: FrontEnd) -> tuple[int, ...]:
    if front.kind == "descriptors":
        return (len(front.kept),)
    return CHANNELS + bool(front.overview_s), WINDOW_FRAMES, BANDS


class Strip:
    """Consecutive log-mel frames, from which a network's windows are cut. Before and after them are zeros."""

    def __init__(self, front: FrontEnd, frames: Floats | None = None) -> None:
        """Given `frames`, the strip is complete."""
        self._shape = window_shape(front)
        self._squeeze = round(front.overview_s / WINDOW_S)
        self._frames = np.empty((0, CHANNELS, BANDS), np.float32)
        if self._squeeze:
            self._overview = np.zeros((WINDOW_FRAMES - WINDOW_FRAMES // self._squeeze, BANDS), np.float32)
            self._weights = np.full(self._squeeze, OVERVIEW_GAIN / self._squeeze, np.float32)
        if frames is not None:
            self.close(frames)

    def extend(self, frames: Floats) -> None:
        """By whole steps."""
        self._frames = np.concatenate([self._frames, frames])
        if self._squeeze:
            rows = self._weights @ frames[:, 0].reshape(-1, self._squeeze, BANDS)
            self._overview = np.concatenate([self._overview, rows])

    def close(self, frames: Floats) -> None:
        """Add the last frames, and the zeros that fill a window which starts among them."""
        zeros = np.zeros((WINDOW_FRAMES + -len(frames) % STEP_FRAMES, CHANNELS, BANDS), np.float32)
        self.extend(np.concatenate([frames, zeros]))

    def cut(self, starts: Sequence[int]) -> Floats:
        windows = np.empty((len(starts), *self._shape), np.float32)
        by_channel = self._frames.transpose(1, 0, 2)
        for window, start in zip(windows, starts, strict=True):
            window[:CHANNELS] = by_channel[:, start : start + WINDOW_FRAMES]
            if self._squeeze:
                window[CHANNELS] = self._overview[(row := start // self._squeeze) : row + WINDOW_FRAMES]
        return windows

    def drop(self, frames: int) -> None:
        """Forget whole steps from the start. Later starts count from there."""
        self._frames = self._frames[frames:]
        if self._squeeze:
            self._overview = self._overview[frames // self._squeeze :]


class Windows:
    """A model's inputs for one stream: every 0.25 s, or with `chunks` as the published rule for files wants them."""

    def __init__(self, front: FrontEnd, rate: int, channels: int = 1, *, chunks: bool = False) -> None:
        front.check_source(rate)
        self._frames: LogMel | Cepstra
        self._strip: Strip | Descriptors
        if front.kind == "descriptors":
            self._strip = descriptors = Descriptors(front)
            self._frames, self._size, self._stride = descriptors.cepstra(rate, channels), LENGTH, STEP
        else:
            self._frames, self._strip = LogMel(front, rate, channels), Strip(front)
            self._size, self._stride = WINDOW_FRAMES, WINDOW_FRAMES if chunks else STEP_FRAMES
        self._waiting = self._covered = 0

    def push(self, samples: Floats) -> Floats:
        self._strip.extend(frames := self._frames.push(samples))
        self._waiting += len(frames)
        starts = range(0, self._waiting - self._size + 1, self._stride)
        windows = self._strip.cut(starts)
        if starts:
            self._strip.drop(done := len(starts) * self._stride)
            self._waiting, self._covered = self._waiting - done, self._size - self._stride
        return windows

    def finish(self) -> Floats:
        """The last windows. Frames that no window has covered get one more, filled up with zeros."""
        self._strip.close(frames := self._frames.finish())
        left = self._waiting + len(frames)
        count = 0 if left <= self._covered else max(0, -((self._size - left) // self._stride)) + 1
        return self._strip.cut(range(0, count * self._stride, self._stride))

    def of(self, blocks: Iterable[Floats]) -> Iterator[Floats]:
        """All the windows of a whole stream, in batches."""
        yield from map(self.push, blocks)
        yield self.finish()
