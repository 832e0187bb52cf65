"""Live audio from another process."""

import os
import struct
import subprocess
import sys
import threading
import time
from contextlib import suppress
from typing import IO, Any

from panthoot_edge.audio.pace import BLOCK_S
from panthoot_edge.audio.pipe import pump, read_exactly
from panthoot_edge.audio.ring import RingBuffer
from panthoot_edge.audio.source import new_ring

AU_HEADER = struct.Struct(">4sIIIII")
AU_FLOAT32 = 6
PIPE_BYTES = 2**18
"""A whole block fits, so that it takes one wake-up to pass on."""
APART: dict[str, Any] = {"start_new_session": True}
"""For a child that Ctrl-C must not reach, since the station ends it itself."""
if sys.platform == "win32":
    APART = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
KEPT_BYTES = 4096
"""Of the start and of the end of what a child says on standard error, however long it goes on."""


class Child:
    """A process that writes an AU header and float32 samples. Threads read it, so it cannot block the station."""

    def __init__(self, command: list[str], orders: bytes = b"") -> None:
        """`orders` are all of its standard input. Without them that stays open, and closes when the station dies."""
        self.format: tuple[int, int] | None = None
        """The sample rate, and the number of channels."""
        self.ring: RingBuffer | None = None
        self.first_words = self.last_words = b""
        self.ready = threading.Event()
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0, pipesize=PIPE_BYTES, **APART
        )
        self._threads = [
            threading.Thread(target=self._read_audio, args=(self.process.stdout,), daemon=True),
            threading.Thread(target=self._read_words, args=(self.process.stderr,), daemon=True),
        ]
        for thread in self._threads:
            thread.start()
        if orders and self.process.stdin:
            with suppress(OSError), self.process.stdin:
                self.process.stdin.write(orders)

    def end(self) -> None:
        self.process.kill()
        if self.ring:
            self.ring.close()
        for thread in self._threads:
            thread.join(0.5)
        if self.process.stdin:
            self.process.stdin.close()
        self.process.poll()

    def _read_audio(self, out: IO[bytes]) -> None:
        with out:
            try:
                header = read_exactly(out.fileno(), AU_HEADER.size).ljust(AU_HEADER.size, b"\0")
                _, size, _, encoding, rate, channels = AU_HEADER.unpack(header)
                if encoding != AU_FLOAT32 or not (4 <= rate <= 768_000 and 0 < channels <= 64):
                    return
                read_exactly(out.fileno(), size - AU_HEADER.size)
                self.format, self.ring = (rate, channels), new_ring(rate)
            finally:
                self.ready.set()
            # Waiting a block's length absorbs a burst, and never holds a live stream back.
            pump(out.fileno(), self.ring, rate, channels, ">f4", BLOCK_S)

    def _read_words(self, err: IO[bytes]) -> None:
        with err:
            while words := os.read(err.fileno(), 2**16):
                self.first_words = (self.first_words + words)[:KEPT_BYTES]
                self.last_words = (self.last_words + words)[-KEPT_BYTES:]
                time.sleep(0.01)  # a child that never stops complaining must not cost a core
