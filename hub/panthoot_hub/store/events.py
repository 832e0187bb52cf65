"""Events and effort, and the hourly sums that follow them."""

import json
import sqlite3
from collections.abc import Iterator
from typing import Any, Literal

from pydantic import AwareDatetime, ConfigDict, Field

from panthoot_edge.labels import is_background
from panthoot_edge.report.messages import Detection, Effort
from panthoot_edge.settings import Record

HOUR_S = 3600


class Filter(Record):
    model_config = ConfigDict(defer_build=False)  # FastAPI reads it at once

    station: str | None = None
    label: str | None = None
    since: AwareDatetime | None = None
    until: AwareDatetime | None = None
    verdict: Literal["unreviewed", "confirmed", "rejected"] | None = None
    sampled: bool = False


class Page(Filter):
    before: int | None = Field(default=None, ge=0, lt=2**62)
    """Go on after the event with this `n`."""
    limit: int = Field(default=100, ge=1, le=1000)


def add_detection(
    database: sqlite3.Connection, message: Detection, text: str, now: float, *, overtaken: bool = False
) -> None:
    """The start and the end of an event may come in either order."""
    at, ended = message.start.timestamp() if message.clock_synced else now, message.phase == "end"
    old = database.execute(
        "SELECT * FROM events WHERE station = ? AND id = ?", (message.station, message.id)
    ).fetchone()
    if old is None:
        row = (
            message.station,
            message.id,
            message.label,
            at,
            message.clock_synced,
            message.score,
            ended,
            overtaken,
            text,
        )
        query = "INSERT INTO events (station, id, label, at, synced, score, ended, overtaken, message)"
        _count(database, database.execute(f"{query} VALUES (?,?,?,?,?,?,?,?,?) RETURNING *", row).fetchone(), 1)
        database.execute("INSERT OR IGNORE INTO labels VALUES (?)", (message.label,))
    elif ended and not old["ended"]:
        _update(
            database,
            old,
            at=at if message.clock_synced else old["at"],
            synced=message.clock_synced,
            score=message.score,
            ended=True,
            message=text,
        )


def add_effort(database: sqlite3.Connection, effort: Effort, text: str) -> None:
    start, end = effort.start.timestamp(), effort.end.timestamp()
    database.execute(
        "INSERT INTO effort VALUES (?, ?, ?, ?, ?, ?)",
        (effort.station, start, end, effort.analysed_s, effort.clock_synced, text),
    )
    labels = {label for model in effort.models for label in model.thresholds}
    database.executemany("INSERT OR IGNORE INTO labels VALUES (?)", [(label,) for label in labels])
    if effort.clock_synced:
        for hour in range(int(start // HOUR_S), int(end // HOUR_S) + 1):
            if (overlap_s := min(end, (hour + 1) * HOUR_S) - max(start, hour * HOUR_S)) > 0:
                _add_to_hour(database, effort.station, labels, hour, 0, effort.analysed_s * overlap_s / (end - start))


def set_verdict(database: sqlite3.Connection, event: sqlite3.Row, verdict: str | None) -> None:
    _update(database, event, verdict=verdict)
    if verdict and not is_background(verdict):
        database.execute("INSERT OR IGNORE INTO labels VALUES (?)", (verdict,))


def find_event(database: sqlite3.Connection, n: int) -> sqlite3.Row | None:
    row: sqlite3.Row | None = database.execute("SELECT * FROM events WHERE n = ?", (min(max(n, 0), 2**62),)).fetchone()
    return row


def select_events(database: sqlite3.Connection, chosen: Filter) -> Iterator[sqlite3.Row]:
    """The newest first."""
    page = chosen if isinstance(chosen, Page) else None
    verdicts = {"unreviewed": "verdict IS NULL", "confirmed": "verdict = label", "rejected": "verdict != label"}
    conditions: dict[str, Any] = {
        "station = ?": chosen.station,
        "label = ?": chosen.label,
        "at >= ?": chosen.since and chosen.since.timestamp(),
        "at < ?": chosen.until and chosen.until.timestamp(),
        "sampled = ?": chosen.sampled or None,
        "(at, n) < (SELECT at, n FROM events WHERE n = ?)": page and page.before,
    }
    given = {condition: value for condition, value in conditions.items() if value not in (None, "")}
    where = " AND ".join([*given, verdicts[chosen.verdict] if chosen.verdict else "true"])
    source = "events INDEXED BY reviewed_events" if chosen.verdict in ("confirmed", "rejected") else "events"
    return database.execute(
        f"SELECT * FROM {source} WHERE {where} ORDER BY at DESC, n DESC LIMIT ?",
        (*given.values(), page.limit if page else -1),
    )


def as_json(event: sqlite3.Row) -> dict[str, Any]:
    """The station's latest message about it, and what the hub adds."""
    fields: dict[str, Any] = json.loads(event["message"])
    return fields | {"n": event["n"], "verdict": event["verdict"], "clip": event["clip"]}


def _update(database: sqlite3.Connection, old: sqlite3.Row, **changes: Any) -> None:
    query = f"UPDATE events SET {', '.join(f'{name} = ?' for name in changes)} WHERE n = ? RETURNING *"
    new = database.execute(query, (*changes.values(), old["n"])).fetchone()
    if _place(old) != _place(new):
        _count(database, old, -1)
        _count(database, new, 1)


def _place(event: sqlite3.Row) -> tuple[str, int] | None:
    """The label and hour that an event counts under. One that was rejected, or has no true time, counts nowhere."""
    label = event["verdict"] or event["label"]
    return (label, int(event["at"] // HOUR_S)) if event["synced"] and not is_background(label) else None


def _count(database: sqlite3.Connection, event: sqlite3.Row, calls: int) -> None:
    if place := _place(event):
        _add_to_hour(database, event["station"], {place[0]}, place[1], calls, 0)


def _add_to_hour(
    database: sqlite3.Connection, station: str, labels: set[str], hour: int, calls: int, listened_s: float
) -> None:
    database.executemany(
        "INSERT INTO hours VALUES (?1, ?2, ?3, ?4, ?5) "
        "ON CONFLICT DO UPDATE SET calls = calls + ?4, listened_s = listened_s + ?5",
        [(own_station, label, hour, calls, listened_s) for own_station in (station, "") for label in (*labels, "")],
    )
