"""The one reader of sound files."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from datetime import datetime, tzinfo
from pathlib import Path
from typing import Self

import numpy as np
import soundfile

from panthoot_edge.arrays import Floats, as_floats
from panthoot_edge.audio import metadata, wav
from panthoot_edge.errors import PanthootError

PROPRIETARY = {".wac": "WAC", ".w4v": "W4V"}
SUFFIXES = {".wav", ".flac", ".ogg", ".oga", ".opus", ".mp3", ".aif", ".aiff", ".w64", ".rf64", ".caf", ".m4a"}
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
        try:
            with ExitStack() as stack:
                self._sound = stack.enter_context(_Stream(os.fsencode(path)))
                self.comment: str = self._sound.comment
                self._layout = wav.read_layout(path)
                if pieces := self._true_pieces():
                    sound, samples = self._sound, stack.enter_context(wav.JoinedPieces(path, pieces))
                    self._sound = stack.enter_context(
                        _Stream(samples, "r", sound.samplerate, sound.channels, sound.subtype, "LITTLE", "RAW")
                    )
                self._open = stack.pop_all()
        except soundfile.LibsndfileError as error:
            raise PanthootError(f"{path}: {self._why_unreadable(error)}") from None
        self.rate: int = self._sound.samplerate
        self.channels: int = self._sound.channels
        self.duration_s: float = self._sound.frames / self.rate
        self.read_s = 0.0
        """How far reading has come. At the end this is the true length, whatever the header says."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._open.close()

    @property
    def recorder(self) -> str | None:
        return metadata.recorder_of(comment=self.comment, name=self.path.stem)

    def start_time(self, zone: tzinfo | None = None) -> datetime | None:
        guano = self._layout.guano if self._layout else ""
        return metadata.start_time(guano=guano, comment=self.comment, name=self.path.stem, zone=zone)

    def blocks(self, block_s: float = BULK_S, *, start_s: float = 0, end_s: float | None = None) -> Iterator[Floats]:
        """The samples from `start_s`, until `end_s` or until they run out."""
        first = position = round(start_s * self.rate)
        last = 2**62 if end_s is None else round(end_s * self.rate)
        size = max(1, round(block_s * self.rate))
        try:
            if first != self._sound.tell():
                self._sound.seek(first)
            while position < last and len(block := self._read(min(size, last - position))):
                position += len(block)
                self.read_s = position / self.rate
                yield block
        except soundfile.LibsndfileError as error:
            raise PanthootError(
                f"{self.path}: damaged or cut short after {position / self.rate:.1f} s ({error.error_string})"
            ) from None
        if position == first:
            raise PanthootError(f"{self.path}: holds no audio" + (f" after {start_s:g} s" if start_s else ""))

    def read(self, start_s: float = 0, end_s: float | None = None) -> Floats:
        return np.concatenate(list(self.blocks(start_s=start_s, end_s=end_s)))

    def _read(self, count: int) -> Floats:
        whole = self._sound.subtype == "PCM_16"  # NumPy turns these into floats far faster than libsndfile does
        block = np.empty((count, self.channels), np.int16 if whole else np.float32)
        block = block[: self._sound.buffer_read_into(block, "int16" if whole else "float32")]
        return as_floats(block)

    def _true_pieces(self) -> list[wav.Piece] | None:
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


def is_hidden(name: str) -> bool:
    """Whether this is something that a desktop leaves on a card, such as `._call.wav` or `.DS_Store`."""
    return name.startswith(".") or name in ("__MACOSX", "$RECYCLE.BIN", "System Volume Information")


def is_audio(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES or path.suffix.lower() in PROPRIETARY


def files_under(folder: Path) -> list[Path]:
    """Every visible file below a folder, in a fixed order. Links are followed, each folder once."""
    found, seen = [], set()

    def fail(error: OSError) -> None:
        raise error

    for parent, folders, names in os.walk(folder, onerror=fail, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not is_hidden(name))
        found += [Path(parent, name) for name in sorted(names) if not is_hidden(name)]
    return found


def find_audio(paths: Iterable[Path]) -> list[Path]:
    """The given files, and the sound files below the given folders, each once."""
    found = []
    for path in paths:
        files = [file for file in files_under(path) if is_audio(file)] if path.is_dir() else [path]
        if not files:
            raise PanthootError(f"{path}: no sound files in this folder")
        found += files
    return list(dict.fromkeys(found))
