"""Calls, and the hours really listened, by the hours and days of a time zone."""

import sqlite3
import time
from collections.abc import Iterator
from datetime import datetime, timedelta, tzinfo
from itertools import chain, pairwise
from typing import Any

import numpy as np

from panthoot_edge.protocol.messages import HOUR_S, QUARTER_S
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
    dates = [*days, last + timedelta(days=1)]
    midnights = np.array([datetime.combine(day, datetime.min.time(), zone).timestamp() for day in dates])

    edges = [max(midnights[0], since or 0), *midnights[1:-1], until] if days else []
    starts, *sums = np.fromiter(chain.from_iterable(_sums(database, own, edges)), float).reshape(-1, 4).T
    day_of = np.searchsorted(midnights, starts, side="right") - 1
    hour_of = ((starts - midnights[day_of]) // HOUR_S).astype(int)
    clocks_change = np.diff(midnights)[day_of] != 24 * HOUR_S
    hour_of[clocks_change] = [datetime.fromtimestamp(start, zone).hour for start in starts[clocks_change]]

    def entries(index_of: Any, count: int) -> Iterator[dict[str, Any]]:
        return map(_entry, *(np.bincount(index_of, amounts, count).tolist() for amounts in sums))

    return {
        "by_hour": [{"hour": hour} | entry for hour, entry in enumerate(entries(hour_of, 24))],
        "by_day": [{"date": str(day)} | entry for day, entry in zip(days, entries(day_of, len(days)), strict=True)],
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
