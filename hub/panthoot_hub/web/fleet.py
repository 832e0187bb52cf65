"""The part of the API that concerns stations: their states, the map, charts, tables, and clips."""

import time

from fastapi import FastAPI, Request, Response

from panthoot_edge.archive import occupancy_table
from panthoot_hub.commands.status import waiting_commands
from panthoot_hub.review.stored import Alerts
from panthoot_hub.review.stretches import Event
from panthoot_hub.service import Hub
from panthoot_hub.store import events, summaries
from panthoot_hub.store.activity import activity
from panthoot_hub.store.alerts_csv import alerts_csv
from panthoot_hub.store.detections import CLIP_GONE
from panthoot_hub.web.answers import Chosen, polled
from panthoot_hub.web.attachments import csv_file, csv_text

BRIEF_HEALTH = ("replay", "battery_percent", "level_db", "models", "shadows", "on_trial")


def add_fleet(app: FastAPI, hub: Hub) -> None:
    store, places, zone = hub.store, hub.places, hub.places.zone

    @app.get("/api/stations")
    def stations(request: Request, brief: bool = False) -> Response:
        with store.reading() as database:
            found = summaries.stations(database, time.time(), expected=places.stations)
            waiting, names = waiting_commands(database), dict(database.execute("SELECT id, name FROM model_files"))
        for own in found:
            place = places.of(own["name"])
            own |= {"place": place.name, "position": place.position, "waiting": waiting.get(own["name"], [])}
            if brief and own["health"]:
                own["health"] = {name: own["health"][name] for name in BRIEF_HEALTH if name in own["health"]}
        return polled(request, {"stations": found, "model_names": names})

    @app.get("/api/map")
    def park(request: Request) -> Response:
        return polled(request, {"shapes": hub.map})

    @app.get("/api/activity")
    def calls_and_listening(chosen: Chosen, request: Request) -> Response:
        with store.reading() as database:
            return polled(request, activity(database, chosen.in_zone(zone), zone))

    @app.get("/api/events.csv")
    def download_events(chosen: Chosen) -> Response:
        return csv_text("events.csv", alerts_csv(store, chosen.in_zone(zone), places))

    @app.get("/api/occupancy.csv")
    def download_occupancy(chosen: Chosen) -> Response:
        chosen, now = chosen.in_zone(zone), time.time()
        with store.reading() as database:
            names = [chosen.station] if chosen.station else [*summaries.sites(database), *places.stations]
            table = summaries.occupancy(database, zone, places.site_of, chosen)
        # A station whose deployments have ended is no site.
        sites = [site for name in names if (site := places.site_of(name, now)) != name or not places.moves(name)]
        rows = (row for row in table.rows(sites) if row["label"] == (chosen.label or row["label"]))
        return csv_file("occupancy.csv", rows, occupancy_table.COLUMNS)


def add_clips(app: FastAPI, hub: Hub, alerts: Alerts) -> None:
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
            judged = list(events.select_events(database, events.Filter(verdict="reviewed", shadow="beside")))
        for event in judged:
            if event["clip"] is None:
                hub.ask_for_clip(event)
        return clips_of_verdicts()
