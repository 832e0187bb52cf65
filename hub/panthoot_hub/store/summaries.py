"""The fleet and its calls, summed up."""

import json
import sqlite3
import time
from collections import defaultdict
from datetime import UTC, date, datetime, timedelta, tzinfo
from typing import Any

from panthoot_edge.report.occupancy import Occupancy
from panthoot_edge.report.text import iso, lasting
from panthoot_hub.store.events import HOUR_S, Filter

FAULTS = ("deaf", "late", "offline")
DEFAULT_DAYS, MOST_DAYS = 30, 1100


def stations(database: sqlite3.Connection, now: float) -> list[dict[str, Any]]:
    missing = dict(database.execute("SELECT station, sum(last - first + 1.0) FROM gaps GROUP BY station").fetchall())
    found = []
    for row in database.execute("SELECT * FROM stations"):
        health = json.loads(row["health"]) if row["health"] else None
        state, reason = _state(row, health, now)
        own = {"name": row["name"], "state": state, "reason": reason, "last_seen": iso(row["seen"])}
        reply = json.loads(row["reply"]) if row["reply"] else None
        found.append(own | {"missing_messages": int(missing.get(row["name"], 0)), "health": health, "reply": reply})
    return sorted(found, key=lambda station: (station["state"] not in FAULTS, station["name"]))


def _state(row: sqlite3.Row, health: dict[str, Any] | None, now: float) -> tuple[str, str]:
    silent_s = now - (row["health_at"] or row["seen"])
    if row["status"] == "offline" and (not health or health["stopped"] or not health["sleeps"]):
        how = "it was stopped" if health and health["stopped"] else "its connection broke"
        return "offline", f"{how}; last heard {lasting(now - row['seen'])} ago"
    if health is None:
        return "late", "it has not said whether it is listening"
    if silent_s > 2 * health["interval_s"] + 60:
        return (
            "late",
            f"no word on its health for {lasting(silent_s)}, though one is due every {lasting(health['interval_s'])}",
        )
    problems = "; ".join([*health["problems"], *["its clock is not set"] * (not health["clock_synced"])])
    if health["input"] == "resting":
        return "resting", problems or "outside its schedule"
    return "listening" if health["listening"] and health["input"] != "muffled" else "deaf", problems


def activity(database: sqlite3.Connection, chosen: Filter, zone: tzinfo) -> dict[str, Any]:
    """Calls, and the hours really listened, by hour of the day and by day. By default, the last 30 days with any."""
    own = (chosen.station or "", chosen.label or "")
    newest = "SELECT max(hour) FROM hours WHERE station = ? AND label = ? AND hour <= ?"
    latest = database.execute(newest, (*own, time.time() // HOUR_S + 24)).fetchone()[0] or time.time() // HOUR_S
    until = chosen.until.timestamp() if chosen.until else (latest + 1) * HOUR_S
    last = datetime.fromtimestamp(min(max(until - 1, 1e8), 3e10), zone).date()
    first = (
        chosen.since.astimezone(zone).date()
        if chosen.since and chosen.since.year > 1970
        else last - timedelta(days=DEFAULT_DAYS - 1)
    )
    days = [last - timedelta(days=back) for back in reversed(range(min((last - first).days + 1, MOST_DAYS)))]
    by_hour, by_day = [[0.0, 0.0] for _ in range(24)], defaultdict[date, list[float]](lambda: [0, 0])
    query = "SELECT hour, calls, listened_s FROM hours WHERE station = ? AND label = ? AND hour >= ? AND hour < ?"
    since = datetime.combine(days[0] if days else last, datetime.min.time(), zone).timestamp()
    for hour, calls, listened_s in database.execute(query, (*own, since / HOUR_S, until / HOUR_S)):
        local = datetime.fromtimestamp(hour * HOUR_S, zone)
        for sums in (by_hour[local.hour], by_day[local.date()]):
            sums[0] += calls
            sums[1] += listened_s / HOUR_S

    def entry(sums: list[float]) -> dict[str, Any]:
        return {
            "calls": int(sums[0]),
            "listened_h": round(sums[1], 3),
            "calls_per_h": round(sums[0] / sums[1], 3) if sums[1] else None,
        }

    return {
        "by_hour": [{"hour": hour} | entry(sums) for hour, sums in enumerate(by_hour)],
        "by_day": [{"date": day.isoformat()} | entry(by_day[day]) for day in days],
    }


def occupancy(database: sqlite3.Connection, zone: tzinfo = UTC) -> Occupancy:
    """Times from unset clocks belong to no known day, and are left out."""
    table = Occupancy(zone)
    for row in database.execute("SELECT * FROM effort WHERE synced"):
        labels = {label for model in json.loads(row["message"])["models"] for label in model["thresholds"]}
        table.add_effort(row["station"], labels, row["start"], row["end"], row["analysed_s"])
    # Every zone's midnight falls on a quarter of an hour.
    for row in database.execute(
        "SELECT station, label, CAST(at / 900 AS INTEGER) * 900, verdict, count(*) "
        "FROM events NOT INDEXED WHERE synced GROUP BY 1, 2, 3, 4"
    ):
        table.add_events(*row)
    return table
