"""Which source `--input` means, and whether it is giving sound."""

import logging
import math
import os
import time
from collections.abc import Generator
from contextlib import suppress
from pathlib import Path

from panthoot_edge.audio.address import is_address
from panthoot_edge.audio.finding import is_audio
from panthoot_edge.audio.pace import Pace
from panthoot_edge.audio.pipe import PipeSource
from panthoot_edge.audio.source import FileSource, Item, Lost, Opened, Source
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.common.logs import Throttle
from panthoot_edge.station.machine import system_file
from panthoot_edge.station.settings import StationSettings

log = logging.getLogger(__name__)
STALLED_S = 12
RESTING_S = 4
SOUND_SERVERS = (None, "default", "sysdefault", "pulse", "pipewire")


def choose_source(settings: StationSettings, lowest_rate: float, pace: Pace | None = None) -> Source:
    name, pace = settings.input, pace or Pace()
    if name == "-":
        if settings.rate is None:
            raise PanthootError("raw audio does not tell its sample rate; give it with --rate, such as --rate 48000")
        return PipeSource(settings.rate, pace)
    if name and is_address(name) and not os.path.isfile(name):  # noqa: PTH113
        from panthoot_edge.audio.stream import NetworkStream

        return NetworkStream(name, pace)
    if name and ((path := Path(name)).is_file() or is_audio(path) or name.startswith(("/", "./", "../"))):
        return FileSource(
            path,
            pace,
            realtime=settings.realtime,
            zone=settings.zone,
            order=settings.date_order,
            needs_start=not settings.start_time,
        )
    from panthoot_edge.audio.microphone import Microphone

    # A name that is not there is a typing mistake, unless it has worked before or nobody is at the keyboard.
    known = name in SOUND_SERVERS or name == system_file(settings.state_dir / "microphone")
    wait = settings.wait_for_input or known or "NOTIFY_SOCKET" in os.environ
    return Microphone(name, pace, lowest_rate=lowest_rate, rate=settings.rate, channel=settings.channel, wait=wait)


class Input:
    """A source's items, with nothing in their place while the source is closed for a rest."""

    def __init__(self, source: Source, settings: StationSettings, pace: Pace) -> None:
        self._source, self._settings, self._pace, self._items = source, settings, pace, source.items()
        self.why_missing: str | None = None
        self.is_resting = False
        self._idle_since, self._throttle = math.inf, Throttle(log)

    def __next__(self) -> Item:
        asked_at, item = time.monotonic(), next(self._items)
        self._idle_since = min(self._idle_since, asked_at) if item is None else math.inf
        return item

    @property
    def is_stalled(self) -> bool:
        """Of open inputs only a pipe can be: the others are opened again when they fall silent."""
        return time.monotonic() - self._idle_since >= STALLED_S

    def note(self, item: Item) -> None:
        """Once an item has been taken up."""
        if isinstance(item, Opened):
            self.why_missing = None
            self._throttle.info(f"The station is listening to {item.name} at {item.rate} Hz.")
            if item.live:
                _note_working(self._settings)
        elif isinstance(item, Lost):
            self.why_missing = item.reason
            self._throttle.warning(f"The station is waiting for its input: {item.reason}.")

    def close(self) -> None:
        self._items.close()

    def close_while_resting(self) -> None:
        self._items.close()
        self._items, self.why_missing = self._rest(), None

    def _rest(self) -> Generator[Item, None, None]:
        while self.is_resting:
            self._pace.sleep(RESTING_S)
            yield None
        yield from self._source.items()


def _note_working(settings: StationSettings) -> None:
    """Remember that the microphone's name is a right one."""
    path, name = settings.state_dir / "microphone", settings.input
    if name and not is_address(name) and name != system_file(path):
        with suppress(OSError):
            path.write_text(name, "utf-8")
