"""A fixed amount of audio between the thread that hears it and the thread that scores it."""

import threading
import time
from collections import deque
from dataclasses import dataclass
from functools import partial

import numpy as np

from panthoot_edge.common.arrays import Floats


@dataclass(frozen=True)
class Block:
    samples: Floats
    """Shaped (samples, channels)."""
    lost: int = 0
    """Samples that were dropped just before these."""
    heard_at: float | None = None
    """`time.monotonic()` when the last of them arrived. A file's blocks have none."""


class RingBuffer:
    """For one writer and one reader."""

    def __init__(self, capacity: int, channels: int, rate: int) -> None:
        self._data = np.zeros((capacity, channels), np.float32)
        self._rate = rate
        self._changed = threading.Condition()
        self._written = self._read = self._lost = 0
        self._written_at = 0.0
        self._holes: deque[tuple[int, int]] = deque()  # where the writer itself lost samples, and how many
        self.closed = False

    @property
    def finished(self) -> bool:
        return self.closed and self._read == self._written

    def write(self, samples: Floats, patience_s: float = 0, lost: int = 0) -> None:
        """Copy in samples that follow `lost` others. When full, wait this long for the reader, then drop the oldest."""
        capacity = len(self._data)
        for first in range(0, len(samples), capacity):
            part = samples[first : first + capacity]
            with self._changed:
                self._changed.wait_for(partial(self._has_room, len(part)), min(patience_s, threading.TIMEOUT_MAX))
                if self.closed:
                    return
                if lost and not first:
                    self._holes.append((self._written, lost))
                if (excess := self._written + len(part) - self._read - capacity) > 0:
                    # Half at once, so that a slow scorer hears long stretches and not a stutter.
                    dropped = max(excess, min(capacity // 2, self._written - self._read))
                    self._read, self._lost = self._read + dropped, self._lost + dropped
                at = self._written % capacity
                fitting = min(len(part), capacity - at)
                self._data[at : at + fitting], self._data[: len(part) - fitting] = part[:fitting], part[fitting:]
                self._written, self._written_at = self._written + len(part), time.monotonic()
                self._changed.notify()

    def read(self, most: int, timeout_s: float) -> Block | None:
        """Up to `most` samples, or None if none came in time."""
        with self._changed:
            self._changed.wait_for(lambda: self.closed or self._written > self._read, timeout_s)
            if self._written == self._read:
                return None
            while self._holes and self._holes[0][0] <= self._read:
                self._lost += self._holes.popleft()[1]
            at, end = self._read % len(self._data), self._holes[0][0] if self._holes else self._written
            samples = self._data[at : at + min(most, end - self._read)].copy()
            self._read += len(samples)
            lost, self._lost = self._lost, 0
            self._changed.notify()
            later = self._written - self._read + sum(count for _, count in self._holes)
            return Block(samples, lost, self._written_at - later / self._rate)

    def close(self) -> None:
        """Nothing more will be written. What is there can still be read."""
        with self._changed:
            self.closed = True
            self._changed.notify_all()

    def _has_room(self, count: int) -> bool:
        return self.closed or self._written + count - self._read <= len(self._data)
