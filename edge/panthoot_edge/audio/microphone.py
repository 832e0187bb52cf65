"""A microphone. It cannot wait, so what the scorer has no time for is dropped and counted."""

import time
from collections.abc import Generator, Iterator
from itertools import count

from panthoot_edge.audio.capture import Capture
from panthoot_edge.audio.devices import PERIOD_S, Request
from panthoot_edge.audio.pace import IDLE_S, Pace, samples_in
from panthoot_edge.audio.ring import Block, RingBuffer
from panthoot_edge.audio.source import RETRY_S, Item, Lost, NeedsRestart, pause, until_ready
from panthoot_edge.common.errors import PanthootError

HUNG_S = 60
MOST_OPENINGS = 500
"""Each leaks about 13 kB in ALSA."""
LOOK_AGAIN_S = 0.025
CREEP = 5e-4
"""Seconds a second: more than any sound card's clock runs fast."""


class Arrivals:
    """Learns when a driver has a given sample, so that one wake-up is enough to fetch it, and none comes late."""

    def __init__(self, rate: int, now: float) -> None:
        self._rate, self._origin, self._position = rate, now, 0

    def time_of(self, position: int) -> float:
        return self._origin + position / self._rate

    def note(self, wanted: int, position: int, now: float) -> None:
        """The driver was asked for the samples up to `wanted`, and had those up to `position`."""
        if position < wanted:
            self._origin = now + LOOK_AGAIN_S - wanted / self._rate
        elif position - wanted > PERIOD_S * self._rate:
            self._origin = now - position / self._rate
        else:
            self._origin -= CREEP * (position - self._position) / self._rate
        self._position = position


class Microphone:
    """It is opened again whenever it fails, or gives nothing for `stall_s`."""

    stall_s = 4

    def __init__(
        self,
        name: str | None,
        pace: Pace | None = None,
        *,
        lowest_rate: float,
        rate: int | None = None,
        channel: int | None = None,
        wait: bool = False,
    ) -> None:
        """With `wait`, being absent at the start is no error."""
        self._request, self._pace, self._patient = Request(name, lowest_rate, rate, channel), pace or Pace(), wait
        self._openings = 0
        self._capture: Capture | None = None

    def items(self) -> Generator[Item, None, None]:
        for attempt in count():
            yield from self._until_let_go()
            self._capture = capture = Capture(self._request, in_doubt=attempt > 0)
            try:
                yield from until_ready(capture.ready)
                if capture.opened:
                    opened, ring = capture.opened
                    # A number will change when it is plugged in again.
                    self._request = self._request._replace(name=self._request.name and opened.name)
                    self._patient, self._openings = True, self._openings + 1
                    yield opened
                    yield from self._blocks(capture, ring, opened.rate)
            finally:
                capture.end()
            reason = capture.problem or "the microphone has stopped giving sound"
            if not self._patient or "needs PortAudio" in reason:
                raise PanthootError(reason)
            yield Lost(reason)
            yield from pause(RETRY_S, self._pace)

    def _until_let_go(self) -> Iterator[None]:
        """PortAudio cannot start anew while a thread is inside it, and nothing but a new process ends such a thread."""
        if self._openings >= MOST_OPENINGS:
            raise NeedsRestart(f"the microphone has been opened {MOST_OPENINGS} times")
        began = time.monotonic()
        while self._capture and not self._capture.end():
            if time.monotonic() - began > HUNG_S:
                raise NeedsRestart(f"the sound driver has not answered for {HUNG_S} s")
            yield None

    def _blocks(self, capture: Capture, ring: RingBuffer, rate: int) -> Iterator[Block | None]:
        pace, arrivals = self._pace, Arrivals(rate, capture.heard_at)
        while not ring.finished:
            least = samples_in(pace.least_s, rate)
            if ring.waiting < least and not ring.closed:
                self._fetch(capture, ring, arrivals, ring.position + least - ring.waiting)
            # Whole blocks, unless no more is coming.
            whole = ring.waiting - ring.waiting % samples_in(0, rate)
            yield ring.read(min(whole or ring.waiting, samples_in(pace.most_s, rate)))
            if not ring.waiting and time.monotonic() - capture.heard_at > self.stall_s:
                capture.collect()  # it may be the station that was away
                if time.monotonic() - capture.heard_at > self.stall_s:
                    return

    def _fetch(self, capture: Capture, ring: RingBuffer, arrivals: Arrivals, wanted: int) -> None:
        """Sleep until the samples up to `wanted` are there. If they are long overdue, do without."""
        overdue_at = max(arrivals.time_of(wanted), time.monotonic()) + IDLE_S
        while ring.position < wanted and not ring.closed and (now := time.monotonic()) < overdue_at:
            self._pace.sleep(arrivals.time_of(wanted) - now)
            capture.collect()
            if self._pace.is_over:
                return
            arrivals.note(wanted, ring.position, time.monotonic())
