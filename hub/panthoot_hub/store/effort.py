"""Periods of listening. Each counts once, however often and however far along it is reported."""

import sqlite3
from contextlib import suppress

from panthoot_edge.protocol.messages import Effort
from panthoot_edge.protocol.repeats import SAME_MOMENT_S, Likeness
from panthoot_hub.store import events, hours


def add_effort(database: sqlite3.Connection, effort: Effort, *, repeat: bool = False) -> bool:
    """Says whether the period is new. `repeat` means that its number has come before."""
    period = effort.period or f"{effort.stream} {effort.seq}"
    if (old := _find(database, effort, period, repeat)) is None:
        _insert(database, effort, period)
    elif (effort.clock_synced, (effort.end - effort.start).total_seconds(), effort.analysed_s) > _worth(old):
        _replace(database, old, effort)
    return old is None


def correct(database: sqlite3.Connection, station: str, boot: str, true_offset: float) -> None:
    query = "SELECT rowid, * FROM effort WHERE station = ? AND boot = ?"
    for old in database.execute(query, (station, boot)).fetchall():
        with suppress(ValueError):
            _replace(database, old, _message(old).corrected(true_offset))


def _find(database: sqlite3.Connection, effort: Effort, period: str, repeat: bool) -> sqlite3.Row | None:
    chosen = "SELECT rowid, * FROM effort WHERE station = ? AND"
    found: list[sqlite3.Row] = database.execute(f"{chosen} period = ?", (effort.station, period)).fetchall()
    if not effort.period:  # it is from release 0.1, whose numbers may be used twice
        found = [row for row in found if Likeness.of(effort).repeats(Likeness.of(_message(row)))]
        if repeat and not found:  # an older copy of a card reports the period that was running when it was made
            start = effort.start.timestamp()
            span = (effort.station, start - SAME_MOMENT_S, start + SAME_MOMENT_S)
            begun = database.execute(f"{chosen} start BETWEEN ? AND ?", span)
            found = [row for row in begun if _message(row).stream == effort.stream]
    return found[0] if found else None


def _message(row: sqlite3.Row) -> Effort:
    return Effort.model_validate_json(row["message"])


def _worth(row: sqlite3.Row) -> tuple[bool, float, float]:
    return row["synced"], round(row["end"] - row["start"], 3), row["analysed_s"]


def _replace(database: sqlite3.Connection, old: sqlite3.Row, effort: Effort) -> None:
    database.execute("DELETE FROM effort WHERE rowid = ?", (old["rowid"],))
    hours.count_effort(database, old, -1)
    _insert(database, effort, old["period"])


def _insert(database: sqlite3.Connection, effort: Effort, period: str) -> None:
    start, end, synced = effort.start.timestamp(), effort.end.timestamp(), effort.clock_synced
    row = database.execute(
        "INSERT INTO effort (station, start, end, analysed_s, synced, message, replay, boot, period) "
        "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING *",
        (
            effort.station,
            start,
            end,
            effort.analysed_s,
            synced,
            effort.payload(),
            bool(effort.replay),
            None if synced else effort.boot,
            period,
        ),
    ).fetchone()
    labels = [(label,) for model in effort.models for label in model.thresholds]
    database.executemany("INSERT OR IGNORE INTO labels VALUES (?)", labels)
    hours.count_effort(database, row, 1)
    if synced and not effort.replay:
        query = "SELECT * FROM events WHERE station = ? AND at BETWEEN ? AND ? AND NOT listened"
        for event in database.execute(query, (effort.station, start - hours.LEAD_S, end)).fetchall():
            events.update(database, event, listened=True)
