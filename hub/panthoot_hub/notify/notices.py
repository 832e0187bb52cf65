"""Deciding who is to be told of what. Notices wait in the store until a sender has delivered them."""

import hashlib
import json
import math
import sqlite3
from collections import defaultdict

from panthoot_edge.common.database import get_meta, set_meta
from panthoot_hub.notify.old_news import is_old_news, note_first_health
from panthoot_hub.places import Places
from panthoot_hub.settings import HubSettings, Route
from panthoot_hub.store import incidents
from panthoot_hub.store.events import END_AT

END_COMES_S = 5
"""An event's end is on its way for about this long after the station's rule has let it end."""
STALE_S = 3600
"""A threat that reaches the hub this late is not rung again, and neither is one whose reminder is this overdue."""
UNDECIDED_S = 86400
_EVENT = f"SELECT *, {END_AT} - at AS lasted_s FROM events"


def route_key(route: Route) -> str:
    """Entries with one address and purpose share their queue, so that nobody is told of one thing twice."""
    purpose = f"{route.technician}" + (f" {route.escalate_after_s:g}" if route.escalate_after_s else "")
    address = route.url.get_secret_value()
    if route.is_earthranger:  # what waits for it outlasts a new token
        address = address.strip().rpartition("@")[2]
    return hashlib.sha256(f"{address} {purpose}".encode()).hexdigest()[:16]


def routes_by_key(settings: HubSettings) -> dict[str, list[Route]]:
    found = defaultdict[str, list[Route]](list)
    for route in settings.notify:
        found[route_key(route)].append(route)
    return dict(found)


class Dispatcher:
    """All that it remembers is in the store, so a transaction that is rolled back can simply be run again."""

    def __init__(self, settings: HubSettings, places: Places) -> None:
        self._settings, self._places, self._routes = settings, places, routes_by_key(settings)
        self._first_keys = [key for key, (route, *_) in self._routes.items() if not route.escalate_after_s]

    def note_events(self, database: sqlite3.Connection, now: float) -> None:
        done = get_meta(database, "notified", 0)
        query = "SELECT n, station, label, at FROM events WHERE n > ? AND NOT (replay OR imported OR shadow)"
        for event in database.execute(query, (done,)).fetchall():
            keys = [key for key in self._first_keys if self._wanting(key, event)]
            if keys or now - event["at"] < incidents.RECENT_S or self._settings.is_threat(event["label"]):
                self._note_event(database, event["n"], keys, now)
        if (newest := database.execute("SELECT max(n) FROM events").fetchone()[0] or 0) != done:
            set_meta(database, notified=newest)
        self._decide(database, now)
        note_first_health(database)

    def note_untaken(self, database: sqlite3.Connection, now: float) -> None:
        """A threat that nobody takes rings once more where it rang, and once at each route that waits for that."""
        settings = self._settings
        query = (
            "SELECT incident, min(first_rung) AS since FROM rung JOIN incidents ON n = incident "
            f"WHERE {incidents.OPEN_THREAT} AND taken_by IS NULL GROUP BY incident"
        )
        for n, since in database.execute(query).fetchall():
            rung = {row["route"]: row for row in database.execute("SELECT * FROM rung WHERE incident = ?", (n,))}
            for key, (route, *_) in self._routes.items():
                if key in rung and rung[key]["reminded"]:
                    continue
                if route.escalate_after_s:
                    due = since + route.escalate_after_s
                else:
                    due = rung[key]["last_rung"] + (settings.ring_again_s or math.inf) if key in rung else math.inf
                if due <= now < due + STALE_S and (event := self._latest_for(database, key, n, now)):
                    self._ring(database, key, event, now, untaken_since=since)
        database.execute(
            "DELETE FROM rung WHERE last_rung < ?1 - ?2 AND NOT EXISTS "
            f"(SELECT 1 FROM incidents WHERE n = incident AND {incidents.OPEN_THREAT} AND last_at > ?1 - ?3)",
            (now, settings.late_s + settings.chorus_s, 2 * incidents.RECENT_S),
        )

    def _note_event(self, database: sqlite3.Connection, n: int, keys: list[str], now: float) -> None:
        event = database.execute(f"{_EVENT} WHERE n = ?", (n,)).fetchone()
        incidents.place_event(database, event, self._settings, self._places)
        late = now - event["at"] > self._settings.late_s or (event["overtaken"] and not event["synced"])
        if keys and not (late and is_old_news(database, event)):
            query = "INSERT OR IGNORE INTO undecided VALUES (?, ?, ?, ?)"
            database.executemany(query, [(n, key, now, late) for key in keys])

    def _wanting(self, key: str, event: sqlite3.Row) -> list[Route]:
        routes = self._routes.get(key, ())
        return [route for route in routes if self._settings.wants(route, event["station"], event["label"])]

    def _decide(self, database: sqlite3.Connection, now: float) -> None:
        """An event's score and length are final only at its end, so one that falls short is looked at until then."""
        for n, key, since, late in database.execute("SELECT * FROM undecided ORDER BY event").fetchall():
            event = database.execute(f"{_EVENT} WHERE n = ?", (n,)).fetchone()
            if is_enough := any(_is_enough(route, event, now, since) for route in self._wanting(key, event)):
                self._tell(database, key, event, now, late=late)
            if is_enough or event["ended"] or now - since > UNDECIDED_S:
                database.execute("DELETE FROM undecided WHERE event = ? AND route = ?", (n, key))

    def _tell(self, database: sqlite3.Connection, key: str, event: sqlite3.Row, now: float, *, late: bool) -> None:
        if self._routes[key][0].is_earthranger:
            database.execute(
                "INSERT OR IGNORE INTO earthranger (route, incident, event, at, reference) VALUES (?, ?, ?, ?, ?)",
                (key, event["incident"], event["n"], event["at"], _reference(event)),
            )
            return
        query = "SELECT taken_by IS NOT NULL OR closed_at IS NOT NULL FROM incidents WHERE n = ?"
        is_in_hand = database.execute(query, (event["incident"],)).fetchone()[0]
        query = "SELECT at FROM rung WHERE incident = ? AND route = ?"
        rang = database.execute(query, (event["incident"], key)).fetchone()
        if late or not rang or not (is_in_hand or abs(event["at"] - rang["at"]) < self._settings.chorus_s):
            self._ring(database, key, event, now, late=late)

    def _ring(
        self,
        database: sqlite3.Connection,
        key: str,
        event: sqlite3.Row,
        now: float,
        *,
        late: bool = False,
        untaken_since: float | None = None,
    ) -> None:
        query = "INSERT INTO notices (route, queued, event, late, untaken_since) VALUES (?, ?, ?, ?, ?)"
        database.execute(query, (key, now, event["n"], late, untaken_since))
        if late and now - event["at"] > STALE_S:
            return
        # What waits for a digest has not rung yet, and must not keep a new alert quiet.
        database.execute(
            "INSERT INTO rung VALUES (?1, ?2, ?3, ?4, ?4, ?5) ON CONFLICT DO UPDATE "
            "SET at = iif(?5, at, max(at, ?3)), last_rung = ?4, reminded = max(reminded, ?5)",
            (event["incident"], key, 0 if late else event["at"], now, untaken_since is not None),
        )

    def _latest_for(self, database: sqlite3.Connection, key: str, incident: int, now: float) -> sqlite3.Row | None:
        own = database.execute(f"{_EVENT} WHERE incident = ? ORDER BY at DESC", (incident,)).fetchall()
        fitting = (event for event in own for route in self._wanting(key, event) if _is_enough(route, event, now, 0))
        return next(fitting, None)


def _is_enough(route: Route, event: sqlite3.Row, now: float, arrived: float) -> bool:
    """An event whose end has not come when it should have has lasted long enough, or its link is dead. Both ring."""
    least_s = route.min_duration_s
    is_overdue = now - event["at"] > least_s + min(least_s / 10, 10) + END_COMES_S and now - arrived > END_COMES_S
    is_long = not least_s or (event["lasted_s"] >= least_s if event["ended"] else is_overdue)
    return bool(is_long and event["score"] >= route.min_score)


def _reference(event: sqlite3.Row) -> str:
    """From the station's own names, so that a second hub, or one that lost its store, gives the same."""
    names = [event["station"], json.loads(event["message"])["id"], event["label"]]
    names += [int(event["at"] // 86400)] * event["synced"]  # a card that is put back uses its ids again
    return f"panthoot-{hashlib.sha256(json.dumps(names).encode()).hexdigest()[:20]}"
