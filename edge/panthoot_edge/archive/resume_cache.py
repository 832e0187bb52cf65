"""The files that unfinished work has already done. It lives in the user's cache, and goes when the work is done."""

import hashlib
import logging
import sqlite3
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Generic, Self, TypeVar

import platformdirs
from pydantic import TypeAdapter

from panthoot_edge import __version__
from panthoot_edge.archive.jobs import Job, Outcome
from panthoot_edge.common.database import open_database
from panthoot_edge.common.files import fingerprint

log = logging.getLogger(__name__)
T = TypeVar("T")
FORMAT = 2
MIGRATIONS = ["CREATE TABLE done (file BLOB PRIMARY KEY, result TEXT NOT NULL) WITHOUT ROWID"]


class ResumeCache(Generic[T]):
    """It only saves time, so a cache that cannot be written does not stop the work."""

    def __init__(self, job: Job[T], given: Sequence[Path]) -> None:
        task = [str(path.absolute()) for path in given]
        name = hashlib.sha256(ascii((__version__, FORMAT, job.identity, task)).encode()).hexdigest()[:24]
        self._results, self._path = (
            TypeAdapter(job.result_type),
            platformdirs.user_cache_path("panthoot") / f"resume-{name}.sqlite",
        )
        self._keys: dict[Path, bytes] = {}
        try:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._database = open_database(self._path, MIGRATIONS)
            self._database.execute("PRAGMA synchronous = NORMAL")
            if done := self._database.execute("SELECT count(*) FROM done").fetchone()[0]:
                log.info("It is resuming, as %d files are done already.", done)
        except (OSError, sqlite3.Error) as error:
            log.warning("this cannot be resumed if it is stopped (%s: %s)", self._path, error)
            self._database = open_database(None, MIGRATIONS)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, stopped_by: object, *_: object) -> None:
        self._database.close()
        if stopped_by is None:
            with suppress(OSError):
                self._path.unlink()

    def recall(self, paths: list[Path]) -> dict[Path, Outcome[T]]:
        """The outcomes of those files that were done, and have not changed since."""
        done = {}
        for path in paths:
            with suppress(OSError, sqlite3.Error):
                key = fingerprint(path)
                if row := self._database.execute("SELECT result FROM done WHERE file = ?", (key,)).fetchone():
                    done[path] = Outcome(self._results.validate_json(row[0]))
                else:
                    self._keys[path] = key
        return done

    def note(self, outcomes: dict[Path, Outcome[Any]]) -> None:
        keyed = [(self._keys.pop(path, None), outcome) for path, outcome in outcomes.items()]
        with suppress(sqlite3.Error, ValueError), self._database:  # JSON cannot hold every recorder's name
            rows = [
                (key, self._results.dump_json(result)) for key, (result, error) in keyed if key and result and not error
            ]
            self._database.executemany("REPLACE INTO done VALUES (?, ?)", rows)
