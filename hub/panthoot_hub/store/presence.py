"""When a station was last alive. A message may have waited in the broker all night, so its arrival does not say."""

import sqlite3
from datetime import datetime

from panthoot_edge.protocol.messages import Health

JITTER_S = 30


def note_station(database: sqlite3.Connection, station: str, now: float, *, retained: bool) -> None:
    """For any message. Its arrival stands in for the station's own word only until there is one; 0 is unknown."""
    database.execute(
        "INSERT INTO stations (name, seen) VALUES (?1, ?2) ON CONFLICT DO UPDATE SET seen = ?2 "
        "WHERE health IS NULL AND seen < ?2",
        (station, 0 if retained else now),
    )


def note_alive(database: sqlite3.Connection, station: str, time: datetime, now: float) -> None:
    """`time` is by the station's clock, which was set."""
    database.execute(
        "UPDATE stations SET seen = max(seen, min(?, ? + coalesce(behind_s, 0))) "
        "WHERE name = ? AND json_extract(health, '$.clock_synced')",
        (now, time.timestamp(), station),
    )


def note_health(database: sqlite3.Connection, health: Health, now: float, *, retained: bool) -> None:
    row = database.execute("SELECT * FROM stations WHERE name = ?", (health.station,)).fetchone()
    if row["health"] == (text := health.payload()):  # the broker repeats a retained message at each connection
        return
    lag_s = now - health.time.timestamp()
    behind_s = _behind_s(row, health, lag_s, retained)
    if behind_s is None:
        at, seen = now, row["seen"]
    else:
        at = health.time.timestamp() + behind_s
        seen = max(at, row["seen"]) if row["health"] else at
    database.execute(
        "UPDATE stations SET health = ?, health_at = ?, seen = ?, lag_s = ?, behind_s = ? WHERE name = ?",
        (text, at, seen, lag_s, behind_s, health.station),
    )


def _behind_s(row: sqlite3.Row, health: Health, lag_s: float, retained: bool) -> float | None:
    """How far the station's clock is behind the hub's, if that can be known.

    Two messages that arrive as far apart as they were made have not waited. Those that have, arrive in a rush.
    """
    known_s: float | None = 0 if health.clock_synced else None
    if row["lag_s"] is not None and _same_clock(last := Health.model_validate_json(row["health"]), health):
        apart_s, known_s = (health.time - last.time).total_seconds(), row["behind_s"]
        allowed_s = apart_s / 4 if known_s is None else min(apart_s / 4, JITTER_S)
        if not retained and apart_s >= 1 and abs(lag_s - row["lag_s"]) < allowed_s:
            return lag_s
    return None if known_s is None else min(known_s, lag_s)


def _same_clock(one: Health, other: Health) -> bool:
    if one.clock_synced or other.clock_synced:
        return one.clock_synced == other.clock_synced
    return abs((other.time - one.time).total_seconds() - (other.uptime_s - one.uptime_s)) < 5
