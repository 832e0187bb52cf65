"""The system clock, and whether to believe it. A Raspberry Pi boots in the past."""

import ctypes
import os
import sys
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path

ASK_EVERY_S = 10
_TIME_ERROR = 5
_TIMESYNCD = Path("/run/systemd/timesync/synchronized")


@dataclass(frozen=True)
class Stamp:
    utc: float
    synced: bool
    offset: float | None = None
    """For an unsynced stamp, the clock's reading less the monotonic clock's: what a later correction starts from."""

    def after(self, seconds: float) -> "Stamp":
        return Stamp(self.utc + seconds, self.synced, self.offset)


@cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None)


def system_is_synced() -> bool:
    if sys.platform != "linux":  # laptops have a battery-backed clock
        return True
    return os.access(_TIMESYNCD, os.F_OK) or _libc().adjtimex(ctypes.create_string_buffer(512)) not in (-1, _TIME_ERROR)


class Clock:
    def __init__(self, *, trusted: bool = False) -> None:
        self._synced, self._ask_at = trusted, 0.0

    def trust(self) -> None:
        self._synced = True

    @property
    def synced(self) -> bool:
        """Once set, the clock stays good for weeks, although the kernel doubts it after some hours offline."""
        if not self._synced and (now := time.monotonic()) >= self._ask_at:
            self._synced, self._ask_at = system_is_synced(), now + ASK_EVERY_S
        return self._synced

    @property
    def offset(self) -> float:
        return time.time() - time.monotonic()

    def at(self, monotonic: float) -> Stamp:
        synced, offset = self.synced, self.offset
        return Stamp(monotonic + offset, synced, None if synced else offset)

    def now(self) -> Stamp:
        return self.at(time.monotonic())
