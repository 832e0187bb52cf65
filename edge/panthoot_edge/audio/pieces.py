"""Parts of a file, shown to libsndfile as a file of their own."""

import io
from bisect import bisect_right
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple


class Piece(NamedTuple):
    """A run of bytes: at `offset` in the file, or silence where that is None."""

    offset: int | None
    size: int


class JoinedPieces(io.RawIOBase):
    def __init__(self, path: Path, pieces: list[Piece], *, overstate: int = 1) -> None:
        """With `overstate` it claims to be so many times longer, for a decoder that guesses where to stop."""
        self._file = path.open("rb")
        self._pieces = pieces
        self._starts = [0, *accumulate(piece.size for piece in pieces)]
        self._position, self._claimed = 0, self._starts[-1] * overstate

    def readinto(self, buffer: Any) -> int:
        view, done = memoryview(buffer), 0
        if self._position > self._starts[-1]:  # a decoder looks for a tag at the end that was claimed
            view[:] = bytes(len(view))
            return len(view)
        while done < len(view) and self._position < self._starts[-1]:
            index = bisect_right(self._starts, self._position) - 1
            offset, inside = self._pieces[index].offset, self._position - self._starts[index]
            size = min(len(view) - done, self._pieces[index].size - inside)
            if offset is None:
                view[done : done + size] = bytes(size)
            else:
                self._file.seek(offset + inside)
                self._file.readinto(view[done : done + size])
            done += size
            self._position += size
        return done

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._claimed)[whence]
        return self._position

    def close(self) -> None:
        self._file.close()
        super().close()
