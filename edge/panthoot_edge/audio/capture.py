"""One opening of a microphone. Every call to its driver is made on a thread of its own, since a driver may hang.

The sound waits in the driver's buffer, which fills without waking anybody, until the station asks for it or the
buffer is two thirds full.
"""

import queue
import threading
import time
from contextlib import ExitStack, suppress
from typing import Any

import numpy as np

from panthoot_edge.audio.devices import PERIOD_S, Request, as_problem, open_input, try_elsewhere
from panthoot_edge.audio.losses import Losses
from panthoot_edge.audio.pace import BLOCK_S, IDLE_S, samples_in
from panthoot_edge.audio.ring import RingBuffer
from panthoot_edge.audio.source import Opened, new_ring

_DRIVER = threading.Lock()
"""An opening starts PortAudio anew, so the one before must have ended."""


class Capture:
    def __init__(self, request: Request, *, in_doubt: bool) -> None:
        """One that is `in_doubt` is first tried in another process."""
        self.opened: tuple[Opened, RingBuffer] | None = None
        self.problem: str | None = None
        self.ready = threading.Event()
        """Set once it has opened, or failed to."""
        self.heard_at = time.monotonic()
        """When the driver last had any sound."""
        self._asked, self._collected = queue.SimpleQueue[bool](), queue.SimpleQueue[None]()
        self._thread = threading.Thread(target=self._run, args=(request, in_doubt), name="microphone", daemon=True)
        self._thread.start()

    def collect(self) -> None:
        """Have all that the driver holds put into the ring."""
        while not self._collected.empty():  # answers that came too late
            self._collected.get()
        self._asked.put(True)
        with suppress(queue.Empty):
            self._collected.get(timeout=IDLE_S)

    def end(self) -> bool:
        """Says whether the driver has let go. It may be called again."""
        self._asked.put(False)
        self._thread.join(IDLE_S / 2)
        return not self._thread.is_alive()

    def _run(self, request: Request, in_doubt: bool) -> None:
        try:
            if in_doubt:
                try_elsewhere(request)
            with _DRIVER, ExitStack() as stack:
                device, stream = open_input(request)
                stack.callback(stream.close)
                stream.start()
                opened = Opened(device.name, round(stream.samplerate), stream.channels, live=True)
                self.opened, self.heard_at = (opened, ring := new_ring(opened.rate)), time.monotonic()
                self.ready.set()
                self._record(stream, opened, ring)
        except Exception as error:
            self.problem = self.problem or as_problem(error)
        finally:
            self.ready.set()

    def _record(self, stream: Any, opened: Opened, ring: RingBuffer) -> None:
        """It reads only what is there: PortAudio's own wait wakes at every period, and aborts if a device vanishes."""
        block = samples_in(BLOCK_S, opened.rate)
        losses = Losses[np.ndarray](opened.rate, block, PERIOD_S)
        holds_s = max(float(stream.latency), BLOCK_S / 2)
        try:
            while (asked := self._wait(holds_s * 2 / 3)) is not False:
                # After too long away there may be a hole, whose place is found only to the nearest read.
                most = block if time.monotonic() - self.heard_at > holds_s else 2**31
                unread = stream.read_available
                while size := min(unread, most):
                    data, overflowed = stream.read(size)
                    unread, self.heard_at = stream.read_available, time.monotonic()
                    samples = np.frombuffer(data, np.int16).reshape(size, opened.channels)
                    for lost, part in losses.add(samples, self.heard_at, unread=unread, overflowed=overflowed):
                        ring.write(part, lost=lost)
                    unread *= unread >= block
                if asked:
                    self._collected.put(None)
        except Exception as error:  # noted here, since closing may hang
            self.problem = as_problem(error)
        finally:
            ring.close()
            self._collected.put(None)

    def _wait(self, seconds: float) -> bool | None:
        """Whether the station wants sound or an end. None if it has said nothing."""
        try:
            return self._asked.get(timeout=seconds)
        except queue.Empty:
            return None
