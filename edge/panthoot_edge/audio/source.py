"""What the daemon listens to. A source tells its story as a series of the items below."""

import logging
import math
import threading
import time
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from datetime import datetime, tzinfo
from pathlib import Path
from typing import Protocol

from panthoot_edge.audio.file import AudioFile
from panthoot_edge.audio.pace import BLOCK_S as BLOCK_S
from panthoot_edge.audio.pace import IDLE_S, Pace, samples_in
from panthoot_edge.audio.ring import Block, RingBuffer
from panthoot_edge.common.dates import DateOrder
from panthoot_edge.common.errors import PanthootError

log = logging.getLogger(__name__)
BUFFER_S = 14
"""Ten seconds beyond the longest sleep."""
OPENING_S = 20
RETRY_S = 3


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


class NeedsRestart(PanthootError):
    """Only a new process can open the input again."""


Item = Opened | Block | Lost | None
"""None: nothing has happened for a moment."""


class Source(Protocol):
    def items(self) -> Generator[Item, None, None]: ...


class FileSource:
    """A file is its own buffer: each block is read when the scorer is ready for it, so none is ever lost."""

    def __init__(
        self,
        path: Path,
        pace: Pace | None = None,
        *,
        realtime: bool = False,
        zone: tzinfo | None = None,
        order: DateOrder | None = None,
        needs_start: bool = False,
    ) -> None:
        """With `needs_start`, the log says why a file has none."""
        self._path, self._realtime, self._zone, self._order = path, realtime, zone, order
        self._pace, self._needs_start = pace or Pace(), needs_start

    def items(self) -> Generator[Item, None, None]:
        with AudioFile(self._path) as audio:
            name, start = self._path.name, audio.origin(self._order).start
            utc, triggered = start.in_utc(self._zone), audio.leaves_out_quiet
            yield Opened(name, audio.rate, audio.channels, utc, is_file=True, leaves_out_quiet=triggered)
            if self._needs_start and (reason := start.why_unknown(self._zone)):
                log.info("%s has no start time: %s", name, reason)
            pace, began = self._pace, time.monotonic()
            for samples in audio.blocks_of(
                lambda: samples_in(pace.least_s if self._realtime else pace.most_s, audio.rate)
            ):
                if self._realtime:
                    pace.sleep(began + audio.read_s - time.monotonic())
                yield Block(samples)


def new_ring(rate: int) -> RingBuffer:
    return RingBuffer(samples_in(BUFFER_S, rate), rate)


def drain(ring: RingBuffer, rate: int, pace: Pace, stall_s: float = math.inf) -> Iterator[Block | None]:
    """A ring's blocks, until its writer closes it or has been silent for `stall_s`."""
    waited_s = 0.0
    while not ring.finished and waited_s < stall_s:
        began = time.monotonic()
        if not ring.has(samples_in(pace.least_s, rate), otherwise=pace.wake):
            pace.sleep(IDLE_S if waited_s else pace.least_s + BLOCK_S)
        block = ring.read(samples_in(pace.most_s, rate))
        waited_s = 0 if block else waited_s + time.monotonic() - began
        yield block


def pause(seconds: float, pace: Pace | None = None) -> Iterator[None]:
    until, pace = time.monotonic() + seconds, pace or Pace()
    while (left_s := until - time.monotonic()) > 0:
        pace.sleep(min(left_s, IDLE_S))
        yield None


def until_ready(ready: threading.Event) -> Iterator[None]:
    """Wait for an input to open, but no longer than `OPENING_S`."""
    for _ in range(round(OPENING_S / IDLE_S)):
        if ready.wait(IDLE_S):
            return
        yield None
