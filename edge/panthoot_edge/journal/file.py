"""The journal's tables, and getting a usable file whatever state the card is in."""

import logging
import sqlite3
from contextlib import closing, suppress
from itertools import count
from pathlib import Path
from typing import Any

from panthoot_edge.common.database import check_version, open_database, open_read_only
from panthoot_edge.common.private import keep_private, private_database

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
    """,
    """
    CREATE TABLE streams (n INTEGER PRIMARY KEY, stream TEXT NOT NULL UNIQUE, top INTEGER NOT NULL);
    INSERT INTO streams (stream, top) SELECT stream, max(seq) FROM messages GROUP BY stream ORDER BY max(n);
    DELETE FROM meta WHERE key = 'seq';
    CREATE INDEX unset_events ON events (boot) WHERE clock_offset IS NOT NULL;
    CREATE INDEX unset_messages ON messages (boot) WHERE clock_offset IS NOT NULL
    """,
]
SAVE_EVENT = (
    "INSERT INTO events VALUES (?1, ?2, ?3, ?4, ?5) "
    "ON CONFLICT DO UPDATE SET open = ?2, payload = ?3, clock_offset = ?5 WHERE payload != ?3"
)
_MESSAGE = "stream, seq, topic, payload, waiting, boot, clock_offset"


def open_file(path: Path) -> sqlite3.Connection:
    private_database(path)
    return open_database(path, MIGRATIONS)


def set_aside_if_damaged(path: Path) -> None:
    """What can be read of a damaged journal goes into a new one. This reads the whole file, which can take minutes."""
    private_database(path)
    keep_private(*path.parent.glob("damaged-*.sqlite*"))
    try:
        with closing(open_read_only(path)) as database:
            check_version(database, path, MIGRATIONS)
            if (verdict := database.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
                raise sqlite3.DatabaseError(verdict)
    except sqlite3.DatabaseError as error:
        if isinstance(error, sqlite3.OperationalError):  # full or read-only, but not damaged
            raise
        aside = next(name for number in count(1) if not (name := path.with_name(f"damaged-{number}.sqlite")).exists())
        for side in ("", "-wal", "-shm"):
            with suppress(FileNotFoundError):
                Path(f"{path}{side}").rename(f"{aside}{side}")
        log.warning("the journal is damaged (%s); it is kept as %s, and a new one begins", error, aside)
        with closing(open_file(path)) as database:
            salvage(aside, database, everything=True)


def salvage(path: Path, into: sqlite3.Connection, *, everything: bool, limit: int = -1) -> None:
    """Copy what can still be read from a journal that cannot be written: all of it, or what is unfinished."""
    with suppress(sqlite3.Error, OSError), closing(open_read_only(path)) as source, into:
        copy_rows(source, into, everything=everything, limit=limit, errors=(sqlite3.DatabaseError,))


def salvaged_meta(path: Path) -> dict[str, Any]:
    with suppress(sqlite3.Error, OSError), closing(open_read_only(path)) as source:
        return dict(source.execute("SELECT * FROM meta"))
    return {}


def copy_rows(
    source: sqlite3.Connection,
    into: sqlite3.Connection,
    *,
    everything: bool,
    limit: int = -1,
    errors: tuple[type[Exception], ...] = (),
) -> None:
    """Streams, events and the newest `limit` messages. With `errors`, each table is copied up to the first of them.

    What `into` has already is not written again.
    """
    with suppress(*errors):
        into.executemany(
            "INSERT INTO streams (stream, top) VALUES (?1, ?2) ON CONFLICT DO UPDATE SET top = ?2 WHERE top < ?2",
            source.execute("SELECT stream, top FROM streams ORDER BY n"),
        )
    with suppress(*errors):
        chosen = "SELECT n FROM messages" + ("" if everything else " INDEXED BY outbox WHERE waiting")
        newest = f"WHERE n IN ({chosen} ORDER BY n DESC LIMIT {limit})" if limit > 0 or not everything else ""
        into.executemany(
            f"INSERT INTO messages ({_MESSAGE}) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) ON CONFLICT (stream, seq) "
            "DO UPDATE SET payload = ?4, waiting = ?5, clock_offset = ?7 WHERE (payload, waiting) != (?4, ?5)",
            source.execute(f"SELECT {_MESSAGE} FROM messages {newest} ORDER BY n"),
        )
    with suppress(*errors):
        into.executemany(SAVE_EVENT, source.execute(f"SELECT * FROM events {'' if everything else 'WHERE open'}"))
