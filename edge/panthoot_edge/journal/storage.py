"""Where the journal lives: on the card while it can be written, and in memory while it cannot."""

import logging
import secrets
import sqlite3
import threading
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import TypeVar

from panthoot_edge.common.database import get_meta, open_database, set_meta
from panthoot_edge.journal.file import (
    MIGRATIONS,
    NAME,
    copy_rows,
    open_file,
    salvage,
    salvaged_meta,
    set_aside_if_damaged,
)

log = logging.getLogger(__name__)
T = TypeVar("T")
MEMORY_LIMIT = 50_000


class Storage:
    """Runs transactions, from any thread, and never fails for want of a disk.

    Each opening begins a stream of its own, with a random name. A card cannot know whether it is an older copy of
    itself, or what was numbered in memory before a restart; this way, no number or id is ever given out twice.
    """

    def __init__(self, folder: Path, hardware: str, make_room: Callable[[], bool] = lambda: False) -> None:
        """`make_room` deletes something less precious than an alert, and says whether there was anything."""
        self.problem: str | None = None
        """Why the journal is in memory, if it is."""
        self.moves = 0
        """How often it has moved between the card and memory. Row numbers change when it does."""
        self._path, self._make_room = folder / NAME, make_room
        known = salvaged_meta(self._path)
        self.identity: str = (known.get("hardware") == hardware and known.get("identity")) or secrets.token_hex(6)
        """A secret that is the same from one start to the next, and another on a cloned card."""
        self._hardware, self._suspect = hardware, True
        self._lock, self._trying = threading.RLock(), threading.Lock()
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

    def try_card_soon(self) -> None:
        """If the journal is in memory, see on another thread whether the card now takes it. That can take minutes."""
        if self.problem and not self._trying.locked():
            threading.Thread(target=self._try_card, name="journal", daemon=True).start()

    def close(self) -> None:
        self._try_card()
        with self._trying, self._lock:
            self._database.close()

    def _try_card(self) -> None:
        with self._trying, suppress(sqlite3.Error, OSError), ExitStack() as stack:
            if not self.problem:
                return
            card = stack.enter_context(closing(self._open_card()))
            with closing(sqlite3.connect(":memory:")) as so_far, card:
                with self._lock:
                    self._database.backup(so_far)
                copy_rows(so_far, card, everything=True)
            with self._lock:  # alerts wait only while what came meanwhile is written
                with card:
                    copy_rows(self._database, card, everything=True)
                    meta = dict(self._database.execute("SELECT * FROM meta"))
                    set_meta(card, **meta | {"discarded": meta.get("discarded", 0) + get_meta(card, "discarded", 0)})
                stack.pop_all()
                self._database.close()
                self._database, self.problem, self.moves = card, None, self.moves + 1
            log.info("the journal is on the disk again")

    def _open_card(self) -> sqlite3.Connection:
        if self._suspect:
            set_aside_if_damaged(self._path)
            self._suspect = False
        database = open_file(self._path)
        try:
            self._begin_stream(database)  # which also shows whether the card takes a write
        except sqlite3.Error:
            database.close()
            raise
        return database

    def _made_room(self, error: Exception) -> bool:
        return _is_full(error) and self._make_room()

    def _move_to_memory(self, error: Exception) -> None:
        self.problem, self.moves = getattr(error, "strerror", None) or str(error), self.moves + 1
        self._suspect = self._suspect or not _is_full(error)
        log.warning(
            "cannot write %s (%s): alerts still go out, but a restart loses those that wait", self._path, self.problem
        )
        self._database = open_database(None, MIGRATIONS)
        salvage(self._path, self._database, everything=False, limit=MEMORY_LIMIT // 2)
        self._begin_stream(self._database)

    def _begin_stream(self, database: sqlite3.Connection) -> None:
        with database:
            set_meta(database, hardware=self._hardware, identity=self.identity, stream=secrets.token_hex(6), events=0)


def _is_full(error: Exception) -> bool:
    return getattr(error, "sqlite_errorname", "").startswith(("SQLITE_FULL", "SQLITE_IOERR_SHM", "SQLITE_IOERR_WRITE"))
