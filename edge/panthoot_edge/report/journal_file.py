"""The journal's tables, and getting a usable file whatever state the card is in."""

import logging
import sqlite3
from contextlib import closing, suppress
from itertools import count
from pathlib import Path

from panthoot_edge.database import open_database, open_read_only

log = logging.getLogger(__name__)
NAME = "journal.sqlite"

# `boot` and `clock_offset` are set only on rows whose times came from an unsynced clock.
MIGRATIONS = [
    """
    CREATE TABLE meta (key TEXT PRIMARY KEY, value) WITHOUT ROWID;
    CREATE TABLE events (
        id TEXT PRIMARY KEY, open INTEGER NOT NULL, payload TEXT NOT NULL, boot TEXT, clock_offset REAL
    );
    CREATE INDEX open_events ON events (open) WHERE open;
    CREATE TABLE messages (
        n INTEGER PRIMARY KEY, stream TEXT NOT NULL, seq INTEGER NOT NULL, topic TEXT NOT NULL,
        payload TEXT NOT NULL, waiting INTEGER NOT NULL, boot TEXT, clock_offset REAL, UNIQUE (stream, seq)
    );
    CREATE INDEX outbox ON messages (topic, n) WHERE waiting
    """
]
_MESSAGE = "stream, seq, topic, payload, waiting, boot, clock_offset"


def open_file(path: Path) -> sqlite3.Connection:
    """Open the journal for writing. A damaged one is set aside, and what can be read of it goes into a new one."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    database = None
    try:
        database = open_database(path, MIGRATIONS)
        if (verdict := database.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
            raise sqlite3.DatabaseError(verdict)
    except sqlite3.DatabaseError as error:
        if database:
            database.close()
        if isinstance(error, sqlite3.OperationalError):  # full or read-only, but not damaged
            raise
        aside = next(name for number in count(1) if not (name := path.with_name(f"damaged-{number}.sqlite")).exists())
        for side in ("", "-wal", "-shm"):
            with suppress(FileNotFoundError):
                Path(f"{path}{side}").rename(f"{aside}{side}")
        log.warning("the journal is damaged (%s); it is kept as %s, and a new one begins", error, aside)
        database = open_database(path, MIGRATIONS)
        salvage(aside, database, everything=True)
    return database


def salvage(path: Path, into: sqlite3.Connection, *, everything: bool, limit: int = -1) -> None:
    """Copy what can still be read from a journal that cannot be written: all of it, or what is unfinished."""
    with suppress(sqlite3.Error, OSError), closing(open_read_only(path)) as source, into:
        copy_rows(source, into, everything=everything, limit=limit, errors=(sqlite3.DatabaseError,))


def copy_rows(
    source: sqlite3.Connection,
    into: sqlite3.Connection,
    *,
    everything: bool,
    limit: int = -1,
    errors: tuple[type[Exception], ...] = (),
) -> None:
    """Events and the newest `limit` messages. With `errors`, each table is copied up to the first such error."""
    with suppress(*errors):
        chosen = f"SELECT n, {_MESSAGE} FROM messages {'' if everything else 'WHERE waiting'}"
        newest = f"({chosen} ORDER BY n DESC LIMIT {limit})" if limit > 0 else f"({chosen})"
        into.executemany(
            f"INSERT INTO messages ({_MESSAGE}) VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (stream, seq) DO UPDATE "
            "SET payload = excluded.payload, waiting = excluded.waiting, clock_offset = excluded.clock_offset",
            source.execute(f"SELECT {_MESSAGE} FROM {newest} ORDER BY n"),
        )
    with suppress(*errors):
        events = source.execute(f"SELECT * FROM events {'' if everything else 'WHERE open'}")
        into.executemany("REPLACE INTO events VALUES (?, ?, ?, ?, ?)", events)
