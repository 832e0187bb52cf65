"""The audio of an event, whether a station sent it or `scan` found it in a file, and verdicts as training data."""

import io
import json
import sqlite3
import zipfile
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import IO, Any, NamedTuple

from panthoot_edge.audio.excerpt import EVENT_NOTE, flac_of
from panthoot_edge.audio.file import AudioFile
from panthoot_edge.audio.names import date_in_name
from panthoot_edge.common.arrays import Floats
from panthoot_edge.common.rows import write_rows
from panthoot_hub.store.database import Store

CONTEXT_S, LONGEST_S = 3, 30
MANIFEST_COLUMNS = ("file", "label", "group", "recorder", "start_s", "end_s")


class Excerpt(NamedTuple):
    samples: Floats
    rate: int
    event_s: tuple[float, float]
    """Where the event lies within it."""


def locate(store: Store, event: sqlite3.Row) -> tuple[Path, float, float]:
    """The file that holds an event, and its start and end there."""
    message = json.loads(event["message"])
    if "v" not in message:  # it came from `scan`, and not from a station
        return Path(message["file"]), message["start_s"], message["end_s"]
    with AudioFile(path := store.clip_path(event["n"])) as audio:
        noted = audio.comment.removeprefix(EVENT_NOTE)
    start_s = float(noted) if noted.replace(".", "", 1).isdecimal() and 0 <= float(noted) < audio.duration_s else 0
    lasts_s = (
        (datetime.fromisoformat(message["end"]) - datetime.fromisoformat(message["start"])).total_seconds()
        if message["end"]
        else LONGEST_S
    )
    return path, start_s, round(min(audio.duration_s, start_s + max(lasts_s, 0.5)), 3)


def excerpt(store: Store, event: sqlite3.Row) -> Excerpt:
    path, start_s, end_s = locate(store, event)
    first_s, end_s = max(0, start_s - CONTEXT_S), min(end_s, start_s + LONGEST_S)
    with AudioFile(path) as audio:
        return Excerpt(
            audio.read(first_s, end_s + CONTEXT_S), audio.rate, (round(start_s - first_s, 3), round(end_s - first_s, 3))
        )


def reviewed(store: Store) -> list[sqlite3.Row]:
    with store.reading() as database:
        return database.execute(
            "SELECT * FROM events WHERE verdict IS NOT NULL AND clip = 'here' ORDER BY at"
        ).fetchall()


def manifest_rows(store: Store) -> Iterator[dict[str, Any]]:
    """For training on this machine. A rejected alert is background: a hard example for the next model."""
    for event in reviewed(store):
        path, start_s, end_s = locate(store, event)
        yield _row(event, str(path.resolve()), start_s, end_s)


def write_archive(store: Store, out: IO[bytes]) -> None:
    """The manifest with its audio, for training on another machine."""
    with zipfile.ZipFile(out, "w") as archive:
        rows = []
        for event in reviewed(store):
            samples, rate, span = excerpt(store, event)
            archive.writestr(name := f"clips/{event['n']}.flac", flac_of(samples, rate, rate))
            rows.append(_row(event, name, *span))
        write_rows(rows, MANIFEST_COLUMNS, "csv", text := io.StringIO())
        archive.writestr("manifest.csv", text.getvalue())


def _row(event: sqlite3.Row, file: str, start_s: float, end_s: float) -> dict[str, Any]:
    message = json.loads(event["message"])
    group = (message["start"] or "")[:10] or (date_in_name(name := Path(message["file"]).stem) or name)
    return dict(
        zip(MANIFEST_COLUMNS, (file, event["verdict"], str(group), event["station"], start_s, end_s), strict=True)
    )
