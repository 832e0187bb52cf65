"""SQLite files whose format has a version."""

import os
import sqlite3
from collections.abc import Sequence
from pathlib import Path, PurePath
from typing import Any
from urllib.parse import quote

from panthoot_edge.common.errors import PanthootError


def open_database(path: Path | None, migrations: Sequence[str]) -> sqlite3.Connection:
    """Open or create a database, in memory if `path` is None. Its version is the number of migrations that it has had.

    A commit is on the disk when it returns. The caller keeps threads from using the connection at once.
    """
    database = sqlite3.connect(path or ":memory:", check_same_thread=False)
    try:
        version = check_version(database, path, migrations)
        database.execute("PRAGMA journal_mode = WAL")
        database.execute("PRAGMA synchronous = FULL")
        database.execute("PRAGMA journal_size_limit = 4194304")
        for number, script in enumerate(migrations[version:], version + 1):
            database.executescript(f"BEGIN; {script}; PRAGMA user_version = {number}; COMMIT;")
    except BaseException:
        database.close()
        raise
    return database


def sqlite_uri(path: PurePath) -> str:
    """SQLite refuses a host, so the server of a Windows share, or of a mapped drive, has to be part of the path."""
    return "file:///" + quote(os.fsencode(path.as_posix().removeprefix("/")), safe="/:")


def open_read_only(path: Path) -> sqlite3.Connection:
    """Also on a card that cannot be written, where SQLite cannot make its usual side files."""
    uri = sqlite_uri(path.resolve())
    database = sqlite3.connect(f"{uri}?mode=ro", uri=True)
    try:
        database.execute("PRAGMA user_version")
    except sqlite3.OperationalError:
        database.close()
        return sqlite3.connect(f"{uri}?immutable=1", uri=True)
    except sqlite3.DatabaseError:
        database.close()
        raise
    return database


def check_version(database: sqlite3.Connection, path: Path | None, migrations: Sequence[str]) -> int:
    version: int = database.execute("PRAGMA user_version").fetchone()[0]
    if version > len(migrations):
        raise PanthootError(f"{path} has format {version}, from a newer Panthoot; upgrade this one")
    return version


def get_meta(database: sqlite3.Connection, key: str, default: Any = None) -> Any:
    row = database.execute("SELECT value FROM meta WHERE key = ?", (key,)).fetchone()
    return default if row is None else row[0]


def set_meta(database: sqlite3.Connection, **values: Any) -> None:
    database.executemany("REPLACE INTO meta VALUES (?, ?)", values.items())
