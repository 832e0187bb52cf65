"""An incident as it is shown: who heard it, who first, and who loudest.

It never has a position of its own. Sound covers 340 m in a second, and neither the stations' clocks nor the moment at
which a model notices a sound are better than that.
"""

import sqlite3
from typing import Any

from panthoot_edge.common.text import iso
from panthoot_hub.places import Places
from panthoot_hub.store.events import END_AT

LEAD_S = 2
"""A station is first only by more than two clocks may differ."""
LOUDER_DB, CLEARER = 3, 0.05
OUTCOMES = {"found": "found", "nothing_found": "nothing was found", "false_alarm": "false alarm"}


def describe(database: sqlite3.Connection, incident: sqlite3.Row, places: Places) -> dict[str, Any]:
    rows = database.execute(
        f"SELECT station, min(n) AS event, count(*) AS alerts, min(at) AS at, max({END_AT}) AS last_at, "
        "min(synced) AS synced, max(score) AS score, max(json_extract(message, '$.level_db')) AS level_db "
        "FROM events WHERE incident = ? GROUP BY station ORDER BY at, station",
        (incident["n"],),
    ).fetchall()
    own = {name: incident[name] for name in ("n", "label", "taken_by", "closed_by", "outcome", "verdict", "note")}
    times = {name: incident[name] and iso(incident[name]) for name in ("first_at", "last_at", "taken_at", "closed_at")}
    has_levels, has_clocks = all(row["level_db"] is not None for row in rows), all(row["synced"] for row in rows)
    leaders = {
        "first": _ahead({row["station"]: -row["at"] for row in rows}, LEAD_S) if has_clocks else None,
        "loudest": _ahead({row["station"]: row["level_db"] for row in rows}, LOUDER_DB) if has_levels else None,
        "clearest": None if has_levels else _ahead({row["station"]: row["score"] for row in rows}, CLEARER),
    }
    facts = {"threat": bool(incident["threat"]), "state": state_of(incident)}
    return own | times | facts | leaders | {"stations": [_station(row, places) for row in rows]}


def state_of(incident: sqlite3.Row) -> str:
    if incident["closed_at"] is not None:
        return "closed"
    return "rejected" if incident["rejected"] else "taken" if incident["taken_by"] else "open"


def _station(row: sqlite3.Row, places: Places) -> dict[str, Any]:
    place = places.of(row["station"], row["at"])
    own = {name: row[name] for name in ("event", "alerts", "score", "level_db")}
    times = {"first_at": iso(row["at"]), "last_at": iso(row["last_at"]), "clock_synced": bool(row["synced"])}
    return {"name": row["station"], "place": place.name, "position": place.position} | own | times


def _ahead(amounts: dict[str, float], by: float) -> str | None:
    """The station with the most, if there are others and it is that far ahead of them."""
    best, *others = sorted(amounts, key=amounts.__getitem__, reverse=True)
    return best if others and round(amounts[best] - amounts[others[0]], 3) >= by else None
