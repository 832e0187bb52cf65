"""Raw audio on a pipe."""

import math
import os
import threading
from collections.abc import Generator

import numpy as np

from panthoot_edge.audio.pace import BLOCK_S, Pace, samples_in
from panthoot_edge.audio.ring import RingBuffer
from panthoot_edge.audio.source import Item, Opened, drain, new_ring


def read_exactly(descriptor: int, size: int) -> bytes:
    """Fewer bytes only at the end."""
    parts = []
    while size > 0 and (more := os.read(descriptor, size)):
        parts.append(more)
        size -= len(more)
    return b"".join(parts)


def pump(descriptor: int, ring: RingBuffer, rate: int, channels: int, sample_type: str, patience_s: float) -> None:
    """Copy samples into the ring, a block at a time, until either ends. Then close the ring.

    Their writer is kept waiting for the scorer for up to `patience_s`, before audio is dropped.
    """
    frame = np.dtype(sample_type).itemsize * channels
    try:
        while not ring.closed and (data := read_exactly(descriptor, frame * samples_in(BLOCK_S, rate))):
            ring.write(
                np.frombuffer(data, sample_type, len(data) // frame * channels).reshape(-1, channels), patience_s
            )
    finally:
        ring.close()


class PipeSource:
    """16-bit mono from standard input. The writer is made to wait for the scorer, so nothing is lost."""

    def __init__(self, rate: int, pace: Pace) -> None:
        self._rate, self._pace = rate, pace

    def items(self) -> Generator[Item, None, None]:
        yield Opened("standard input", self._rate, 1)
        ring = new_ring(self._rate)
        threading.Thread(target=pump, args=(0, ring, self._rate, 1, "<i2", math.inf), daemon=True).start()
        try:
            yield from drain(ring, self._rate, self._pace)
        finally:
            ring.close()
