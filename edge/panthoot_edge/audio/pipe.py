"""Raw audio on a pipe."""

import math
import os
import threading
from collections.abc import Generator
from dataclasses import dataclass

import numpy as np

from panthoot_edge.audio.capture import LOST
from panthoot_edge.audio.ring import RingBuffer
from panthoot_edge.audio.source import BLOCK_S, Item, Opened, drain, new_ring
from panthoot_edge.common.arrays import as_floats


def read_exactly(descriptor: int, size: int) -> bytes:
    """Fewer bytes only at the end."""
    parts = []
    while size > 0 and (more := os.read(descriptor, size)):
        parts.append(more)
        size -= len(more)
    return b"".join(parts)


@dataclass(frozen=True)
class Feed:
    """How a pipe's samples come."""

    sample_type: str
    patience_s: float
    """How long their writer may be kept waiting for the scorer before audio is dropped."""
    tells_losses: bool = False
    """Whether each block begins with `LOST`."""


def pump(descriptor: int, ring: RingBuffer, rate: int, channels: int, feed: Feed) -> None:
    """Copy samples into the ring, a block at a time, until either ends. Then close the ring."""
    frame, head = np.dtype(feed.sample_type).itemsize * channels, LOST.size * feed.tells_losses
    try:
        while not ring.closed and len(data := read_exactly(descriptor, head + frame * round(rate * BLOCK_S))) > head:
            samples = np.frombuffer(data, feed.sample_type, (len(data) - head) // frame * channels, head)
            lost = LOST.unpack_from(data)[0] if head else 0
            ring.write(as_floats(samples.reshape(-1, channels)), feed.patience_s, lost)
    finally:
        ring.close()


class PipeSource:
    """16-bit mono from standard input. The writer is made to wait for the scorer, so nothing is lost."""

    def __init__(self, rate: int) -> None:
        self._rate = rate

    def items(self) -> Generator[Item, None, None]:
        yield Opened("standard input", self._rate, 1)
        ring = new_ring(self._rate, 1)
        threading.Thread(target=pump, args=(0, ring, self._rate, 1, Feed("<i2", math.inf)), daemon=True).start()
        try:
            yield from drain(ring, self._rate)
        finally:
            ring.close()
