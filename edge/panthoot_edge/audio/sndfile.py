"""WAV, FLAC, Ogg, MP3 and AIFF through libsndfile, which is shown the whole truth where a header does not tell it."""

import os
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np
import soundfile

from panthoot_edge.audio import wav
from panthoot_edge.audio.compressed import flac_without_length, states_its_length, streams_in
from panthoot_edge.audio.decoder import Damaged, Unreadable
from panthoot_edge.audio.pieces import JoinedPieces, Piece
from panthoot_edge.common.arrays import Floats, as_floats

_UNKNOWN = 2**62


class _Stream(soundfile.SoundFile):  # type: ignore[misc]
    def seekable(self) -> bool:
        # Otherwise soundfile seeks after every read, which is slow in FLAC, and trusts the header's frame count.
        return False


def for_libsndfile(path: Path) -> str | bytes:
    """Only text reaches Windows' wide call, and only bytes can hold every name elsewhere."""
    return str(path) if sys.platform == "win32" else os.fsencode(path)


class SndfileDecoder:
    def __init__(self, path: Path) -> None:
        self._path, self._position = path, 0
        self._later: list[Piece] = []
        self.leaves_out_quiet = False
        try:
            with ExitStack() as stack:
                self._open = stack
                # Told its name, libsndfile takes any .mp3 for one, and makes noise of what is not.
                source = stack.enter_context(path.open("rb")) if path.suffix.lower() == ".mp3" else for_libsndfile(path)
                self._sound = sound = stack.enter_context(_Stream(source))
                self.rate: int = sound.samplerate
                self.channels: int = sound.channels
                self.comment: str = sound.comment
                self.artist: str = sound.artist
                self._format, self._frames = sound.format, sound.frames
                layout = wav.read_layout(path) if self._format in ("WAV", "WAVEX") else None
                self.guano = layout.guano if layout else ""
                self._streams = streams_in(path, self._format) if self._format in ("MP3", "OGG") else []
                if self._format == "MP3" or len(self._streams) > 1:
                    self._open_stream(self._streams)
                elif layout and (pieces := self._true_pieces(layout)):
                    samples = stack.enter_context(JoinedPieces(path, pieces))
                    raw = _Stream(samples, "r", self.rate, self.channels, sound.subtype, "LITTLE", "RAW")
                    self._sound, self._frames = stack.enter_context(raw), raw.frames
                self._open = stack.pop_all()
        except soundfile.LibsndfileError as error:
            raise Unreadable(error.error_string.rstrip(".")) from None

    def close(self) -> None:
        self._open.close()

    def stated_length(self) -> int | None:
        if self._format == "MP3" or len(self._streams) > 1 or not 0 <= self._frames < _UNKNOWN:
            return None
        if self._format in ("FLAC", "OGG"):  # these only claim a length, so look at where it should end
            with ExitStack() as stack, suppress(soundfile.LibsndfileError):
                if self._frames and len(self._opened_at(self._frames - 1, stack).read(2)) == 1:
                    return int(self._frames)
            return None
        return int(self._frames)

    def read(self, count: int) -> Floats:
        whole = self._sound.subtype == "PCM_16"  # NumPy turns these into floats far faster than libsndfile does
        block = np.empty((count, self.channels), np.int16 if whole else np.float32)
        try:
            while not (done := self._sound.buffer_read_into(block, "int16" if whole else "float32")) and self._go_on():
                pass
        except soundfile.LibsndfileError as error:
            raise Damaged(error.error_string) from None
        self._position += done
        return as_floats(block[:done])

    def seek(self, position: int) -> int:
        try:
            if len(self._streams) <= 1:
                beyond = self._format == "FLAC" and position >= self._sound.frames
                self._sound = self._opened_at(position, self._open) if beyond else self._sound
                self._position = position if beyond else self._sound.seek(position)
                return self._position
            if position < self._position:
                self._open_stream(self._streams)
                self._position = 0
        except soundfile.LibsndfileError as error:
            raise Damaged(error.error_string) from None
        while self._position < position and len(self.read(min(position - self._position, 2**18))):
            pass
        return self._position

    def _go_on(self) -> bool:
        """Whether there is more where libsndfile has stopped: another stream, or FLAC past its stated length."""
        if self._later:
            self._open_stream(self._later)
            return True
        if self._format == "FLAC" and self._position == self._sound.frames:
            with suppress(soundfile.LibsndfileError):
                self._sound = self._opened_at(self._position, self._open)
                return bool(self._sound.frames > self._position)
        return False

    def _opened_at(self, position: int, stack: ExitStack) -> _Stream:
        pieces = flac_without_length(self._path) if self._format == "FLAC" else self._streams
        sound: _Stream = stack.enter_context(_Stream(stack.enter_context(JoinedPieces(self._path, pieces))))
        sound.seek(position)
        return sound

    def _open_stream(self, streams: list[Piece]) -> None:
        """The first of these. An MP3 without a header is guessed from its first frame, so often far too short."""
        self._open.close()
        is_guessed = self._format == "MP3" and not states_its_length(self._path, streams[0])
        view = self._open.enter_context(JoinedPieces(self._path, streams[:1], overstate=64 if is_guessed else 1))
        self._sound, self._later = self._open.enter_context(_Stream(view)), streams[1:]
        if (self._sound.samplerate, self._sound.channels) != (self.rate, self.channels):
            raise Damaged("its sample rate or channels change there")

    def _true_pieces(self, layout: wav.WavLayout) -> list[Piece] | None:
        """The samples of a WAV file whose header does not tell the truth about them."""
        if not self._sound.subtype.startswith(("PCM", "FLOAT", "DOUBLE")):
            return None
        triggered = self._path.name.upper().endswith("T.WAV") or any(
            word in self.comment for word in ("threshold", "trigger")
        )
        if triggered and self._sound.subtype == "PCM_16":
            pieces = wav.with_silences(self._path, layout.samples)
            if len(pieces) > 1:
                self.leaves_out_quiet = True
                return pieces
        return [layout.samples] if layout.header_is_short else None
