"""What the technician is told: stations that fail, and routes that can never ring."""

import json
import logging
import sqlite3
from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any

from panthoot_edge.common.database import get_meta, set_meta
from panthoot_edge.common.errors import listed
from panthoot_edge.common.text import printable
from panthoot_hub.notify.notices import route_key
from panthoot_hub.places import Places
from panthoot_hub.settings import HubSettings
from panthoot_hub.store import summaries

log = logging.getLogger(__name__)
Station = dict[str, Any]


class FaultWatch:
    def __init__(self, settings: HubSettings, places: Places) -> None:
        self._settings, self._places = settings, places
        self._routes = [route for route in settings.notify if route.technician]
        self._faulty_since: dict[str, float] = {}
        self.route_problems: dict[str, float] = {}
        """Each with the time since which it has stood."""

    def note_stations(self, database: sqlite3.Connection, now: float) -> None:
        if self._settings.notify:
            stations = summaries.stations(database, now)
            self._note_routes(database, stations, now)
            if self._routes:
                self._note_faults(database, stations, now)

    def _note_faults(self, database: sqlite3.Connection, stations: list[Station], now: float) -> None:
        """A fault that lasts is told once, and so is its end."""
        reported = dict(database.execute("SELECT name, reported FROM stations").fetchall())
        for station in stations:
            if _has_only_replayed(database, station):
                continue
            name, fault = station["name"], station["state"] if station["state"] in summaries.FAULTS else None
            if fault is None:
                self._faulty_since.pop(name, None)
            elif now - self._faulty_since.setdefault(name, now) < self._settings.fault_grace_s:
                continue
            if fault != reported[name] and station["state"] != "resting":
                state = f"{fault}: {station['reason']}" if fault else "listening again"
                self._tell(database, f"{self._places.title_of(name)} is {state}", now, name)
                database.execute("UPDATE stations SET reported = ? WHERE name = ?", (fault, name))

    def _note_routes(self, database: sqlite3.Connection, stations: list[Station], now: float) -> None:
        found = dict(route_problems(self._settings, self._places, stations))
        old, told = self.route_problems, json.loads(get_meta(database, "route_problems", "[]"))
        self.route_problems = {text: old.get(text, now) for text in found.values()}
        for text in self.route_problems.keys() - old.keys():
            log.warning("%s", text)
        lasting = [key for key, text in found.items() if now - old.get(text, now) >= self._settings.fault_grace_s]
        for key in (key for key in lasting if key not in told):
            self._tell(database, found[key], now)
        if (now_told := sorted({*lasting, *found.keys() & told})) != told:
            set_meta(database, route_problems=json.dumps(now_told))

    def _tell(self, database: sqlite3.Connection, text: str, now: float, station: str | None = None) -> None:
        keys = {route_key(route) for route in self._routes if station is None or route.covers(station)}
        query = "INSERT INTO notices (route, queued, late, text) VALUES (?, ?, 0, ?)"
        database.executemany(query, [(key, now, text) for key in keys])


def route_problems(settings: HubSettings, places: Places, stations: list[Station]) -> Iterator[tuple[str, str]]:
    """A key and a sentence for each label or station that a route waits for in vain.

    Nothing is said while no station has told what it listens for. A model in shadow raises nothing.
    """
    raised = {
        own["name"]: {label for model in own["health"]["models"] for label in model["thresholds"]}
        for own in stations
        if own["health"]
    }
    known = {*places.stations, *(own["name"] for own in stations)}
    for route in settings.notify if raised else ():
        name, key = settings.name_of(route).capitalize(), route_key(route)
        for station in (station for station in route.stations if station not in known):
            guess = "".join(f" Did you mean {close!r}?" for close in get_close_matches(station, known, 1))
            yield f"{key} at {station}", printable(f"{name} names the station {station!r}, which is unknown.{guess}")
        theirs = [labels for station, labels in raised.items() if route.covers(station)]
        if route.technician or not theirs:
            continue
        labels, whose = sorted(set[str]().union(*theirs)), "none of its stations" if route.stations else "no station"
        offered = f"They listen for {listed(labels)}."
        for label in route.labels:
            if label.casefold() not in map(str.casefold, labels):
                text = f"{name} names the label {label!r}, which {whose} can raise. {offered}"
                yield f"{key} {label}", printable(f"{text} Correct the label, or give a station a model that has it.")
        wanted = [label for label in labels if not route.labels or label.casefold() in map(str.casefold, route.labels)]
        needs_threats = route.escalate_after_s or (route.is_earthranger and not route.labels)
        if needs_threats and wanted and not any(map(settings.is_threat, wanted)):
            text = f"{name} is told only of threats, and {listed(wanted)} is not among them."
            yield f"{key} threats", printable(f"{text} Name your threats in the setting `threats`.")


def _has_only_replayed(database: sqlite3.Connection, station: Station) -> bool:
    """A laptop that played a test file has not gone offline. A real station that was left stopped after one has."""
    if not (station["health"] or {}).get("replay"):
        return False
    return not database.execute("SELECT 1 FROM events WHERE station = ? AND NOT replay", (station["name"],)).fetchone()
