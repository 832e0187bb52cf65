"""How a station tells its source when it next needs sound, so that both can sleep until then."""

import queue
from contextlib import suppress

BLOCK_S = 0.25
"""The shortest that a station sleeps. Longer blocks are multiples of it."""
IDLE_S = 1.0
"""A source that has nothing to give says so about this often."""


class Pace:
    """The reader sets the seconds of audio before it asks for each block. One thread sleeps, and any may wake it."""

    def __init__(self) -> None:
        self.least_s = BLOCK_S
        """Audio that is still coming in is handed on when there is this much."""
        self.most_s = BLOCK_S
        """Of audio that is there already, a block takes up to this much."""
        self.is_over = False
        self._wakes = queue.SimpleQueue[None]()

    def sleep(self, seconds: float) -> None:
        if seconds > 0 and not self.is_over:
            with suppress(queue.Empty):
                self._wakes.get(timeout=seconds)

    def wake(self) -> None:
        """End this sleep, or the next."""
        if self._wakes.empty():
            self._wakes.put(None)

    def end(self) -> None:
        """Have the source hand on what it has, and sleep no more. A signal handler may call this."""
        self.is_over = True
        self.wake()


def samples_in(seconds: float, rate: int) -> int:
    """In whole blocks, so that they begin where they would if the station never slept."""
    return max(1, round(seconds / BLOCK_S)) * max(1, round(BLOCK_S * rate))
