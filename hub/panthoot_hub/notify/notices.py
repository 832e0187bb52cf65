"""Deciding who is to be told of what. Notices wait in the store until `NotificationSender` has delivered them."""

import hashlib
import sqlite3
from typing import Any

from panthoot_edge.common.database import get_meta, set_meta
from panthoot_hub.notify.old_news import is_old_news, note_first_health
from panthoot_hub.notify.wording import station_name
from panthoot_hub.places import Place
from panthoot_hub.settings import HubSettings, Route
from panthoot_hub.store import summaries


def route_key(route: Route) -> str:
    return hashlib.sha256(f"{route.url.get_secret_value()} {route.technician}".encode()).hexdigest()[:16]


class Dispatcher:
    def __init__(self, settings: HubSettings, places: dict[str, Place]) -> None:
        self._settings, self._places = settings, places
        self._faulty_since: dict[str, float] = {}

    def note_events(self, database: sqlite3.Connection, now: float) -> None:
        """All that it remembers is in the store, so a transaction that is rolled back can simply be run again."""
        done = get_meta(database, "notified", 0)
        routes = [route for route in self._settings.notify if not route.technician]
        query = "SELECT * FROM events WHERE n > ? AND NOT (replay OR imported OR shadow)"
        for event in database.execute(query, (done,)).fetchall() if routes else ():
            late = now - event["at"] > self._settings.late_s or (event["overtaken"] and not event["synced"])
            if late and is_old_news(database, event):
                continue
            keys = {route_key(route) for route in routes if _wants(route, event["station"], event["label"])}
            for key in keys:
                if late or self._is_first_of_its_chorus(database, key, event):
                    database.execute(
                        "INSERT INTO notices VALUES (NULL, ?, ?, ?, ?, NULL)", (key, now, event["n"], late)
                    )
        if (newest := database.execute("SELECT max(n) FROM events").fetchone()[0] or 0) != done:
            set_meta(database, notified=newest)
            database.execute("DELETE FROM rung WHERE at < ?", (now - self._settings.late_s - self._settings.chorus_s,))
        note_first_health(database)

    def note_stations(self, database: sqlite3.Connection, now: float) -> None:
        """A fault that lasts is told once, and so is its end."""
        if not (routes := [route for route in self._settings.notify if route.technician]):
            return
        reported = dict(database.execute("SELECT name, reported FROM stations").fetchall())
        for station in summaries.stations(database, now):
            if _has_only_replayed(database, station):
                continue
            name, fault = station["name"], station["state"] if station["state"] in summaries.FAULTS else None
            if fault is None:
                self._faulty_since.pop(name, None)
            elif now - self._faulty_since.setdefault(name, now) < self._settings.fault_grace_s:
                continue
            if fault != reported[name] and station["state"] != "resting":
                text = f"{station_name(name, self._places)} is " + (
                    f"{fault}: {station['reason']}" if fault else "listening again"
                )
                keys = {route_key(route) for route in routes if _wants(route, name, None)}
                database.executemany(
                    "INSERT INTO notices VALUES (NULL, ?, ?, NULL, 0, ?)", [(key, now, text) for key in keys]
                )
                database.execute("UPDATE stations SET reported = ? WHERE name = ?", (fault, name))

    def _is_first_of_its_chorus(self, database: sqlite3.Connection, key: str, event: sqlite3.Row) -> bool:
        place, own = self._places.get(event["station"], Place()), (key, event["label"], event["at"])
        query = "SELECT station FROM rung WHERE route = ?1 AND label = ?2 AND at > ?3 - ?4 AND at < ?3 + ?4"
        for (station,) in database.execute(query, (*own, self._settings.chorus_s)).fetchall():
            other = self._places.get(station, Place())
            if station == event["station"] or place.is_near(other, self._settings.neighbour_km):
                return False
        database.execute("INSERT INTO rung (route, label, at, station) VALUES (?, ?, ?, ?)", (*own, event["station"]))
        return True


def _has_only_replayed(database: sqlite3.Connection, station: dict[str, Any]) -> bool:
    """A laptop that played a test file has not gone offline. A real station that was left stopped after one has."""
    if not (station["health"] or {}).get("replay"):
        return False
    return not database.execute("SELECT 1 FROM events WHERE station = ? AND NOT replay", (station["name"],)).fetchone()


def _wants(route: Route, station: str, label: str | None) -> bool:
    labels = {own.casefold() for own in route.labels}
    return (not route.stations or station in route.stations) and (
        not labels or label is None or label.casefold() in labels
    )
