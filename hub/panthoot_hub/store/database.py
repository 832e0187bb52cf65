"""One writer at a time, and any number of readers beside it."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from panthoot_edge.common.database import open_database
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.common.private import private_database, private_folder
from panthoot_hub.store import csv_lines, hours

MIGRATIONS = [Path(__file__).with_name(f"format-{number}.sql").read_text("utf-8") for number in (1, 2)]


class Store:
    def __init__(self, folder: Path) -> None:
        self.clips, self._path = folder / "clips", folder / "hub.sqlite"
        private_database(self._path)
        private_folder(self.clips)
        self._lock = threading.Lock()
        try:
            self._writer = open_database(self._path, MIGRATIONS)
        except sqlite3.DatabaseError as error:
            raise PanthootError(f"cannot open {self._path}: {error}") from None
        self._writer.row_factory = sqlite3.Row
        with self.writing() as database:
            if database.execute("DELETE FROM meta WHERE key = 'recount'").rowcount:
                hours.recount(database)
                csv_lines.fill(database)

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """One transaction, which is on the disk when the block ends. Another process may write before and after."""
        with self._lock, self._writer:
            self._writer.execute("BEGIN IMMEDIATE")
            yield self._writer

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        with closing(sqlite3.connect(self._path, check_same_thread=False)) as reader:
            reader.row_factory = sqlite3.Row
            yield reader

    def clip_path(self, n: int) -> Path:
        return self.clips / f"{n}.flac"

    def close(self) -> None:
        with self._lock:
            self._writer.close()
