"""Where the journal lives: on the card while it can be written, and in memory while it cannot."""

import logging
import secrets
import sqlite3
import threading
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from panthoot_edge.database import get_meta, open_database, set_meta
from panthoot_edge.report.journal_file import MIGRATIONS, NAME, copy_rows, open_file, salvage

log = logging.getLogger(__name__)
T = TypeVar("T")
MEMORY_LIMIT = 50_000


class Storage:
    """Runs transactions, from any thread, and never fails for want of a disk.

    Numbers given out in memory are forgotten by a restart, so they belong to a stream of their own: no later
    message can then be taken for a repeat.
    """

    def __init__(self, folder: Path, hardware: str, make_room: Callable[[], bool] = lambda: False) -> None:
        """`make_room` deletes something less precious than an alert, and says whether there was anything."""
        self.problem: str | None = None
        """Why the journal is in memory, if it is."""
        self.moves = 0
        """How often it has moved between the card and memory. Row numbers change when it does."""
        self._path, self._hardware, self._make_room = folder / NAME, hardware, make_room
        self._lock = threading.RLock()
        self._database: sqlite3.Connection
        while True:
            try:
                self._database = self._open_card()
                break
            except (sqlite3.Error, OSError) as error:
                if not self._made_room(error):
                    self._move_to_memory(error)
                    break

    def run(self, transaction: Callable[[sqlite3.Connection], T]) -> T:
        """`transaction` may be run more than once, and takes effect once."""
        with self._lock:
            while True:
                try:
                    with self._database:
                        return transaction(self._database)
                except sqlite3.DatabaseError as error:
                    if self.problem or isinstance(error, sqlite3.ProgrammingError):
                        raise
                    if not self._made_room(error):
                        self._database.close()
                        self._move_to_memory(error)

    def try_card(self) -> None:
        """If the journal is in memory, move it back if the card now takes it."""
        with self._lock:
            if not self.problem:
                return
            card = None
            try:
                card = self._open_card()
                with card:
                    copy_rows(self._database, card, everything=True)
                    meta = dict(self._database.execute("SELECT * FROM meta"))
                    set_meta(card, **meta | {"discarded": meta.get("discarded", 0) + get_meta(card, "discarded", 0)})
            except (sqlite3.Error, OSError):
                if card:
                    card.close()
                return
            self._database.close()
            self._database, self.problem, self.moves = card, None, self.moves + 1
            log.info("the journal is on the disk again")

    def close(self) -> None:
        with self._lock:
            self.try_card()
            self._database.close()

    def _open_card(self) -> sqlite3.Connection:
        database = open_file(self._path)
        try:
            with database:
                if get_meta(database, "hardware") != self._hardware:  # a new journal, or a cloned card
                    self._begin_stream(database)
                # Only a write that changes something shows whether the card takes one.
                set_meta(database, openings=get_meta(database, "openings", 0) + 1)
        except sqlite3.Error:
            database.close()
            raise
        return database

    def _made_room(self, error: Exception) -> bool:
        name = getattr(error, "sqlite_errorname", "")
        return name.startswith(("SQLITE_FULL", "SQLITE_IOERR_SHM", "SQLITE_IOERR_WRITE")) and self._make_room()

    def _move_to_memory(self, error: Exception) -> None:
        self.problem, self.moves = getattr(error, "strerror", None) or str(error), self.moves + 1
        log.warning(
            "cannot write %s (%s): alerts still go out, but a restart loses those that wait", self._path, self.problem
        )
        self._database = open_database(None, MIGRATIONS)
        salvage(self._path, self._database, everything=False, limit=MEMORY_LIMIT // 2)
        with self._database:
            self._begin_stream(self._database)

    def _begin_stream(self, database: sqlite3.Connection) -> None:
        set_meta(database, hardware=self._hardware, stream=secrets.token_hex(6), seq=0, events=0)
