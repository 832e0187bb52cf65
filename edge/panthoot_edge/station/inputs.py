"""Which source `--input` means."""

import os
from contextlib import suppress
from pathlib import Path

from panthoot_edge.audio.address import is_address
from panthoot_edge.audio.finding import is_audio
from panthoot_edge.audio.pipe import PipeSource
from panthoot_edge.audio.source import FileSource, Source
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.station.machine import system_file
from panthoot_edge.station.settings import StationSettings

SOUND_SERVERS = (None, "default", "sysdefault", "pulse", "pipewire")


def choose_source(settings: StationSettings, highest_hz: float) -> Source:
    name = settings.input
    if name == "-":
        if settings.rate is None:
            raise PanthootError("raw audio does not tell its sample rate; give it with --rate, such as --rate 48000")
        return PipeSource(settings.rate)
    if name and is_address(name) and not os.path.isfile(name):  # noqa: PTH113
        from panthoot_edge.audio.stream import NetworkStream

        return NetworkStream(name)
    if name and ((path := Path(name)).is_file() or is_audio(path) or name.startswith(("/", "./", "../"))):
        return FileSource(
            path,
            realtime=settings.realtime,
            zone=settings.zone,
            order=settings.date_order,
            needs_start=not settings.start_time,
        )
    from panthoot_edge.audio.microphone import Microphone

    # A name that is not there is a typing mistake, unless it has worked before or nobody is at the keyboard.
    known = name in SOUND_SERVERS or name == system_file(settings.state_dir / "microphone")
    wait = settings.wait_for_input or known or "NOTIFY_SOCKET" in os.environ
    return Microphone(name, lowest_rate=2 * highest_hz, rate=settings.rate, channel=settings.channel, wait=wait)


def note_working(settings: StationSettings) -> None:
    """Remember that the microphone's name is a right one."""
    path, name = settings.state_dir / "microphone", settings.input
    if name and not is_address(name) and name != system_file(path):
        with suppress(OSError):
            path.write_text(name)
