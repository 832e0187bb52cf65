"""The one reader of sound files."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime, tzinfo
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from panthoot_edge.audio.decoder import Damaged, Decoder, Unreadable
from panthoot_edge.audio.metadata import Origin, origin_of
from panthoot_edge.audio.sndfile import SndfileDecoder
from panthoot_edge.common.arrays import Floats
from panthoot_edge.common.dates import DateOrder
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.common.files import fingerprint

PROPRIETARY = {
    ".wac": "WAC is a proprietary Wildlife Acoustics format; convert it to WAV with Kaleidoscope",
    ".w4v": "W4V is a proprietary Wildlife Acoustics format; convert it to WAV with Kaleidoscope",
    ".sud": "SUD is a proprietary SoundTrap format; convert it to WAV with SoundTrap Host",
}
BULK_S = 4.0
"""A block long enough to spread the cost of each call, and short enough to stay in the processor's cache."""


class Length(NamedTuple):
    seconds: float
    """Of the audio that can be read, whatever a header says."""
    damage: str | None = None
    """What ends it early."""


class AudioFile:
    """An open sound file. Samples come as float32 of shape (samples, channels)."""

    def __init__(self, path: Path) -> None:
        self.path, self._decoder = path, _decoder_for(path)
        self.rate, self.channels = self._decoder.rate, self._decoder.channels
        self.comment, self.leaves_out_quiet = self._decoder.comment, self._decoder.leaves_out_quiet
        self._position = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._decoder.close()

    @cached_property
    def length(self) -> Length:
        """Where a header cannot be believed, this reads the whole file."""
        stated = self._decoder.stated_length()
        return _counted(self.path, fingerprint(self.path)) if stated is None else Length(stated / self.rate)

    @property
    def duration_s(self) -> float:
        return self.length.seconds

    @property
    def read_s(self) -> float:
        """How far reading has come."""
        return self._position / self.rate

    def origin(self, order: DateOrder | None = None) -> Origin:
        told = self._decoder
        return origin_of(self.path, guano=told.guano, comment=told.comment, artist=told.artist, order=order)

    def start_time(self, zone: tzinfo | None = None) -> datetime | None:
        return self.origin().start.in_utc(zone)

    def blocks(self, block_s: float = BULK_S, *, start_s: float = 0, end_s: float | None = None) -> Iterator[Floats]:
        """The samples from `start_s`, until `end_s` or until they run out."""
        size = max(1, round(block_s * self.rate))
        return self.blocks_of(lambda: size, start_s=start_s, end_s=end_s)

    def blocks_of(self, size: Callable[[], int], *, start_s: float = 0, end_s: float | None = None) -> Iterator[Floats]:
        """As `blocks`, each of as many samples as `size` then says."""
        first, last = round(start_s * self.rate), 2**62 if end_s is None else round(end_s * self.rate)
        try:
            if first != self._position:
                self._position = self._decoder.seek(first)
            while self._position < last and len(block := self._decoder.read(min(size(), last - self._position))):
                self._position += len(block)
                yield block
        except Damaged as error:
            raise PanthootError(f"{self.path}: damaged or cut short after {self.read_s:.1f} s ({error})") from None
        if self._position <= first:
            raise PanthootError(f"{self.path}: holds no audio" + (f" after {start_s:g} s" if start_s else ""))

    def read(self, start_s: float = 0, end_s: float | None = None) -> Floats:
        return np.concatenate(list(self.blocks(start_s=start_s, end_s=end_s)))


def _decoder_for(path: Path) -> Decoder:
    if not path.is_file():
        raise PanthootError(f"{path}: {'not a file' if path.exists() else 'no such file'}")
    with suppress(Unreadable):
        return SndfileDecoder(path)
    if why := PROPRIETARY.get(path.suffix.lower()):
        raise PanthootError(f"{path}: {why}")
    if not path.stat().st_size:
        raise PanthootError(f"{path}: the file is empty")
    from panthoot_edge.audio.ffmpeg import FfmpegDecoder

    try:
        return FfmpegDecoder(path)
    except Unreadable as error:
        raise PanthootError(f"{path}: cannot be read as sound: {error}") from None


@lru_cache(maxsize=2**14)
def _counted(path: Path, _fingerprint: bytes) -> Length:
    with AudioFile(path) as audio:
        try:
            for _ in audio.blocks():
                pass
        except PanthootError as error:
            return Length(audio.read_s, str(error))
        return Length(audio.read_s)
