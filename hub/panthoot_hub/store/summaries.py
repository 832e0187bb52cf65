"""The fleet and its calls, summed up."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, tzinfo
from typing import Any

from panthoot_edge.archive.occupancy_table import Occupancy
from panthoot_edge.common.text import iso, lasting
from panthoot_edge.protocol.messages import QUARTER_S
from panthoot_hub.store import hours
from panthoot_hub.store.events import Filter

FAULTS = ("deaf", "late", "offline")
USUAL_SILENCE_S = 660
"""How long a station that has not said how often it reports is believed."""


def stations(database: sqlite3.Connection, now: float, expected: Iterable[str] = ()) -> list[dict[str, Any]]:
    """Faulty ones first. The `expected` are there even if they have never called."""
    missing = dict(database.execute("SELECT station, sum(last - first + 1.0) FROM gaps GROUP BY station").fetchall())
    rows: dict[str, Any] = {row["name"]: row for row in database.execute("SELECT * FROM stations")}
    called, found = set(map(str.casefold, rows)), []
    rows |= {name: defaultdict[str, None](lambda: None) for name in expected if name.casefold() not in called}
    for name, row in rows.items():
        health, reply = (json.loads(row[column]) if row[column] else None for column in ("health", "reply"))
        state, reason = _state(row, health, now)
        own = {"name": name, "state": state, "reason": reason, "last_seen": iso(row["seen"]) if row["seen"] else None}
        numbers = {"missing_messages": int(missing.get(name, 0)), "reused_numbers": row["reused"] or 0}
        found.append(own | numbers | {"health": health, "reply": reply})
    return sorted(found, key=lambda station: (station["state"] not in FAULTS, station["name"]))


def is_going_on(database: sqlite3.Connection, event: sqlite3.Row, now: float) -> bool:
    """An event without an end goes on only while the run of the station that began it is known to be alive."""
    if event["ended"] or event["imported"]:
        return False
    row = database.execute("SELECT * FROM stations WHERE name = ?", (event["station"],)).fetchone()
    if row is None or not row["health"]:
        return bool(row) and row["status"] != "offline" and now - event["at"] < USUAL_SILENCE_S
    health = json.loads(row["health"])
    same_stream = health["stream"] == json.loads(event["message"])["stream"]
    same_run = same_stream or (event["synced"] and event["at"] >= row["health_at"] - health["uptime_s"])
    return bool(same_run) and not health["stopped"] and _state(row, health, now)[0] not in ("late", "offline")


def _state(row: Mapping[str, Any], health: dict[str, Any] | None, now: float) -> tuple[str, str]:
    if not (health or row["seen"] or row["status"]):
        return "offline", "it has never called"
    if row["status"] == "offline" and (not health or health["stopped"] or not health["sleeps"]):
        how = "it was stopped" if health and health["stopped"] else "its connection broke"
        return "offline", how + (f"; last heard {lasting(now - row['seen'])} ago" if row["seen"] else "")
    if health is None:
        return "late", "it has not said whether it is listening"
    if (silent_s := now - row["health_at"]) > 2 * health["interval_s"] + 60:
        return (
            "late",
            f"no word on its health for {lasting(silent_s)}, though one is due every {lasting(health['interval_s'])}",
        )
    problems = "; ".join([*health["problems"], *["its clock is not set"] * (not health["clock_synced"])])
    if health["input"] == "resting":
        return "resting", problems or "outside its schedule"
    return "listening" if health["listening"] and health["input"] != "muffled" else "deaf", problems


def sites(database: sqlite3.Connection) -> list[str]:
    """Stations that belong in a table even without a row of their own in it: not a laptop that replayed a file."""
    replayed = "SELECT station FROM events WHERE replay UNION SELECT station FROM effort WHERE replay"
    return [name for (name,) in database.execute(f"SELECT name FROM stations WHERE name NOT IN ({replayed})")]


def occupancy(
    database: sqlite3.Connection,
    zone: tzinfo = UTC,
    site_of: Callable[[str, float], str] = lambda station, _: station,
    chosen: Filter | None = None,
) -> Occupancy:
    """Of `chosen`, only the station and the times apply: the table has rows for labels, and columns for verdicts."""
    chosen, table = chosen or Filter(), Occupancy(zone)
    since, until = (own.timestamp() if own else end for own, end in ((chosen.since, -1e11), (chosen.until, 1e11)))
    own, values = "(?1 IS NULL OR station = ?1)", (chosen.station or None, since, until)
    query = f"SELECT * FROM effort NOT INDEXED WHERE {own} AND end > ?2 AND start < ?3 AND {hours.COUNTS}"
    for row in database.execute(query, values):
        labels = hours.labels_of(message := json.loads(row["message"]))
        for start, end, listened_s in hours.stretches(row, message):
            if (first := max(start, since)) < (last := min(end, until)):
                share = (last - first) / (end - start)
                table.add_effort(site_of(row["station"], first), labels, first, last, listened_s * share)
    for station, label, at, verdict, count in database.execute(
        f"SELECT station, label, CAST(at / {QUARTER_S} AS INTEGER) * {QUARTER_S}, verdict, count(*) FROM events "
        f"NOT INDEXED WHERE {own} AND at >= ?2 AND at < ?3 AND {hours.EVENT_COUNTS} GROUP BY 1, 2, 3, 4",
        values,
    ):
        table.add_events(site_of(station, at), label, at, verdict, count)
    return table
