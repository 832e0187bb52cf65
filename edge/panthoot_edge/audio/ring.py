"""A fixed amount of audio between the thread that hears it and the thread that scores it."""

import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from panthoot_edge.common.arrays import Floats, as_sound


@dataclass(frozen=True)
class Block:
    samples: Floats
    """Shaped (samples, channels)."""
    lost: int = 0
    """Samples that were dropped just before these."""
    heard_at: float | None = None
    """`time.monotonic()` when the last of them arrived. A file's blocks have none."""
    as_given: np.ndarray | None = None
    """The same samples in the input's own type, which may take half the room to keep."""


class RingBuffer:
    """For one writer and one reader. It keeps the writer's own arrays, and so takes only the room of what waits."""

    def __init__(self, capacity: int, rate: int) -> None:
        self._capacity, self._rate = capacity, rate
        self._parts = deque[tuple[int, np.ndarray]]()  # each after so many lost samples
        self._changed = threading.Condition(threading.Lock())
        self._written_at = 0.0
        self._wanted: tuple[int, Callable[[], None]] | None = None
        self.waiting = 0
        self.position = 0
        """The samples that have been written, and those that were lost before them."""
        self.closed = False

    @property
    def finished(self) -> bool:
        return self.closed and not self.waiting

    def write(self, samples: np.ndarray, patience_s: float = 0, lost: int = 0) -> None:
        """Take samples that follow `lost` others. When full, wait this long for the reader, then drop the oldest."""
        for first in range(0, len(samples), self._capacity):
            part, before = samples[first : first + self._capacity], 0 if first else lost
            with self._changed:
                if patience_s:
                    self._changed.wait_for(partial(self._has_room, len(part)), min(patience_s, threading.TIMEOUT_MAX))
                if self.closed:
                    return
                self._parts.append((before, part))
                earlier, self.waiting = self.waiting, self.waiting + len(part)
                if (excess := self.waiting - self._capacity) > 0:
                    # Half at once, so that a slow scorer hears long stretches and not a stutter.
                    self._drop(max(excess, min(self._capacity // 2, earlier)))
                self.position, self._written_at = self.position + before + len(part), time.monotonic()
                self._tell_reader()

    def has(self, least: int, otherwise: Callable[[], None]) -> bool:
        """Whether so many samples wait, or no more will come. If not, `otherwise` is called once that is so."""
        with self._changed:
            ready = self.closed or self.waiting >= least
            self._wanted = None if ready else (least, otherwise)
            return ready

    def read(self, most: int) -> Block | None:
        """Up to `most` consecutive samples, or None if none wait."""
        with self._changed:
            if not self.waiting:
                return None
            lost, taken = self._parts[0][0], [self._take(most)]
            while (most := most - len(taken[-1])) and self._parts and not self._parts[0][0]:
                taken.append(self._take(most))
            self._changed.notify()
            heard_at = self._written_at - sum(before + len(part) for before, part in self._parts) / self._rate
        samples = taken[0] if len(taken) == 1 else np.concatenate(taken)
        return Block(as_sound(samples), lost, heard_at, samples)

    def close(self) -> None:
        """Nothing more will be written. What is there can still be read."""
        with self._changed:
            self.closed = True
            self._changed.notify_all()
            self._tell_reader()

    def _take(self, most: int) -> np.ndarray:
        part = self._parts.popleft()[1]
        if len(part) > most:
            self._parts.appendleft((0, part[most:]))
        self.waiting -= min(most, len(part))
        return part[:most]

    def _drop(self, count: int) -> None:
        lost = count
        while count:
            lost += self._parts[0][0]
            count -= len(self._take(count))
        before, part = self._parts.popleft()
        self._parts.appendleft((before + lost, part))

    def _tell_reader(self) -> None:
        if self._wanted and (self.closed or self.waiting >= self._wanted[0]):
            self._wanted[1]()
            self._wanted = None

    def _has_room(self, count: int) -> bool:
        return self.closed or self.waiting + count <= self._capacity
