"""Which source `--input` means."""

from pathlib import Path

from panthoot_edge.audio.file import is_audio
from panthoot_edge.audio.microphone import Microphone
from panthoot_edge.audio.pipe import PipeSource
from panthoot_edge.audio.source import FileSource, Source
from panthoot_edge.errors import PanthootError
from panthoot_edge.station.settings import StationSettings


def choose_source(settings: StationSettings, highest_hz: float) -> Source:
    name = settings.input
    if name == "-":
        if settings.rate is None:
            raise PanthootError("raw audio does not tell its sample rate; give it with --rate, such as --rate 48000")
        return PipeSource(settings.rate)
    if name and ((path := Path(name)).is_file() or is_audio(path) or name.startswith(("/", "./", "../"))):
        return FileSource(path, realtime=settings.realtime, zone=settings.zone)
    return Microphone(name, lowest_rate=2 * highest_hz, rate=settings.rate, wait=settings.wait_for_input)
