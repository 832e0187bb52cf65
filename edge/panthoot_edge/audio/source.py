"""What the daemon listens to. A source tells its story as a series of the items below."""

import logging
import time
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from datetime import datetime, tzinfo
from pathlib import Path
from typing import Protocol

from panthoot_edge.audio.file import AudioFile
from panthoot_edge.audio.ring import Block, RingBuffer
from panthoot_edge.common.dates import DateOrder

log = logging.getLogger(__name__)
BLOCK_S = 0.25
BUFFER_S = 10
IDLE_S = 0.5
"""A source never keeps its reader waiting for longer than this."""


@dataclass(frozen=True)
class Opened:
    """Blocks of this shape follow."""

    name: str
    rate: int
    channels: int
    start: datetime | None = None
    """When the audio began, if it says so itself."""
    live: bool = False
    """Whether it comes at the pace of the clock and cannot wait."""
    is_file: bool = False
    leaves_out_quiet: bool = False
    """Whether it is a triggered recording, whose silences were listened to."""


@dataclass(frozen=True)
class Lost:
    """The input has gone, or is not there yet. The source goes on trying."""

    reason: str


Item = Opened | Block | Lost | None
"""None: nothing has happened for a moment."""


class Source(Protocol):
    def items(self) -> Generator[Item, None, None]: ...


class FileSource:
    """A file is its own buffer: each block is read when the scorer is ready for it, so none is ever lost."""

    def __init__(
        self,
        path: Path,
        *,
        realtime: bool = False,
        zone: tzinfo | None = None,
        order: DateOrder | None = None,
        needs_start: bool = False,
    ) -> None:
        """With `needs_start`, the log says why a file has none."""
        self._path, self._realtime, self._zone, self._order = path, realtime, zone, order
        self._needs_start = needs_start

    def items(self) -> Generator[Item, None, None]:
        with AudioFile(self._path) as audio:
            name, start = self._path.name, audio.origin(self._order).start
            utc, triggered = start.in_utc(self._zone), audio.leaves_out_quiet
            yield Opened(name, audio.rate, audio.channels, utc, is_file=True, leaves_out_quiet=triggered)
            if self._needs_start and (reason := start.why_unknown(self._zone)):
                log.info("%s has no start time: %s", name, reason)
            due = time.monotonic()
            size = round(BLOCK_S * audio.rate)
            read = audio.blocks(16 * size / audio.rate)
            for samples in (bulk[first : first + size] for bulk in read for first in range(0, len(bulk), size)):
                if self._realtime:
                    due += len(samples) / audio.rate
                    time.sleep(max(0, due - time.monotonic()))
                yield Block(samples)


def new_ring(rate: int, channels: int) -> RingBuffer:
    return RingBuffer(round(rate * BLOCK_S) * round(BUFFER_S / BLOCK_S), channels, rate)


def drain(ring: RingBuffer, rate: int, stall_s: float = float("inf")) -> Iterator[Block | None]:
    """A ring's blocks, until its writer closes it or has been silent for `stall_s`."""
    waited_s = 0.0
    while not ring.finished and waited_s < stall_s:
        block = ring.read(round(rate * BLOCK_S), IDLE_S)
        waited_s = 0 if block else waited_s + IDLE_S
        yield block


def pause(seconds: float) -> Iterator[None]:
    until = time.monotonic() + seconds
    while (left_s := until - time.monotonic()) > 0:
        time.sleep(min(left_s, IDLE_S))
        yield None
