"""Telling systemd that the station is ready, and still making progress."""

import os
import socket
import sys
import time
from contextlib import suppress


def notify(state: str) -> None:
    if sys.platform == "win32":
        return
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
            channel.setblocking(False)
            channel.sendto(state.encode(), "\0" + address[1:] if address.startswith("@") else address)


class Watchdog:
    """Fed from the loop that scores the audio, and never by the broker: a restart does not mend a network."""

    def __init__(self) -> None:
        self._every_s = int(os.environ.get("WATCHDOG_USEC") or 0) / 4e6
        self._due_at = 0.0

    def feed(self) -> None:
        if self._every_s and (now := time.monotonic()) >= self._due_at:
            self._due_at = now + self._every_s
            notify("WATCHDOG=1")
