"""Reading back what `scan` wrote."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from panthoot_edge.common.errors import PanthootError
from panthoot_edge.common.files import read_text
from panthoot_edge.common.text import iso
from panthoot_edge.tables.boxes import Box
from panthoot_edge.tables.columns import has_verdicts
from panthoot_edge.tables.table import LIMIT_MB, MISSING, Row, find_table, tidy
from panthoot_edge.tables.verdicts import verdict_reader

NEEDED = {"file", "label", "starts", "ends", "score"}
_ID = re.compile("[0-9a-f]{8}")
"""A spreadsheet takes some ids for numbers, and changes them."""


@dataclass(frozen=True, slots=True)
class Detected:
    """Older results, and those that a spreadsheet has saved, tell less."""

    file: str
    box: Box
    score: float
    start: str | None = None
    """In UTC."""
    site: str = ""
    local_time: datetime | None = None
    model: str = ""
    threshold: float | None = None
    version: str = ""
    confirmed_by: str = ""
    verdict: str | None = None


def read_detections(path: Path) -> tuple[list[Detected], bool]:
    """Each event once, and whether there is also a column of verdicts."""
    if not (text := read_text(path, limit_mb=4 * LIMIT_MB)).strip():
        return [], False
    if (table := find_table(path, text, NEEDED.issubset)) is None:
        raise PanthootError(f"{path} needs 'file', 'label', 'start_s', 'end_s' and 'score', as `scan` writes them")
    numbers, found = table.numbers(*(columns := ("starts", "ends", "score")), "threshold"), {}
    heard_in: Callable[[Row], str | None] = verdict_reader(table) if has_verdicts(table) else lambda _: None
    for row in table.rows:
        start_s, end_s, score = (numbers.read(row, column) for column in columns)
        if not (0 <= start_s <= end_s < 1e9 and 0 <= score <= 1 and row["label"] and row["file"]):
            raise row.error("this is not a row of `panthoot scan`")
        box, start = Box(start_s, end_s, tidy(row["label"])), _time(row["start"])
        found[row["file"], box] = Detected(
            *(row["file"], box, score, iso(start.timestamp()) if start and start.tzinfo else None),
            site="" if row["site"] in MISSING else tidy(row["site"]),
            local_time=_time(row["localtime"]),
            model=row["model"] if _ID.fullmatch(row["model"]) else "",
            threshold=None if row["threshold"] in MISSING else numbers.read(row, "threshold"),
            version=row["version"],
            confirmed_by=row["confirmedby"],
            verdict=heard_in(row),
        )
    return list(found.values()), has_verdicts(table)


def _time(cell: str) -> datetime | None:
    """None for what a spreadsheet has made of it."""
    with suppress(ValueError, OverflowError):
        time = datetime.fromisoformat(cell)
        return time if 1 < time.replace(tzinfo=time.tzinfo or UTC).astimezone(UTC).year < 9999 else None
    return None
