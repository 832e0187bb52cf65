"""Each alert keeps its own part of the CSV ready. Reading a million messages for it would take seconds."""

import csv
import io
import json
import sqlite3
from collections.abc import Iterable

from panthoot_edge.common.text import cell

COLUMNS = (
    *("start", "end", "station", "label", "score", "verdict", "sonotype", "clock_synced", "model", "id", "replay"),
    "shadow",
)


def joined(cells: Iterable[object]) -> str:
    """Without the line's end."""
    csv.writer(out := io.StringIO()).writerow(map(cell, cells))
    return out.getvalue().removesuffix("\r\n")


def line_of(message: str, verdict: str | None) -> str:
    return joined(map((json.loads(message) | {"verdict": verdict}).get, COLUMNS))


def fill(database: sqlite3.Connection) -> None:
    """For the events of an older release."""
    database.create_function("line_of", 2, line_of)
    database.execute("UPDATE events SET csv_line = line_of(message, verdict) WHERE csv_line IS NULL")
