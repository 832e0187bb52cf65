"""A microphone. It cannot wait, so what the scorer has no time for is dropped and counted."""

import json
import sys

from panthoot_edge.audio.child import Child, ChildSource
from panthoot_edge.audio.pipe import Feed
from panthoot_edge.audio.source import BLOCK_S
from panthoot_edge.common.errors import PanthootError


class Microphone(ChildSource):
    stall_s = 4

    def __init__(
        self,
        name: str | None,
        *,
        lowest_rate: float,
        rate: int | None = None,
        channel: int | None = None,
        wait: bool = False,
    ) -> None:
        """With `wait`, being absent at the start is no error."""
        self._request = {"name": name, "lowest_rate": lowest_rate, "rate": rate, "channel": channel, "block_s": BLOCK_S}
        self._patient = wait

    def _start(self) -> Child:
        return Child(
            [sys.executable, "-P", "-m", "panthoot_edge.audio.capture", json.dumps(self._request)],
            Feed("=f4", patience_s=0, tells_losses=True),
        )

    def _name(self, note: str) -> str:
        if self._request["name"] is not None:  # it may have been a number, which will change
            self._request["name"] = note
        self._patient = True
        return note

    def _why_lost(self, child: Child, last_line: str | None, heard_s: float) -> str:
        reason = last_line or "the microphone has stopped giving sound"
        if not self._patient or "needs PortAudio" in reason:
            raise PanthootError(reason)
        return reason
