"""Telling old news from an alert that a dead link has held up. Both are late, but only one is still to be told.

A station's health says how far the broker has taken its messages. What it had taken before this store began went to
an earlier hub or to `watch`, and comes here only because the hub asks for all that it lacks.
"""

import json
import math
import sqlite3
from datetime import datetime

from panthoot_edge.common.database import get_meta


def note_first_health(database: sqlite3.Connection) -> None:
    """Only after the events that came before it have been judged: health counts those as sent, too."""
    database.execute(
        "INSERT INTO first_health SELECT name, health FROM stations "
        "WHERE name NOT IN (SELECT station FROM first_health) AND health IS NOT NULL"
    )


def is_old_news(database: sqlite3.Connection, event: sqlite3.Row) -> bool:
    """In doubt it is not."""
    first = database.execute("SELECT health FROM first_health WHERE station = ?", (event["station"],)).fetchone()
    if not first or not first["health"]:
        return False
    health, message = json.loads(first["health"]), json.loads(event["message"])
    if event["synced"] and event["at"] > min(get_meta(database, "first_health_since"), _utc(health["time"])):
        return False
    if message["stream"] == health["stream"]:
        if message["seq"] > health["seq"]:
            return False
        if message["seq"] < (health.get("oldest_waiting_seq") or math.inf):
            return True
    # Beside messages that wait, such as effort that nobody subscribed to, later alerts may have gone.
    sent_until = _utc(health.get("sent_until")) if health["outbox"] else math.inf
    return bool(event["synced"] and event["at"] < sent_until)


def _utc(time: str | None) -> float:
    return datetime.fromisoformat(time).timestamp() if time else -math.inf
