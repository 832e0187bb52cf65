"""The API, which `docs/hub-api.md` describes, and the page that uses it: for a hub, a scan or a search."""

import sqlite3
import time
from collections.abc import Callable, Iterator
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

from fastapi import FastAPI, Query, Request, Response
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles

from panthoot_edge import __version__
from panthoot_edge.archive import occupancy_table as occupancy
from panthoot_edge.archive.search_loop import SearchLoop
from panthoot_edge.common.database import get_meta
from panthoot_edge.common.errors import PanthootError
from panthoot_hub.places import Place
from panthoot_hub.review import downloads
from panthoot_hub.review.precision import precision
from panthoot_hub.review.searching import Search
from panthoot_hub.review.stored import Alerts, ScanEvents
from panthoot_hub.review.stretches import Event, NoSuchEvent, Review
from panthoot_hub.service import Hub
from panthoot_hub.settings import WebSettings
from panthoot_hub.store import events, summaries
from panthoot_hub.store.activity import activity
from panthoot_hub.store.database import Store
from panthoot_hub.store.detections import CLIP_GONE
from panthoot_hub.web.attachments import add_training_data, csv_file
from panthoot_hub.web.guard import Guard
from panthoot_hub.web.judging import add_judging
from panthoot_hub.web.search import add_search

Chosen = Annotated[events.Filter, Query()]


def fleet_app(hub: Hub) -> FastAPI:
    settings, alerts = hub.settings, Alerts(hub.store)

    def about() -> dict[str, Any]:
        with hub.store.reading() as database:
            skipped = get_meta(database, "skipped", 0)
        link = {"connected": hub.subscriber.subscribed.is_set(), "problem": hub.subscriber.problem}
        return {"mode": "hub", "skipped_messages": skipped, "broker": link}

    app = _app(alerts, settings, about)
    _add_lists(app, alerts, settings, downloads.ALERT_COLUMNS, lambda event: event)
    add_training_data(app, alerts, lambda: _every(alerts, events.Filter(verdict="reviewed")), settings.zone)
    _add_fleet(app, hub)
    _add_clips(app, hub, alerts)
    return _with_page(app)


def scan_app(store: Store, results: Path, settings: WebSettings) -> FastAPI:
    found = ScanEvents(store)
    app = _app(found, settings, lambda: {"mode": "review", "name": results.name})
    _add_lists(app, found, settings, downloads.EVENT_COLUMNS, downloads.event_row)
    add_training_data(app, found, lambda: _every(found, events.Filter()), settings.zone)

    @app.get("/api/precision")
    def precision_by_threshold() -> dict[str, Any]:
        with store.reading() as database:
            return precision(database)

    return _with_page(app)


def search_app(project: SearchLoop, name: str, settings: WebSettings, purpose: str = "search") -> FastAPI:
    search = Search(project, settings.zone if settings.timezone else None)
    usual_hz = max(4000, 1.3 * project.standing().band[1])
    app = _app(search, settings, lambda: {"mode": "search", "name": name, "purpose": purpose}, usual_hz)
    add_search(app, search, name)
    add_training_data(app, search, search.judged, settings.zone)
    return _with_page(app)


def _app(
    review: Review, settings: WebSettings, own_facts: Callable[[], dict[str, Any]], usual_hz: float | None = None
) -> FastAPI:
    app = FastAPI(
        title="Panthoot hub", version=__version__, docs_url=None, redoc_url=None, openapi_url="/api/openapi.json"
    )
    app.middleware("http")(Guard(settings).check)

    @app.exception_handler(PanthootError)
    def explain(_: Request, error: PanthootError) -> Response:
        return JSONResponse({"detail": str(error)}, 409)

    @app.exception_handler(NoSuchEvent)
    def deny(_: Request, __: NoSuchEvent) -> Response:
        return JSONResponse({"detail": "there is no such event"}, 404)

    @app.exception_handler(OSError)
    @app.exception_handler(sqlite3.OperationalError)
    def blame_the_disk(_: Request, error: Exception) -> Response:
        return JSONResponse({"detail": f"The disk cannot be used just now: {error}."}, 503)

    @app.get("/api/about")
    def about() -> dict[str, Any]:
        zone = {"timezone": settings.timezone or "UTC", "utc_offset": datetime.now(settings.zone).isoformat()[-6:]}
        facts = {"version": __version__, "labels": review.labels(), "skipped_messages": 0, "broker": None}
        return facts | zone | own_facts()

    add_judging(app, review, usual_hz)
    return app


def _with_page(app: FastAPI) -> FastAPI:
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))
    return app


def _every(stored: Alerts, chosen: events.Filter) -> Iterator[Event]:
    with stored.store.reading() as database:
        yield from map(events.as_json, events.select_events(database, chosen))


def _add_lists(
    app: FastAPI, stored: Alerts, settings: WebSettings, columns: tuple[str, ...], row_of: Callable[[Event], Event]
) -> None:
    @app.get("/api/events")
    def list_events(page: Annotated[events.Page, Query()]) -> Response:
        with stored.store.reading() as database:
            found = events.select_events(database, page.in_zone(settings.zone))
            return JSONResponse({"events": [stored.shown(database, event) for event in found]})

    @app.get("/api/count")
    def count_events(chosen: Chosen) -> dict[str, int]:
        with stored.store.reading() as database:
            return {"events": events.count_events(database, chosen.in_zone(settings.zone))}

    @app.get("/api/events.csv")
    def download_events(chosen: Chosen) -> Response:
        return csv_file("events.csv", map(row_of, _every(stored, chosen.in_zone(settings.zone))), columns)


def _add_fleet(app: FastAPI, hub: Hub) -> None:
    store, places, zone = hub.store, hub.places, hub.settings.zone

    @app.get("/api/stations")
    def stations() -> Response:
        with store.reading() as database:
            found = summaries.stations(database, time.time(), expected=places)
        return JSONResponse({"stations": [own | {"place": places.get(own["name"], Place()).name} for own in found]})

    @app.get("/api/activity")
    def calls_and_listening(chosen: Chosen) -> Response:
        with store.reading() as database:
            return JSONResponse(activity(database, chosen.in_zone(zone), zone))

    @app.get("/api/occupancy.csv")
    def download_occupancy() -> Response:
        with store.reading() as database:
            rows = summaries.occupancy(database, zone).rows([*summaries.sites(database), *places])
        return csv_file("occupancy.csv", rows, occupancy.COLUMNS)


def _add_clips(app: FastAPI, hub: Hub, alerts: Alerts) -> None:
    @app.post("/api/events/{n}/clip")
    def ask_for_clip(n: int) -> Event:
        if (event := alerts.row(n))["clip"] not in ("here", CLIP_GONE):
            hub.ask_for_clip(event)
        return alerts.event(n)

    @app.get("/api/judged-clips")
    def clips_of_verdicts() -> dict[str, int]:
        with hub.store.reading() as database:
            return events.clips_of_verdicts(database)

    @app.post("/api/judged-clips")
    def ask_for_clips_of_verdicts() -> dict[str, int]:
        with hub.store.reading() as database:
            judged = list(events.select_events(database, events.Filter(verdict="reviewed")))
        for event in judged:
            if event["clip"] is None:
                hub.ask_for_clip(event)
        return clips_of_verdicts()
