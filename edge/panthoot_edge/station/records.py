"""Reading a journal without changing it, while its station runs or from a card that was carried home."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from panthoot_edge.common.database import check_version, open_read_only
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.journal.file import MIGRATIONS, NAME
from panthoot_edge.station.clips.store import FOLDER

EVENT_COLUMNS = (
    "start",
    "end",
    "station",
    "label",
    "score",
    "clock_synced",
    "interrupted",
    "model",
    "id",
    "clip",
    "replay",
    "shadow",
)
EFFORT_COLUMNS = ("start", "end", "station", "analysed_s", "dropped_s", "deaf_s", "muffled_s", "clock_synced", "replay")


def recorded_events(journal: Path) -> Iterator[dict[str, Any]]:
    """Each event's latest message, with the path of its clip where there is one."""
    for event in _payloads(journal, "SELECT payload FROM events ORDER BY rowid"):
        clip = journal.parent / FOLDER / f"{event['id']}.flac"
        yield (
            event
            | ({"end": None} if event["phase"].endswith("start") else {})
            | ({"clip": str(clip)} if clip.exists() else {})
        )


def recorded_effort(journal: Path) -> Iterator[dict[str, Any]]:
    return _payloads(journal, "SELECT payload FROM messages WHERE topic LIKE '%/effort' ORDER BY n")


def journal_in(place: Path, how: str = " with --state-dir") -> Path:
    """From a state folder, the journal itself, or the root of a station's card."""
    candidates = (place, place / NAME, place / "var/lib/panthoot" / NAME)
    if path := next((path for path in candidates if path.is_file()), None):
        return path
    raise PanthootError(f"there is no {NAME} in {place}; give the station's state folder{how}")


def _payloads(path: Path, query: str) -> Iterator[dict[str, Any]]:
    return (json.loads(payload) for (payload,) in journal_rows(path, query))


def journal_rows(path: Path, query: str) -> Iterator[Any]:
    try:
        with closing(open_read_only(path)) as database:
            check_version(database, path, MIGRATIONS)
            yield from database.execute(query)
    except sqlite3.DatabaseError as error:
        raise PanthootError(f"{path} cannot be read further: {error}") from None
