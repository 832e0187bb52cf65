"""The part of the API with which rangers see, take and close incidents."""

import sqlite3
import time
from collections.abc import Callable, Iterator
from datetime import datetime, tzinfo
from typing import Annotated, Any

from fastapi import FastAPI, HTTPException, Query, Request, Response
from pydantic import BaseModel, StringConstraints

from panthoot_edge.common.labels import LONGEST
from panthoot_edge.tables.verdicts import spelt_like
from panthoot_hub.places import Places
from panthoot_hub.store import events, hearing, incidents
from panthoot_hub.store.database import Store
from panthoot_hub.web.answers import Chosen, polled
from panthoot_hub.web.attachments import csv_file

Incident = dict[str, Any]
Person = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=60)]
MOST_THREATS = 50
COLUMNS = (
    *("incident", "label", "first_heard", "last_heard", "stations", "places", "first", "loudest", "state"),
    *("taken_by", "taken_at", "closed_by", "closed_at", "outcome", "verdict", "note"),
)


class Taking(BaseModel):
    by: Person
    over: bool = False
    """Also if somebody else has it."""


class Closing(BaseModel):
    by: Person
    outcome: incidents.Outcome
    label: Annotated[str, StringConstraints(strip_whitespace=True, max_length=LONGEST)] = ""
    note: Annotated[str, StringConstraints(strip_whitespace=True, max_length=2000)] = ""


def add_incidents(app: FastAPI, store: Store, places: Places) -> None:
    def described(database: sqlite3.Connection, n: int) -> Incident:
        return hearing.describe(database, _found(database, n), places)

    def changed(n: int, change: Callable[[sqlite3.Connection, sqlite3.Row], None]) -> Incident:
        with store.writing() as database:
            change(database, _found(database, n))
            return described(database, n)

    @app.get("/api/threats")
    def open_threats(request: Request) -> Response:
        with store.reading() as database:
            first, count = incidents.open_threats(database, time.time(), MOST_THREATS)
            shown = [hearing.describe(database, own, places) for own in first]
        return polled(request, {"incidents": shown, "open": count})

    @app.get("/api/incidents")
    def incidents_of_events(page: Annotated[events.Page, Query()], request: Request) -> Response:
        with store.reading() as database:
            numbers = dict.fromkeys(n for (n,) in events.select_events(database, page.in_zone(places.zone), "incident"))
            return polled(request, {"incidents": [described(database, n) for n in numbers if n]})

    @app.get("/api/incidents.csv")
    def download_threats(chosen: Chosen) -> Response:
        def rows() -> Iterator[Incident]:
            source, values = events.as_sql(chosen.in_zone(places.zone), "events_by_incident")
            fits = f"EXISTS (SELECT 1 FROM {source} AND incident = incidents.n)"
            with store.reading() as database:
                query = f"SELECT * FROM incidents WHERE threat AND {fits} ORDER BY first_at DESC"
                for own in database.execute(query, values):
                    yield _row(hearing.describe(database, own, places), places.zone)

        return csv_file("threats.csv", rows(), COLUMNS)

    @app.get("/api/incidents/{n}")
    def one_incident(n: int) -> Incident:
        with store.reading() as database:
            return described(database, n)

    @app.post("/api/incidents/{n}/take")
    def take(n: int, given: Taking) -> Incident:
        return changed(n, lambda database, own: incidents.take(database, own, given.by, time.time(), over=given.over))

    @app.post("/api/incidents/{n}/give-back")
    def give_back(n: int) -> Incident:
        return changed(n, lambda database, own: incidents.give_back(database, own, time.time()))

    @app.post("/api/incidents/{n}/close")
    def close(n: int, given: Closing) -> Incident:
        def change(database: sqlite3.Connection, own: sqlite3.Row) -> None:
            label = spelt_like(given.label, [own["label"], *events.labels(database)])
            incidents.close(database, own, given.outcome, time.time(), by=given.by, note=given.note, label=label)

        return changed(n, change)

    @app.post("/api/incidents/{n}/reopen")
    def reopen(n: int) -> Incident:
        return changed(n, incidents.reopen)


def _found(database: sqlite3.Connection, n: int) -> sqlite3.Row:
    if (row := incidents.find_incident(database, n)) is None:
        raise HTTPException(404, "there is no such incident")
    return row


def _row(incident: Incident, zone: tzinfo) -> Incident:
    def local(name: str) -> str | None:
        return incident[name] and f"{datetime.fromisoformat(incident[name]).astimezone(zone):%Y-%m-%d %H:%M:%S}"

    def every(name: str) -> str:
        return "; ".join(dict.fromkeys(own[name] for own in incident["stations"] if own[name]))

    times = {"first_heard": local("first_at"), "last_heard": local("last_at")}
    times |= {"taken_at": local("taken_at"), "closed_at": local("closed_at")}
    return incident | times | {"incident": incident["n"], "stations": every("name"), "places": every("place")}
