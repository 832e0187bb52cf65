"""Raw 16-bit audio on a pipe."""

import os
import threading
from collections.abc import Generator

import numpy as np

from panthoot_edge.audio.ring import RingBuffer
from panthoot_edge.audio.source import BLOCK_S, Item, Opened, drain, new_ring


def pump(descriptor: int, ring: RingBuffer, rate: int, channels: int, *, wait: bool) -> threading.Thread:
    """Start a thread that copies little-endian PCM into the ring, a block at a time, and closes it at the end."""
    size = 2 * channels * round(rate * BLOCK_S)

    def copy() -> None:
        data, more = b"", True
        try:
            while more and not ring.finished:
                while more and len(data) < size:
                    data += (new := os.read(descriptor, size - len(data)))
                    more = bool(new)
                whole = np.frombuffer(data, "<i2", len(data) // (2 * channels) * channels)
                ring.write(np.multiply(whole.reshape(-1, channels), 2.0**-15, dtype=np.float32), wait=wait)
                data = b""
        finally:
            ring.close()

    thread = threading.Thread(target=copy, name="pipe", daemon=True)
    thread.start()
    return thread


class PipeSource:
    """Mono PCM from standard input. The writer is made to wait for the scorer, so nothing is lost."""

    def __init__(self, rate: int, descriptor: int = 0) -> None:
        self._rate, self._descriptor = rate, descriptor

    def items(self) -> Generator[Item, None, None]:
        yield Opened("standard input", self._rate, 1)
        ring = new_ring(self._rate, 1)
        pump(self._descriptor, ring, self._rate, 1, wait=True)
        try:
            yield from drain(ring, self._rate)
        finally:
            ring.close()
