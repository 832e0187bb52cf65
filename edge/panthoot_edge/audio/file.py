"""The one reader of sound files."""

import os
from collections.abc import Iterator
from contextlib import ExitStack
from datetime import datetime, tzinfo
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import soundfile

from panthoot_edge.arrays import Floats, as_floats
from panthoot_edge.audio import metadata, wav
from panthoot_edge.audio.compressed import states_its_length, streams_in
from panthoot_edge.audio.pieces import JoinedPieces, Piece
from panthoot_edge.errors import PanthootError

PROPRIETARY = {".wac": "WAC", ".w4v": "W4V"}
_UNKNOWN = 2**62
BULK_S = 4.0
"""A block long enough to spread the cost of each call, and short enough to stay in the processor's cache."""


class _Stream(soundfile.SoundFile):  # type: ignore[misc]
    def seekable(self) -> bool:
        # Otherwise soundfile seeks after every read, which is slow in FLAC, and trusts the header's frame count.
        return False


class AudioFile:
    """An open sound file. Samples come as float32 of shape (samples, channels)."""

    def __init__(self, path: Path) -> None:
        self.path = path
        if not path.is_file():
            raise PanthootError(f"{path}: {'not a file' if path.exists() else 'no such file'}")
        self._later: list[Piece] = []
        try:
            with ExitStack() as stack:
                self._open = stack
                self._sound = sound = self._open.enter_context(_Stream(os.fsencode(path)))
                self.rate: int = sound.samplerate
                self.channels: int = sound.channels
                self.comment: str = sound.comment
                self._layout = wav.read_layout(path) if sound.format in ("WAV", "WAVEX") else None
                self._streams = streams_in(path, sound.format) if sound.format in ("MP3", "OGG") else []
                self._is_mp3 = sound.format == "MP3"
                if self._is_mp3 or len(self._streams) > 1:
                    self._open_stream(self._streams)
                elif pieces := self._true_pieces():
                    samples = self._open.enter_context(JoinedPieces(path, pieces))
                    raw = _Stream(samples, "r", self.rate, self.channels, sound.subtype, "LITTLE", "RAW")
                    self._sound = self._open.enter_context(raw)
                self._open = stack.pop_all()
        except soundfile.LibsndfileError as error:
            raise PanthootError(f"{path}: {self._why_unreadable(error)}") from None
        self._position = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._open.close()

    @cached_property
    def duration_s(self) -> float:
        """Where a header cannot be believed, this reads the whole file."""
        if self._is_mp3 or len(self._streams) > 1 or self._sound.frames >= _UNKNOWN:
            with AudioFile(self.path) as again:
                return sum(map(len, again.blocks())) / self.rate
        return float(self._sound.frames / self.rate)

    @property
    def read_s(self) -> float:
        """How far reading has come."""
        return self._position / self.rate

    @property
    def recorder(self) -> str | None:
        return metadata.recorder_of(comment=self.comment, name=self.path.stem)

    def start_time(self, zone: tzinfo | None = None) -> datetime | None:
        guano = self._layout.guano if self._layout else ""
        return metadata.start_time(guano=guano, comment=self.comment, name=self.path.stem, zone=zone)

    def blocks(self, block_s: float = BULK_S, *, start_s: float = 0, end_s: float | None = None) -> Iterator[Floats]:
        """The samples from `start_s`, until `end_s` or until they run out."""
        first, last = round(start_s * self.rate), _UNKNOWN if end_s is None else round(end_s * self.rate)
        size = max(1, round(block_s * self.rate))
        try:
            self._seek(first)
            while self._position < last and len(block := self._read(min(size, last - self._position))):
                yield block
        except soundfile.LibsndfileError as error:
            raise PanthootError(
                f"{self.path}: damaged or cut short after {self.read_s:.1f} s ({error.error_string})"
            ) from None
        if self._position <= first:
            raise PanthootError(f"{self.path}: holds no audio" + (f" after {start_s:g} s" if start_s else ""))

    def read(self, start_s: float = 0, end_s: float | None = None) -> Floats:
        return np.concatenate(list(self.blocks(start_s=start_s, end_s=end_s)))

    def _read(self, count: int) -> Floats:
        whole = self._sound.subtype == "PCM_16"  # NumPy turns these into floats far faster than libsndfile does
        block = np.empty((count, self.channels), np.int16 if whole else np.float32)
        while not (done := self._sound.buffer_read_into(block, "int16" if whole else "float32")) and self._later:
            self._open_stream(self._later)
        self._position += done
        return as_floats(block[:done])

    def _seek(self, position: int) -> None:
        if position == self._position:
            return
        if len(self._streams) <= 1:
            self._position = self._sound.seek(position)
            return
        if position < self._position:
            self._open_stream(self._streams)
            self._position = 0
        while self._position < position and len(self._read(min(position - self._position, 2**18))):
            pass

    def _open_stream(self, streams: list[Piece]) -> None:
        """The first of these. An MP3 without a header is guessed from its first frame, so often far too short."""
        self._open.close()
        is_guessed = self._is_mp3 and not states_its_length(self.path, streams[0])
        view = self._open.enter_context(JoinedPieces(self.path, streams[:1], overstate=64 if is_guessed else 1))
        self._sound, self._later = self._open.enter_context(_Stream(view)), streams[1:]
        if (self._sound.samplerate, self._sound.channels) != (self.rate, self.channels):
            raise PanthootError(f"{self.path}: its sample rate or channels change after {self.read_s:.1f} s")

    def _true_pieces(self) -> list[Piece] | None:
        """The samples of a WAV file whose header does not tell the truth about them."""
        if self._layout is None or not self._sound.subtype.startswith(("PCM", "FLOAT", "DOUBLE")):
            return None
        triggered = self.path.name.upper().endswith("T.WAV") or any(
            word in self.comment for word in ("threshold", "trigger")
        )
        if triggered and self._sound.subtype == "PCM_16":
            pieces = wav.with_silences(self.path, self._layout.samples)
            if len(pieces) > 1:
                return pieces
        return [self._layout.samples] if self._layout.header_is_short else None

    def _why_unreadable(self, error: soundfile.LibsndfileError) -> str:
        if name := PROPRIETARY.get(self.path.suffix.lower()):
            return f"{name} is a proprietary Wildlife Acoustics format; convert it to WAV with Kaleidoscope"
        if not self.path.stat().st_size:
            return "the file is empty"
        return f"cannot be read as sound ({error.error_string.rstrip('.')}); WAV, FLAC, Ogg, MP3 and AIFF can"
