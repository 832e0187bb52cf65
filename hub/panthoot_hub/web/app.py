"""The API, which `docs/hub-api.md` describes, and the page that uses it: for a hub, a scan or a search."""

import sqlite3
import time
from collections.abc import Callable, Iterator
from datetime import datetime, tzinfo
from pathlib import Path
from typing import Annotated, Any

from fastapi import FastAPI, Query, Request, Response
from fastapi.responses import JSONResponse

from panthoot_edge import __version__
from panthoot_edge.archive.search_loop import SearchLoop
from panthoot_edge.common.database import get_meta
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.common.text import iso
from panthoot_hub.review import downloads
from panthoot_hub.review.precision import precision
from panthoot_hub.review.searching import Search
from panthoot_hub.review.stored import Alerts, ScanEvents
from panthoot_hub.review.stretches import Event, NoSuchEvent, Review
from panthoot_hub.service import Hub
from panthoot_hub.settings import WebSettings
from panthoot_hub.store import events
from panthoot_hub.store.database import Store
from panthoot_hub.web.answers import Chosen, PageFiles, polled
from panthoot_hub.web.attachments import add_training_data, csv_file
from panthoot_hub.web.fleet import add_clips, add_fleet
from panthoot_hub.web.guard import Guard
from panthoot_hub.web.incidents import add_incidents
from panthoot_hub.web.judging import add_judging
from panthoot_hub.web.search import add_search


def fleet_app(hub: Hub) -> FastAPI:
    settings, zone, alerts = hub.settings, hub.places.zone, Alerts(hub.store, hub.places)

    def about() -> dict[str, Any]:
        with hub.store.reading() as database:
            skipped = get_meta(database, "skipped", 0)
            has_shadows = bool(database.execute("SELECT 1 FROM events WHERE shadow LIMIT 1").fetchone())
        link = {"connected": hub.subscriber.subscribed.is_set(), "problem": hub.subscriber.problem}
        own = {"threats": settings.threats, "route_problems": list(hub.faults.route_problems), "shadows": has_shadows}
        return {"mode": "hub", "skipped_messages": skipped, "broker": link} | own

    def judged(chosen: events.Filter) -> Iterator[Event]:
        if chosen.verdict != "unreviewed":
            yield from _every(alerts, chosen.model_copy(update={"verdict": chosen.verdict or "reviewed"}))

    app = _app(alerts, settings, zone, about)
    _add_lists(app, alerts, zone)
    add_training_data(app, alerts, judged, zone)
    add_fleet(app, hub)
    add_incidents(app, hub.store, hub.places)
    add_clips(app, hub, alerts)
    return _with_page(app)


def scan_app(store: Store, results: Path, settings: WebSettings) -> FastAPI:
    found = ScanEvents(store)
    app = _app(found, settings, settings.zone, lambda: {"mode": "review", "name": results.name})
    _add_lists(app, found, settings.zone)
    add_training_data(app, found, lambda _: _every(found, events.Filter()), settings.zone)

    @app.get("/api/events.csv")
    def download_events(chosen: Chosen) -> Response:
        rows = map(downloads.event_row, _every(found, chosen.in_zone(settings.zone)))
        return csv_file("events.csv", rows, downloads.EVENT_COLUMNS)

    @app.get("/api/precision")
    def precision_by_threshold() -> dict[str, Any]:
        with store.reading() as database:
            return precision(database)

    return _with_page(app)


def search_app(project: SearchLoop, name: str, settings: WebSettings, purpose: str = "search") -> FastAPI:
    search = Search(project, settings.zone if settings.timezone else None)
    usual_hz = max(4000, 1.3 * project.standing().band[1])
    app = _app(search, settings, settings.zone, lambda: {"mode": "search", "name": name, "purpose": purpose}, usual_hz)
    add_search(app, search, name)
    add_training_data(app, search, lambda _: search.judged(), settings.zone)
    return _with_page(app)


def _app(
    review: Review,
    settings: WebSettings,
    zone: tzinfo,
    own_facts: Callable[[], dict[str, Any]],
    usual_hz: float | None = None,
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
        clock = {"timezone": settings.timezone or str(zone), "utc_offset": datetime.now(zone).isoformat()[-6:]}
        facts = {"version": __version__, "labels": review.labels(), "skipped_messages": 0, "broker": None}
        return facts | clock | {"now": iso(time.time())} | own_facts()

    add_judging(app, review, usual_hz)
    return app


def _with_page(app: FastAPI) -> FastAPI:
    app.mount("/", PageFiles())
    return app


def _every(stored: Alerts, chosen: events.Filter) -> Iterator[Event]:
    with stored.store.reading() as database:
        yield from map(events.as_json, events.select_events(database, chosen))


def _add_lists(app: FastAPI, stored: Alerts, zone: tzinfo) -> None:
    @app.get("/api/events")
    def list_events(page: Annotated[events.Page, Query()], request: Request) -> Response:
        with stored.store.reading() as database:
            found = events.select_events(database, page.in_zone(zone))
            return polled(request, {"events": [stored.shown(database, event) for event in found]})

    @app.get("/api/count")
    def count_events(chosen: Chosen) -> dict[str, int]:
        with stored.store.reading() as database:
            return {"events": events.count_events(database, chosen.in_zone(zone))}
