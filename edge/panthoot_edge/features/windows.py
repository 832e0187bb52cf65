"""Cutting a stream's frames into a model's windows. Each frame is computed once, however many windows it is in."""

from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from panthoot_edge.common.arrays import Floats


class Frames(Protocol):
    """Turns blocks of (samples, channels) into frames, which must not depend on how the stream was cut."""

    def push(self, samples: Floats) -> Floats: ...

    def finish(self) -> Floats: ...


class Strip(Protocol):
    """Keeps the frames that windows still need."""

    def extend(self, frames: Floats) -> None: ...

    def close(self, frames: Floats) -> None:
        """Add the last frames, and what fills a window that starts among them."""

    def cut(self, starts: Sequence[int]) -> Floats: ...

    def drop(self, frames: int) -> None:
        """Forget frames from the start. Later starts count from there."""


class PlainStrip:
    """A window is `size` frames as they are. After the last come frames of `silence`."""

    def __init__(self, size: int, width: int, silence: float = 0) -> None:
        self._size, self._silence = size, silence
        self._parts = [np.empty((0, width), np.float32)]

    def extend(self, frames: Floats) -> None:
        self._parts.append(frames)

    def close(self, frames: Floats) -> None:
        self._parts += [frames, np.full((self._size, frames.shape[1]), self._silence, np.float32)]

    def cut(self, starts: Sequence[int]) -> Floats:
        if not starts:
            return np.empty((0, self._size, self._parts[0].shape[1]), np.float32)
        self._parts = [frames := np.concatenate(self._parts)]
        return np.stack([frames[start : start + self._size] for start in starts])

    def drop(self, frames: int) -> None:
        self._parts = [self._parts[0][frames:]]


@dataclass(frozen=True)
class Uncut:
    """Stands for an array of windows. Copying them out takes time, so it is done only for those that are asked for."""

    strip: Strip
    starts: range

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, which: slice | list[int]) -> Floats:
        return self.strip.cut(self.starts[which] if isinstance(which, slice) else [self.starts[i] for i in which])


Batch = Floats | Uncut


class Windows:
    """A model's inputs for one stream: `size` frames, every `stride`."""

    def __init__(
        self, frames: Frames, strip: Strip, size: int, stride: int, *, least: int = 1, cuts_later: bool = False
    ) -> None:
        """At the end, `least` frames that no window has covered are worth one more.

        `cuts_later` is for a strip whose shallow copy keeps its frames, and which cuts a window alike in any company.
        """
        self._frames, self._strip, self._size, self._stride, self._least = frames, strip, size, stride, least
        self._waiting = self._covered = 0
        self._cuts_later = cuts_later

    def push(self, samples: Floats) -> Floats:
        return self.offer(samples)[:]

    def offer(self, samples: Floats) -> Batch:
        """As `push`, for a caller that may need only some of the windows."""
        self._strip.extend(frames := self._frames.push(samples))
        self._waiting += len(frames)
        starts = range(0, self._waiting - self._size + 1, self._stride)
        windows = Uncut(copy(self._strip), starts) if self._cuts_later else self._strip.cut(starts)
        if starts:
            self._strip.drop(done := len(starts) * self._stride)
            self._waiting, self._covered = self._waiting - done, self._size - self._stride + self._least - 1
        return windows

    def finish(self) -> Floats:
        """The last windows, filled up."""
        self._strip.close(frames := self._frames.finish())
        left = self._waiting + len(frames)
        count = 0 if left <= self._covered else max(0, -((self._size + self._least - 1 - left) // self._stride)) + 1
        return self._strip.cut(range(0, count * self._stride, self._stride))

    def of(self, blocks: Iterable[Floats]) -> Iterator[Floats]:
        """All the windows of a whole stream, in batches."""
        yield from map(self.push, blocks)
        yield self.finish()
