"""Calls, and the hours really listened, by the hours and days of a time zone."""

import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterator
from datetime import date, datetime, timedelta, tzinfo
from itertools import pairwise
from typing import Any

from panthoot_edge.station.effort import HOUR_S, QUARTER_S
from panthoot_hub.store.events import Filter

DEFAULT_DAYS, MOST_DAYS = 30, 1100


def activity(database: sqlite3.Connection, chosen: Filter, zone: tzinfo) -> dict[str, Any]:
    """By hour of the day and by day. By default, the last 30 days with any."""
    own = (chosen.station or "", chosen.label or "")
    newest = "SELECT max(hour) FROM hours WHERE station = ? AND label = ? AND hour <= ?"
    latest = database.execute(newest, (*own, time.time() // HOUR_S + 24)).fetchone()[0] or time.time() // HOUR_S
    until = min(max(chosen.until.timestamp() if chosen.until else (latest + 1) * HOUR_S, 1e8), 3e10)
    last = datetime.fromtimestamp(until - 1, zone).date()
    since = min(chosen.since.timestamp(), 3e10) if chosen.since and chosen.since.year > 1970 else None
    count = (last - datetime.fromtimestamp(since, zone).date()).days + 1 if since else DEFAULT_DAYS
    days = [last - timedelta(days=back) for back in reversed(range(min(count, MOST_DAYS)))]
    midnights = [datetime.combine(day, datetime.min.time(), zone).timestamp() for day in days]

    by_hour, by_day = [[0.0] * 3 for _ in range(24)], defaultdict[date, list[float]](lambda: [0] * 3)
    edges = [max(midnights[0], since or 0), *midnights[1:], until] if days else []
    for start, calls, waiting, listened_s in _sums(database, own, edges):
        local = datetime.fromtimestamp(start, zone)
        for sums in (by_hour[local.hour], by_day[local.date()]):
            sums[0] += calls
            sums[1] += waiting
            sums[2] += listened_s
    return {
        "by_hour": [{"hour": hour} | _entry(*sums) for hour, sums in enumerate(by_hour)],
        "by_day": [{"date": day.isoformat()} | _entry(*by_day[day]) for day in days],
    }


def _sums(
    database: sqlite3.Connection, own: tuple[str, str], edges: list[float]
) -> Iterator[tuple[int, int, int, float]]:
    """Between the first edge and the last, for each UTC hour, cut at every quarter on which an edge ever falls."""
    quarters = [-int(-edge // QUARTER_S) for edge in edges]
    for first, after in pairwise(sorted({0, 4, *(quarter % 4 for quarter in quarters)}) if edges else ()):
        sums = ", ".join(
            " + ".join(f"{name}_{part}" for part in range(first, after)) for name in ("calls", "waiting", "listened_s")
        )
        yield from database.execute(
            f"SELECT hour * {HOUR_S} + {first * QUARTER_S}, {sums} FROM hours "
            "WHERE station = ? AND label = ? AND hour >= ? AND hour < ?",
            (*own, (quarters[0] - first) / 4, (quarters[-1] - first) / 4),
        )


def _entry(calls: float, waiting: float, listened_s: float) -> dict[str, Any]:
    """A call is set against listening only once the listening in which it was heard has been reported."""
    return {
        "calls": int(calls),
        "calls_awaiting_effort": int(waiting),
        "listened_h": round(listened_s / HOUR_S, 3),
        "calls_per_h": round((calls - waiting) * HOUR_S / listened_s, 3) if listened_s > 1e-3 else None,
    }
