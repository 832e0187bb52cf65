"""Live audio from another process, which is started again whenever it ends or falls silent."""

import os
import subprocess
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator
from contextlib import suppress
from typing import IO

from panthoot_edge.audio.capture import AU_FLOAT32, AU_HEADER
from panthoot_edge.audio.pipe import Feed, pump, read_exactly
from panthoot_edge.audio.ring import RingBuffer
from panthoot_edge.audio.source import IDLE_S, Item, Lost, Opened, drain, new_ring, pause

OPENING_S = 20
RETRY_S = 3
PIPE_BYTES = 2**18
"""A whole block fits, so that it takes one wake-up to pass on."""
KEPT_BYTES = 4096
"""Of the start and of the end of what a child says on standard error, however long it goes on."""


class Child:
    """A process that writes an AU header and float32 samples. Threads read it, so it cannot block the station."""

    def __init__(self, command: list[str], feed: Feed, orders: bytes = b"") -> None:
        """`orders` are all of its standard input. Without them that stays open, and closes when the station dies."""
        self.format: tuple[str, int, int] | None = None
        self.ring: RingBuffer | None = None
        self.first_words = self.last_words = b""
        self.ready = threading.Event()
        # Its own session keeps Ctrl-C for the station, which then ends the child itself.
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0, pipesize=PIPE_BYTES, start_new_session=True
        )
        self._threads = [
            threading.Thread(target=self._read_audio, args=(self.process.stdout, feed), daemon=True),
            threading.Thread(target=self._read_words, args=(self.process.stderr,), daemon=True),
        ]
        for thread in self._threads:
            thread.start()
        if orders and self.process.stdin:
            with suppress(BrokenPipeError), self.process.stdin:
                self.process.stdin.write(orders)

    def end(self) -> str:
        """Gives the last line that it wrote to standard error."""
        self.process.kill()
        if self.ring:
            self.ring.close()
        for thread in self._threads:
            thread.join(0.5)
        if self.process.stdin:
            self.process.stdin.close()
        self.process.poll()
        return self.last_words.decode(errors="replace").strip().rpartition("\n")[2].strip()

    def _read_audio(self, out: IO[bytes], feed: Feed) -> None:
        with out:
            try:
                header = read_exactly(out.fileno(), AU_HEADER.size).ljust(AU_HEADER.size, b"\0")
                _, size, _, encoding, rate, channels = AU_HEADER.unpack(header)
                if encoding != AU_FLOAT32 or not (4 <= rate <= 768_000 and 0 < channels <= 64):
                    return
                self.format = read_exactly(out.fileno(), size - AU_HEADER.size).decode(errors="replace"), rate, channels
                self.ring = new_ring(rate, channels)
            finally:
                self.ready.set()
            pump(out.fileno(), self.ring, rate, channels, feed)

    def _read_words(self, err: IO[bytes]) -> None:
        with err:
            while words := os.read(err.fileno(), 2**16):
                self.first_words = (self.first_words + words)[:KEPT_BYTES]
                self.last_words = (self.last_words + words)[-KEPT_BYTES:]
                time.sleep(0.01)  # a child that never stops complaining must not cost a core


class ChildSource(ABC):
    stall_s: float
    """A child that gives nothing for this long is ended."""

    def items(self) -> Generator[Item, None, None]:
        while True:
            child, heard_s = self._start(), 0.0
            try:
                yield from _until_ready(child)
                if child.format and child.ring:
                    note, rate, channels = child.format
                    yield Opened(self._name(note), rate, channels, live=True)
                    for block in drain(child.ring, rate, self.stall_s):
                        heard_s += len(block.samples) / rate if block else 0
                        yield block
                stalled = not (child.ring.finished if child.ring else child.ready.is_set())
            finally:
                last_line = child.end()
            if (reason := self._why_lost(child, None if stalled else last_line, heard_s)) is None:
                return
            yield Lost(reason)
            yield from pause(RETRY_S)

    @abstractmethod
    def _start(self) -> Child: ...

    @abstractmethod
    def _name(self, note: str) -> str: ...

    @abstractmethod
    def _why_lost(self, child: Child, last_line: str | None, heard_s: float) -> str | None:
        """None if the audio has come to its proper end. `last_line` is None if the child fell silent."""


def _until_ready(child: Child) -> Iterator[None]:
    for _ in range(round(OPENING_S / IDLE_S)):
        if child.ready.wait(IDLE_S):
            return
        yield None
