"""Incidents: the events of one sound as neighbours heard it, and what rangers do about it."""

import sqlite3
from typing import Any, Literal

from panthoot_edge.common.errors import PanthootError
from panthoot_edge.common.labels import BACKGROUND, UNSURE
from panthoot_hub.places import Places
from panthoot_hub.settings import HubSettings
from panthoot_hub.store import events

Outcome = Literal["found", "nothing_found", "false_alarm"]
OPEN_THREAT = "threat AND closed_at IS NULL AND NOT rejected"
RECENT_S = 86400
"""An open threat that was last heard longer ago is still listed, but after the others."""


def place_event(database: sqlite3.Connection, event: sqlite3.Row, settings: HubSettings, places: Places) -> None:
    """Put a new event into the incident that it belongs to, or into one of its own.

    A chorus is over after `chorus_s`. A threat goes on while it is heard again, until it is closed or rejected.
    """
    at, label, is_threat = event["at"], event["label"], settings.is_threat(event["label"])
    within_s = max(settings.incident_s * is_threat, settings.chorus_s)
    recent = database.execute(
        "SELECT * FROM incidents WHERE label = ?1 AND last_at > ?2 - ?3 AND last_at < ?2 + ?4 AND first_at < ?2 + ?3 "
        "AND (threat OR first_at > ?2 - ?3) AND (closed_at IS NULL OR closed_at > ?2) "
        "AND (NOT rejected OR last_at > ?2 - ?5) "
        "ORDER BY closed_at IS NOT NULL, abs(first_at - ?2)",
        (label, at, within_s, 7 * 86400 if is_threat else within_s + 3600, settings.chorus_s),
    ).fetchall()
    incident = next((own for own in recent if _is_within_earshot(database, own, event, settings, places)), None)
    if incident is None:
        query = "INSERT INTO incidents (label, threat, first_at, last_at) VALUES (?, ?, ?, ?) RETURNING *"
        incident = database.execute(query, (label, is_threat, at, at)).fetchone()
    events.update(database, event, incident=incident["n"])
    if incident["verdict"]:
        _pass_on_verdict(database, incident["n"], incident["verdict"])


def _is_within_earshot(
    database: sqlite3.Connection, incident: sqlite3.Row, event: sqlite3.Row, settings: HubSettings, places: Places
) -> bool:
    """Beside one of its stations, and not too far from the first: otherwise a dawn chorus would cross the park."""
    query = "SELECT station FROM events WHERE incident = ? GROUP BY station ORDER BY min(n)"
    stations = [station for (station,) in database.execute(query, (incident["n"],))]
    if event["station"] in stations:
        return True
    own, others = places.of(event["station"], event["at"]), [places.of(name, event["at"]) for name in stations]
    km = settings.neighbour_km
    return own.is_near(others[0], 2 * km) and any(own.is_near(other, km) for other in others)


def find_incident(database: sqlite3.Connection, n: int) -> sqlite3.Row | None:
    query = "SELECT * FROM incidents WHERE n = ?"
    row: sqlite3.Row | None = database.execute(query, (min(max(n, 0), 2**62),)).fetchone()
    return row


def open_threats(database: sqlite3.Connection, now: float, most: int) -> tuple[list[sqlite3.Row], int]:
    """Those that need somebody come first. Also gives how many there are in all."""
    source = f"incidents INDEXED BY open_threats WHERE {OPEN_THREAT}"
    order = "last_at < ? AND taken_by IS NULL, taken_by IS NOT NULL, first_at DESC"
    query = f"SELECT * FROM {source} ORDER BY {order} LIMIT ?"
    first = database.execute(query, (now - RECENT_S, most)).fetchall()
    return first, database.execute(f"SELECT count(*) FROM {source}").fetchone()[0]


def take(database: sqlite3.Connection, incident: sqlite3.Row, by: str, now: float, *, over: bool = False) -> None:
    """Of two who set out at once, the second is told of the first."""
    _refuse_if_closed(incident)
    if incident["taken_by"] not in (None, by) and not over:
        raise PanthootError(f"{incident['taken_by']} has already taken this incident.")
    if incident["taken_by"] != by:
        _change(database, incident, taken_by=by, taken_at=now)


def give_back(database: sqlite3.Connection, incident: sqlite3.Row, now: float) -> None:
    """Nobody has it then, so it rings again in the usual time."""
    _refuse_if_closed(incident)
    if incident["taken_by"]:
        _change(database, incident, taken_by=None, taken_at=None)
        query = "UPDATE rung SET first_rung = ?1, last_rung = ?1, reminded = 0 WHERE incident = ?2"
        database.execute(query, (now, incident["n"]))


def close(
    database: sqlite3.Connection,
    incident: sqlite3.Row,
    outcome: Outcome,
    now: float,
    *,
    by: str,
    note: str = "",
    label: str | None = None,
) -> None:
    """`label` is what was found, where that is not what was heard. A patrol that finds nothing proves nothing."""
    verdict = {"found": label or incident["label"], "nothing_found": UNSURE, "false_alarm": BACKGROUND}[outcome]
    closing = {"closed_by": by, "outcome": outcome, "verdict": verdict, "note": note}
    if any(incident[name] != value for name, value in closing.items()):  # a phone may send it twice
        _refuse_if_closed(incident)
        _change(database, incident, closed_at=now, **closing)
        _pass_on_verdict(database, incident["n"], verdict)


def reopen(database: sqlite3.Connection, incident: sqlite3.Row) -> None:
    _change(database, incident, closed_by=None, closed_at=None, outcome=None, verdict=None, note=None)
    query = "SELECT * FROM events WHERE incident = ? AND by_outcome"
    for event in database.execute(query, (incident["n"],)).fetchall():
        events.set_verdict(database, event, None)


def _pass_on_verdict(database: sqlite3.Connection, n: int, verdict: str) -> None:
    """What somebody has said of one event, after hearing its clip, stands."""
    for event in database.execute("SELECT * FROM events WHERE incident = ? AND verdict IS NULL", (n,)).fetchall():
        events.set_verdict(database, event, verdict, by_outcome=True)


def _refuse_if_closed(incident: sqlite3.Row) -> None:
    if incident["closed_at"] is not None:
        raise PanthootError(f"{incident['closed_by']} has already closed this incident. Open it again to change that.")


def _change(database: sqlite3.Connection, incident: sqlite3.Row, **changes: Any) -> None:
    query = f"UPDATE incidents SET {', '.join(f'{name} = ?' for name in changes)} WHERE n = ?"
    database.execute(query, (*changes.values(), incident["n"]))
    events.note_change(database, incident["n"])
