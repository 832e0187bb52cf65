"""The sums behind the charts, which follow every change of an event or of effort."""

import json
import logging
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

from panthoot_edge.common.labels import is_background
from panthoot_edge.protocol.messages import QUARTER_S

log = logging.getLogger(__name__)
COUNTS = "synced AND NOT replay"
"""Only what has a true time belongs to an hour or a day."""
EVENT_COUNTS = f"{COUNTS} AND NOT shadow"
LEAD_S = 5
"""A period of effort begins up to this long after its first sound."""
_LISTENED = (
    f"EXISTS (SELECT 1 FROM effort WHERE station = {{0}} AND start BETWEEN {{1}} - 86400 AND {{1}} + {LEAD_S} "
    f"AND end >= {{1}} AND {COUNTS})"
)


def was_listened_to(database: sqlite3.Connection, station: str, at: float) -> bool:
    """Whether the effort of that moment has come."""
    return bool(database.execute(f"SELECT {_LISTENED.format('?1', '?2')}", (station, at)).fetchone()[0])


def place_of(event: sqlite3.Row) -> tuple[str, int, bool] | None:
    """The label and quarter of an hour that an event counts under, if any, and whether it waits for its effort."""
    counts = event["synced"] and not (event["replay"] or event["shadow"] or is_background(event["verdict"] or ""))
    return (event["heard"], int(event["at"] // QUARTER_S), not event["listened"]) if counts else None


def count_calls(database: sqlite3.Connection, event: sqlite3.Row, calls: int) -> None:
    if place := place_of(event):
        label, quarter, waits = place
        hour, part = divmod(quarter, 4)
        _add(database, event["station"], [label], hour, {f"calls_{part}": calls, f"waiting_{part}": calls * waits})


def count_effort(database: sqlite3.Connection, effort: sqlite3.Row, sign: int) -> None:
    if not effort["synced"] or effort["replay"]:
        return
    message, by_hour = json.loads(effort["message"]), defaultdict[int, dict[str, float]](lambda: defaultdict(float))
    for start, end, analysed_s in stretches(effort, message):
        for quarter in range(int(start // QUARTER_S), int(end // QUARTER_S) + 1):
            if (overlap_s := min(end, (quarter + 1) * QUARTER_S) - max(start, quarter * QUARTER_S)) > 0:
                by_hour[quarter // 4][f"listened_s_{quarter % 4}"] += sign * analysed_s * overlap_s / (end - start)
    for hour, amounts in by_hour.items():
        _add(database, effort["station"], labels_of(message), hour, amounts)


def stretches(effort: sqlite3.Row, message: dict[str, Any]) -> Iterator[tuple[float, float, float]]:
    """The start, end and seconds listened of each part of a period in which the station listened evenly."""
    marks = [(effort["start"] + after_s, analysed_s) for after_s, analysed_s in message.get("progress") or ()]
    for first, last in pairwise([(effort["start"], 0), *marks, (effort["end"], effort["analysed_s"])]):
        yield first[0], last[0], last[1] - first[1]


def labels_of(effort: dict[str, Any]) -> set[str]:
    return {label for model in effort["models"] for label in model["thresholds"]}


def recount(database: sqlite3.Connection) -> None:
    """Fill the sums anew, after a migration that changed their form."""
    log.info("The store is from an older release, so its hours are counted anew. This happens once.")
    database.execute("DELETE FROM hours")
    database.execute(f"UPDATE events SET listened = {_LISTENED.format('events.station', 'events.at')} WHERE {COUNTS}")
    for event in database.execute(f"SELECT * FROM events WHERE {COUNTS}"):
        count_calls(database, event, 1)
    for effort in database.execute("SELECT * FROM effort"):
        count_effort(database, effort, 1)


def _add(
    database: sqlite3.Connection, station: str, labels: Iterable[str], hour: int, amounts: dict[str, float]
) -> None:
    sums = ", ".join(f"{name} = {name} + excluded.{name}" for name in amounts)
    database.executemany(
        f"INSERT INTO hours (station, label, hour, {', '.join(amounts)}) VALUES (?, ?, ?{', ?' * len(amounts)}) "
        f"ON CONFLICT DO UPDATE SET {sums}",
        [(own, label, hour, *amounts.values()) for own in (station, "") for label in (*labels, "")],
    )
