"""The vectors of the whole archive, in one file that only grows. The database says how much of it counts.

It is read a little at a time, so memory does not grow with the archive.
"""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from panthoot_edge.audio.metadata import Origin
from panthoot_edge.common.errors import PanthootError
from panthoot_trainer.search.embedding import row_type
from panthoot_trainer.search.folder import ProjectFolder
from panthoot_trainer.search.recordings import Recordings

PART_VALUES = 2**18
"""As floats, so many stay in the processor's cache."""


@dataclass(frozen=True)
class Indexed:
    id: str
    duration_s: float
    origin: Origin
    rows: bytes


class Index:
    def __init__(self, folder: ProjectFolder) -> None:
        self._folder, self._path, self._type = folder, folder.index_file, row_type(folder.embedding_size)
        self.length = self._committed()

    @property
    def is_whole(self) -> bool:
        return (self._path.stat().st_size if self._path.exists() else 0) >= self.length * self._type.itemsize

    def forget_lost_rows(self) -> None:
        """After a copy that broke off. The recordings that lost their rows are then indexed again."""
        left = self._path.stat().st_size // self._type.itemsize if self._path.exists() else 0
        with self._folder.database as database:
            database.execute("UPDATE recordings SET first_row = NULL, rows = 0 WHERE first_row + rows > ?", (left,))
        self.length = self._committed()

    def append(self, recordings: Iterable[tuple[Path, Indexed]]) -> None:
        """The rows are on the disk before the database tells of them. Its lock keeps a second writer out."""
        table = Recordings(self._folder)
        self._path.touch()
        with self._folder.database as database, self._path.open("r+b") as file:
            database.execute("BEGIN IMMEDIATE")
            length = self._committed()
            file.truncate(file.seek(length * self._type.itemsize))
            for path, new in recordings:
                table.add(new.id, path, new.duration_s, new.origin)
                count = len(new.rows) // self._type.itemsize
                claim = "UPDATE recordings SET first_row = ?, rows = ?, duration_s = ? WHERE id = ? AND NOT rows"
                if database.execute(claim, (length, count, new.duration_s, new.id)).rowcount:
                    file.write(new.rows)
                    length += count
            file.flush()
            os.fsync(file.fileno())
        self.length = length

    def parts(self) -> Iterator[np.ndarray]:
        """Every row, in order."""
        size = max(1, PART_VALUES // self._folder.embedding_size)
        return self._read((first, min(size, self.length - first)) for first in range(0, self.length, size))

    def rows(self, numbers: Sequence[int]) -> np.ndarray:
        return np.concatenate([np.empty(0, self._type), *self._read((number, 1) for number in numbers)])

    def _read(self, spans: Iterable[tuple[int, int]]) -> Iterator[np.ndarray]:
        if not self.length or not self.is_whole:
            raise PanthootError(
                f"{self._folder.path} has no whole index; run `panthoot search start {self._folder.path} ARCHIVE`"
            )
        with self._path.open("rb") as file:
            for first, count in spans:
                file.seek(first * self._type.itemsize)
                yield np.frombuffer(file.read(count * self._type.itemsize), self._type)

    def _committed(self) -> int:
        last = "SELECT first_row + rows FROM recordings WHERE first_row IS NOT NULL ORDER BY first_row DESC LIMIT 1"
        return int((self._folder.database.execute(last).fetchone() or [0])[0])
