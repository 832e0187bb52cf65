"""Calls, and the hours really listened, by the hours and days of a time zone."""

import sqlite3
import time
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta, tzinfo
from itertools import chain, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from panthoot_edge.protocol.messages import HOUR_S, QUARTER_S
from panthoot_hub.store import hours
from panthoot_hub.store.events import IS_BACKGROUND, Filter, as_sql

DEFAULT_DAYS, MOST_DAYS = 30, 1100


def activity(database: sqlite3.Connection, chosen: Filter, zone: tzinfo) -> dict[str, Any]:
    """By hour of the day and by day. By default, the last 30 days with any.

    The calls are the events that the list shows for these days, less those that `left_out` counts.
    """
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
    first_at, last_at = (-(-edge // QUARTER_S) * QUARTER_S for edge in (edges[0], edges[-1])) if edges else (0, 0)
    span = {"since": datetime.fromtimestamp(first_at, UTC), "until": datetime.fromtimestamp(last_at, UTC)}
    chosen = chosen.model_copy(update=span)
    summed = _table(_sums(database, own, edges))
    if chosen.verdict not in (None, "unreviewed") or chosen.shadow == "only":
        summed[:, 1:3] = 0
    starts, *sums = np.concatenate([summed, *_beyond_the_sums(database, chosen)]).T
    day_of = np.searchsorted(midnights, starts, side="right") - 1
    hour_of = ((starts - midnights[day_of]) // HOUR_S).astype(int)
    clocks_change = np.diff(midnights)[day_of] != 24 * HOUR_S
    hour_of[clocks_change] = [datetime.fromtimestamp(start, zone).hour for start in starts[clocks_change]]

    def entries(index_of: Any, count: int) -> Iterator[dict[str, Any]]:
        return map(_entry, *(np.bincount(index_of, amounts, count).tolist() for amounts in sums))

    return {
        "by_hour": [{"hour": hour} | entry for hour, entry in enumerate(entries(hour_of, 24))],
        "by_day": [{"date": str(day)} | entry for day, entry in zip(days, entries(day_of, len(days)), strict=True)],
        "left_out": _left_out(database, chosen),
    }


def _table(rows: Iterable[tuple[Any, ...]]) -> NDArray[np.float64]:
    """Each row is a start, calls, those of them that wait for their effort, and seconds listened."""
    return np.fromiter(chain.from_iterable(rows), float).reshape(-1, 4)


def _beyond_the_sums(database: sqlite3.Connection, chosen: Filter) -> Iterator[NDArray[np.float64]]:
    """The sums know neither verdicts nor shadows. Such events are few, and have indexes of their own."""

    def counted(sign: int, **changes: Any) -> NDArray[np.float64]:
        source, values = as_sql(chosen.model_copy(update=changes))
        is_call = "true" if chosen.verdict == "rejected" else f"NOT ({IS_BACKGROUND})"
        quarters = f"CAST(at / {QUARTER_S} AS INTEGER) * {QUARTER_S}, {sign} * count(*), {sign} * total(NOT listened)"
        query = f"SELECT {quarters}, 0 FROM {source} AND {hours.COUNTS} AND {is_call} GROUP BY 1"
        return _table(database.execute(query, values))

    if chosen.verdict not in (None, "unreviewed") or chosen.shadow == "only":
        yield counted(1)
        return
    if chosen.shadow:
        yield counted(1, shadow="only")
    if chosen.verdict:
        yield counted(-1, shadow=None, verdict="reviewed")


def _left_out(database: sqlite3.Connection, chosen: Filter) -> dict[str, int]:
    def count(condition: str, index: str | None = None, **changes: Any) -> int:
        source, values = as_sql(chosen.model_copy(update=changes), index)
        return int(database.execute(f"SELECT count(*) FROM {source} AND {condition}", values).fetchone()[0])

    has_rejected = chosen.verdict in (None, "reviewed")
    return {
        "rejected": count(f"{hours.COUNTS} AND {IS_BACKGROUND}", verdict="reviewed") if has_rejected else 0,
        "without_true_time": count("(replay OR NOT synced)", "untimed_events"),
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
