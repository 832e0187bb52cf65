"""The API, which `docs/hub-api.md` describes, and the page that uses it."""

import io
import sqlite3
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

from fastapi import Depends, FastAPI, HTTPException, Query, Request, Response
from fastapi.responses import JSONResponse, StreamingResponse
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel

from panthoot_edge import __version__
from panthoot_edge.archive import occupancy_table as occupancy
from panthoot_edge.audio.excerpt import flac_of
from panthoot_edge.common.database import get_meta
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.common.labels import BACKGROUND, is_background
from panthoot_edge.common.rows import write_rows
from panthoot_edge.features.picture import spectrogram_png
from panthoot_edge.protocol.messages import Name
from panthoot_edge.tables.table import tidy
from panthoot_hub.places import Place
from panthoot_hub.review import excerpts, sampling
from panthoot_hub.service import Hub
from panthoot_hub.settings import WebSettings
from panthoot_hub.store import events, summaries
from panthoot_hub.store.activity import activity
from panthoot_hub.store.database import Store
from panthoot_hub.store.detections import CLIP_GONE
from panthoot_hub.web.guard import Guard

STATION_COLUMNS = (
    "start",
    "end",
    "station",
    "label",
    "score",
    "verdict",
    "sonotype",
    "clock_synced",
    "model",
    "id",
    "replay",
)
SCAN_COLUMNS = ("file", "label", "start_s", "end_s", "score", "verdict", "start")


class Verdict(BaseModel):
    verdict: Name | None
    """The label that was heard: the event's own to confirm it, `background` to reject it, null to take it back."""


def build_app(store: Store, settings: WebSettings, hub: Hub | None) -> FastAPI:
    """Without a hub, this is the review of a scan."""
    app = FastAPI(
        title="Panthoot hub", version=__version__, docs_url=None, redoc_url=None, openapi_url="/api/openapi.json"
    )
    app.middleware("http")(Guard(settings).check)

    @app.exception_handler(PanthootError)
    def explain(_: Request, error: PanthootError) -> Response:
        return JSONResponse({"detail": str(error)}, 409)

    @app.get("/api/about")
    def about() -> dict[str, Any]:
        with store.reading() as database:
            labels = [label for (label,) in database.execute("SELECT label FROM labels LIMIT 2000")]
            skipped = get_meta(database, "skipped", 0)
        link = hub and {"connected": hub.subscriber.subscribed.is_set(), "problem": hub.subscriber.problem}
        zone = {"timezone": settings.timezone or "UTC", "utc_offset": datetime.now(settings.zone).isoformat()[-6:]}
        return {
            "mode": "hub" if hub else "review",
            "version": __version__,
            "labels": labels,
            "skipped_messages": skipped,
            "broker": link,
        } | zone

    _add_events(app, store, settings, hub)
    _add_summaries(app, store, settings, hub)
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))
    return app


def _add_events(app: FastAPI, store: Store, settings: WebSettings, hub: Hub | None) -> None:
    def shown(database: sqlite3.Connection, event: sqlite3.Row) -> dict[str, Any]:
        return events.as_json(event) | {"going_on": summaries.is_going_on(database, event, time.time())}

    def event_of(n: int) -> sqlite3.Row:
        with store.reading() as database:
            if event := events.find_event(database, n):
                return event
        raise HTTPException(404, "there is no such event")

    def excerpt_of(n: int) -> excerpts.Excerpt:
        if (event := event_of(n))["clip"] != "here":
            raise HTTPException(404, "its clip is not here; ask the station for it")
        return excerpts.excerpt(store, event)

    Sound = Annotated[excerpts.Excerpt, Depends(excerpt_of)]

    @app.get("/api/events")
    def list_events(page: Annotated[events.Page, Query()]) -> Response:
        with store.reading() as database:
            found = events.select_events(database, page.in_zone(settings.zone))
            return JSONResponse({"events": [shown(database, event) for event in found]})

    @app.get("/api/events.csv")
    def download_events(chosen: Annotated[events.Filter, Query()]) -> Response:
        def rows() -> Iterator[dict[str, Any]]:
            with store.reading() as database:
                yield from map(events.as_json, events.select_events(database, chosen.in_zone(settings.zone)))

        return _csv("events.csv", rows(), STATION_COLUMNS if hub else SCAN_COLUMNS)

    @app.get("/api/events/{n}")
    def one_event(n: int) -> dict[str, Any]:
        with store.reading() as database:
            return shown(database, event_of(n))

    @app.put("/api/events/{n}/verdict")
    def give_verdict(n: int, given: Verdict) -> dict[str, Any]:
        verdict = tidy(given.verdict or "") or None
        with store.writing() as database:
            events.set_verdict(database, event_of(n), BACKGROUND if verdict and is_background(verdict) else verdict)
        return one_event(n)

    @app.post("/api/events/{n}/clip")
    def ask_for_clip(n: int) -> dict[str, Any]:
        if (event := event_of(n))["clip"] not in ("here", CLIP_GONE) and hub:
            hub.ask_for_clip(event)
        return one_event(n)

    @app.get("/api/events/{n}/clip.flac")
    def hear(sound: Sound) -> Response:
        return Response(flac_of(sound.samples, sound.rate, 48000, loud=True), media_type="audio/flac")

    @app.get("/api/events/{n}/clip.png")
    def see(sound: Sound, high_hz: Annotated[float, Query(ge=500, le=1e6)] = 4000) -> Response:
        return Response(
            spectrogram_png(sound.samples, sound.rate, 0, min(high_hz, sound.rate / 2)), media_type="image/png"
        )


def _add_summaries(app: FastAPI, store: Store, settings: WebSettings, hub: Hub | None) -> None:
    places = hub.places if hub else {}

    @app.get("/api/stations")
    def stations() -> Response:
        with store.reading() as database:
            found = summaries.stations(database, time.time(), expected=places)
        return JSONResponse({"stations": [own | {"place": places.get(own["name"], Place()).name} for own in found]})

    @app.get("/api/activity")
    def calls_and_listening(chosen: Annotated[events.Filter, Query()]) -> Response:
        with store.reading() as database:
            return JSONResponse(activity(database, chosen.in_zone(settings.zone), settings.zone))

    @app.get("/api/occupancy.csv")
    def download_occupancy() -> Response:
        with store.reading() as database:
            rows = summaries.occupancy(database, settings.zone).rows([*summaries.sites(database), *places])
        return _csv("occupancy.csv", rows, occupancy.COLUMNS)

    @app.get("/api/manifest.csv")
    def download_manifest() -> Response:
        return _csv("manifest.csv", list(excerpts.manifest_rows(store)), excerpts.MANIFEST_COLUMNS)

    @app.get("/api/manifest.zip")
    def download_archive() -> Response:
        excerpts.write_archive(store, file := tempfile.TemporaryFile())  # noqa: SIM115
        file.seek(0)
        return StreamingResponse(
            iter(lambda: file.read(2**20), b""), media_type="application/zip", headers=_named("verdicts.zip")
        )

    if hub is None:

        @app.get("/api/precision")
        def precision() -> dict[str, Any]:
            with store.reading() as database:
                return sampling.precision(database)


def _csv(name: str, rows: Iterable[Mapping[str, Any]], columns: Sequence[str]) -> Response:
    def parts() -> Iterator[str]:
        remaining, header = iter(rows), True
        while (batch := list(islice(remaining, 5000))) or header:
            write_rows(batch, columns, "csv", text := io.StringIO())
            yield text.getvalue() if header else text.getvalue().partition("\n")[2]
            header = False

    return StreamingResponse(parts(), media_type="text/csv; charset=utf-8", headers=_named(name))


def _named(name: str) -> dict[str, str]:
    return {"Content-Disposition": f'attachment; filename="{name}"'}
