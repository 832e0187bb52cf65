"""A survey from a hub's store, which is only read. The hub may be running."""

import json
import logging
import os
import sqlite3
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime, tzinfo
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from panthoot_edge.archive.pool import Failures
from panthoot_edge.archive.shared_clips import Clipped
from panthoot_edge.common.database import check_version, open_read_only
from panthoot_edge.common.errors import PanthootError, listed
from panthoot_edge.common.wording import counted
from panthoot_edge.protocol.messages import QUARTER_S
from panthoot_edge.tables.boxes import Box
from panthoot_hub.commands.status import model_files
from panthoot_hub.places import Places, read_places
from panthoot_hub.report.model_files import describe, find_models
from panthoot_hub.report.settings import ReportSettings
from panthoot_hub.report.survey import Call, Survey, by_quarter
from panthoot_hub.review.stored import Alerts
from panthoot_hub.store import hours, summaries
from panthoot_hub.store.database import MIGRATIONS, Store

log = logging.getLogger(__name__)
NAME = "hub.sqlite"
Periods = dict[str, list[tuple[float, dict[tuple[str, str], float]]]]
"""For each station, in order of time: from when on each model and label had which threshold."""


@contextmanager
def opened(folder: Path) -> Iterator[Store]:
    """An older store is brought up to date in a copy, so that the hub that made it can go on using it."""
    try:
        with closing(open_read_only(path := folder / NAME)) as source, TemporaryDirectory() as scratch:
            is_usable = check_version(source, path, MIGRATIONS) == len(MIGRATIONS) and os.access(path, os.W_OK)
            if source.execute("SELECT json_extract(message, '$.file') FROM events LIMIT 1").fetchone() not in (
                None,
                (None,),
            ):
                raise PanthootError(f"{folder} is the review of a scan; give the scan's results, which lie beside it")
            if not is_usable:
                with closing(sqlite3.connect(Path(scratch, NAME))) as copy:
                    source.backup(copy)
            with closing(Store(folder if is_usable else Path(scratch))) as store:
                store.clips = folder / "clips"
                yield store
    except sqlite3.DatabaseError as error:
        raise PanthootError(f"{folder / NAME} cannot be read as a hub's store: {error}") from None


class _Sites:
    """Where a station stood in each quarter of an hour. If it has deployments, time outside them has no site."""

    def __init__(self, places: Places, survey: Survey) -> None:
        self._places, self._survey = places, survey
        self._fixed: dict[str, tuple[str, tzinfo] | None] = {}
        self.without, self.unlisted = set[str](), set[str]()

    def of(self, station: str, quarter: int) -> tuple[str, tzinfo] | None:
        if station in self._fixed:
            where = self._fixed[station]
        else:
            where = self._look_up(station, (quarter + 0.5) * QUARTER_S)
            if not self._places.moves(station):
                self._fixed[station] = where
        if where is None and self._survey.holds(datetime.fromtimestamp(quarter * QUARTER_S, self._places.zone).date()):
            self.without.add(station)
        return where

    def _look_up(self, station: str, at: float) -> tuple[str, tzinfo] | None:
        places = self._places
        if places.deployments and not places.deployments.of_station(station, at, places.zone):
            if places.moves(station):
                return None
            self.unlisted.add(station)
        site, place = places.site_of(station, at), places.of(station, at)
        self._survey.sites[site] = self._survey.sites.get(site) or place.position
        self._survey.zones.add(str(zone := place.zone or places.zone))
        return site, zone


def survey_of_hub(store: Store, settings: ReportSettings, failures: Failures) -> Survey:
    survey = Survey(partial(_clip_of, Alerts(store)), settings.first_day, settings.last_day, is_hub=True)
    places = read_places(settings.places, settings.deployments, settings.zone, settings.date_order)
    sites = _Sites(places, survey)
    with store.reading() as database:
        database.execute("BEGIN")  # one moment's effort and events
        _add_calls(database, survey, sites, _add_effort(database, survey, sites))
        if places.deployments:
            for row in places.deployments.rows:
                survey.sites |= {row.site: survey.sites.get(row.site) or row.position} if not row.folder else {}
        else:
            survey.sites |= {name: places.of(name).position for name in (*places.stations, *summaries.sites(database))}
        versions = "SELECT DISTINCT json_extract(health, '$.version') FROM stations WHERE health NOT NULL"
        survey.versions = {version for (version,) in database.execute(versions)}
        for id, (name, digest) in model_files(database).items():
            if id in survey.models:
                survey.models[id].name, survey.models[id].sha256 = name, digest
        untimed = database.execute("SELECT count(*) FROM events WHERE NOT (synced OR replay OR shadow)").fetchone()[0]
    for id, file in find_models(set(survey.models), settings.model_files, [Path()]).items():
        describe(survey.models[id], file)

    for sentence in places.deployments.overlaps() if places.deployments else ():
        failures.add(sentence)
    if lost := sorted(sites.without):
        failures.add(
            f"some of what {listed(lost)} reported fits no row of {settings.deployments}, and is left out; "
            "give dates that cover it, or choose the days with --first-day and --last-day"
        )
    if unlisted := sorted(sites.unlisted):
        log.warning(
            "%s has no row for %s, so each is a site under its own name.", settings.deployments, listed(unlisted)
        )
    if untimed:
        log.warning("%s from stations whose clocks were not set are left out.", counted(untimed, "detection"))
    if waiting := sum(not call.has_effort for call in survey.counted):
        log.warning("For %s, the effort has not reached the hub. They are in no rate.", counted(waiting, "detection"))
    return survey


def _add_effort(database: sqlite3.Connection, survey: Survey, sites: _Sites) -> Periods:
    periods: Periods = defaultdict(list)
    noted = set[tuple[str, str, float, bool]]()
    for row in database.execute(f"SELECT * FROM effort WHERE {hours.COUNTS} ORDER BY station, start"):
        message, station, is_within = json.loads(row["message"]), row["station"], False
        labels = frozenset(hours.labels_of(message))
        for stretch in hours.stretches(row, message):
            for quarter, seconds in by_quarter(*stretch):
                if where := sites.of(station, quarter):
                    is_within |= survey.add_effort(*where, labels, quarter, seconds)
        settings = [
            (model["id"], label, value, part == "shadows")
            for part in ("models", "shadows")
            for model in message.get(part) or ()
            for label, value in model["thresholds"].items()
        ]
        noted.update(settings if is_within else ())
        thresholds = {(model, label): value for model, label, value, _ in settings}
        if not periods[station] or periods[station][-1][1] != thresholds:
            periods[station].append((row["start"], thresholds))
    alerting = {model for model, *_, is_shadow in noted if not is_shadow}
    for model, label, value, is_shadow in noted:
        if not (is_shadow and model in alerting):
            survey.models[model].thresholds[label].add(value)
            survey.models[model].role = "shadow" if is_shadow else "detector"
    return periods


def _add_calls(database: sqlite3.Connection, survey: Survey, sites: _Sites, periods: Periods) -> None:
    for n, station, label, at, score, verdict, listened, model, lasted_days, *flags in database.execute(
        "SELECT n, station, label, at, score, verdict, listened, json_extract(message, '$.model'), "
        "iif(ended, julianday(json_extract(message, '$.end')) - julianday(json_extract(message, '$.start')), NULL), "
        f"clip IS 'here', shadow FROM events NOT INDEXED WHERE {hours.COUNTS}"
    ):
        if where := sites.of(station, int(at // QUARTER_S)):
            own = periods.get(station, []) if listened else []
            latest = max(0, bisect_right(own, at, key=lambda period: period[0]) - 1)
            # A period of effort begins a moment after its first sound.
            threshold = next((p[1][model, label] for p in own[latest : latest + 2] if (model, label) in p[1]), None)
            facts = (score, lasted_days and round(lasted_days * 86400, 2), model, threshold, verdict, station, n)
            survey.add_call(Call(where[0], label, datetime.fromtimestamp(at, where[1]), *facts, listened, *flags))


def _clip_of(alerts: Alerts, call: Call) -> Clipped:
    place = alerts.place(int(call.key))
    assert place is not None
    box, facts = Box(place.start_s, place.end_s, call.label), (call.model, call.threshold, call.verdict, call.source)
    return Clipped(place.path, box, call.score, call.site, call.local_time, *facts)
