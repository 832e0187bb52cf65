"""A survey from the results of `scan`, the recordings that it heard, and the verdicts on them."""

import logging
import sqlite3
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from datetime import UTC, datetime, tzinfo
from functools import cache, partial
from pathlib import Path

from panthoot_edge.archive.deployments import Deployments
from panthoot_edge.archive.detections import Detected, read_detections
from panthoot_edge.archive.effort import MeasureEffort
from panthoot_edge.archive.occupancy import Counted, counted_files
from panthoot_edge.archive.placing import placed
from panthoot_edge.archive.pool import Failures, work_through
from panthoot_edge.archive.shared_clips import Clipped
from panthoot_edge.audio.finding import find_audio
from panthoot_edge.common.errors import PanthootError, listed
from panthoot_edge.common.wording import counted
from panthoot_edge.tables.boxes import Box
from panthoot_edge.tables.moved import Recordings, id_or_none
from panthoot_edge.tables.table import file_named
from panthoot_edge.tables.verdicts import spelt_like
from panthoot_hub.report.model_files import describe, find_models
from panthoot_hub.report.settings import ReportSettings
from panthoot_hub.report.survey import Call, Labels, Row, Survey, by_quarter
from panthoot_hub.review import precision, sampling
from panthoot_hub.review.earlier import SUFFIX, read_earlier
from panthoot_hub.review.opening import give_verdicts, latest_verdicts
from panthoot_hub.review.results import Found, find_files

log = logging.getLogger(__name__)


def survey_of_scan(results: Path, archive: Sequence[Path], settings: ReportSettings, failures: Failures) -> Survey:
    where: dict[str, Path] = {}
    survey = Survey(partial(_clip_of, where), settings.first_day, settings.last_day)
    detected, has_verdicts = read_detections(results)
    deployments = Deployments(settings.deployments, settings.date_order) if settings.deployments else None
    labels = _note_models(survey, detected, settings.model_files, results)
    paths = find_audio(archive)
    found = _with_verdicts(survey, detected, results, paths, [*settings.verdict_files, *[results] * has_verdicts])
    for row in deployments.rows if deployments else ():
        survey.sites[row.site] = survey.sites.get(row.site) or row.position

    # Without an archive, the recordings that have events are no measure of effort: all the quiet ones are missing.
    there = {event.named: event.file for event in found if event.recording}
    heard = paths or [file_named(name, Path(), results.parent) or Path(file) for name, file in there.items()]
    card = next((own.card for own in survey.models.values() if own.role == "detector"), None)
    job = MeasureEffort(settings.date_order, card.front_end if card else None)
    measured = failures.noting(work_through(job, heard, archive or heard, workers=settings.workers))
    zone = settings.zone or _zone_in(detected)
    files = counted_files(list(placed(measured, deployments, zone, failures)), deployments, failures)
    by_path = {str(file.path.resolve()): file for file in files}
    sites = {} if deployments else _sites_in_results(found, by_path)

    for file in files:
        site, is_within = sites.get(file.site, file.site), False
        for first_s, last_s in file.scanned.listened if paths else ():
            for quarter, seconds in by_quarter(file.started + first_s, file.started + last_s, last_s - first_s):
                is_within |= survey.add_effort(site, file.zone, labels, quarter, seconds)
        if is_within or survey.holds(_clock(file, 0).date()):
            survey.recordings += 1
            survey.sites[site] = survey.sites.get(site) or (None if deployments else file.scanned.origin.position)
            survey.zones.add(str(file.zone) if file.has_zone else "the recorders' own clocks")

    left_out = []
    for own, event in zip(detected, found, strict=True):
        if file_there := by_path.get(event.file):
            where[own.file] = file_there.path
            site, clock = sites.get(file_there.site, file_there.site), _clock(file_there, own.box.start_s)
        elif not (paths or event.recording) and (told := _told_clock(own, zone)):
            site, clock = own.site or "unknown", told
        else:
            left_out.append(own.file)
            continue
        verdict = event.verdict.heard if event.verdict else own.verdict
        facts = (own.score, round(own.box.end_s - own.box.start_s, 3), own.model, own.threshold)
        has = bool(paths), bool(event.recording)
        heard_as = verdict and spelt_like(verdict, labels)
        survey.add_call(Call(site, own.box.label, clock, *facts, heard_as, own.file, own.box.start_s, *has))
    if left_out:
        log.warning(
            "%s are left out, because their recordings are not in the archive, or have no site or no date: %s.",
            *(counted(len(left_out), "detection"), listed(dict.fromkeys(left_out), 3)),
        )
    if not paths:
        log.warning(
            "The effort is unknown, so there are no rates and no occupancy matrix. "
            "Give the folders that were scanned after the results."
        )
    if len(survey.calls) < len(detected) and survey.sampled_precision:
        log.warning(
            "The precision of the random sample is that of the whole scan, not only of the days in this report."
        )
    return survey


def _note_models(survey: Survey, detected: list[Detected], given: Sequence[str], results: Path) -> Labels:
    """Gives the labels that were listened for. Only the model's file knows those that were never found."""
    labels = {own.box.label for own in detected}
    for model, label, threshold, confirmer, version in {
        (own.model, own.box.label, own.threshold, own.confirmed_by, own.version) for own in detected
    }:
        if model and threshold:
            survey.models[model].thresholds[label].add(threshold)
        if confirmer:
            survey.models[confirmer].role = "confirmer"
        survey.versions |= {version} - {""}
    for id, file in find_models(set(survey.models), given, [results.parent, Path()]).items():
        describe(used := survey.models[id], file)
        labels |= set(file.card.targets if used.role == "detector" else ())
    if not labels:
        raise PanthootError(
            f"{results} holds no detection; give --model, so that the report knows what was listened for"
        )
    return frozenset(labels)


def _with_verdicts(
    survey: Survey, detected: list[Detected], results: Path, paths: list[Path], tables: list[Path]
) -> list[Found]:
    """For each detection: where its recording lies now, and the verdict that `review` would show for it."""
    found = [Found(own.file, own.box, own.score, site=own.site, named=own.file) for own in detected]
    review, identify = results.with_name(results.name + SUFFIX), cache(id_or_none)
    earlier = list(map(read_earlier, [*[review] * (review / "hub.sqlite").is_file(), *tables]))
    known = {event.named: event.recording for one in earlier[:1] for event in one.events if event.recording}
    there = [path.resolve() for path in paths]
    try:
        files = find_files((own.file for own in detected), results, there, known, identify)
    except PanthootError:
        if paths:
            raise
        return found
    # The archive may be a copy of what was scanned.
    inside, present = set(map(str, there)), Recordings(there or [Path(file) for file, _ in files.values()], identify)
    for event in found:
        event.file, event.recording = files[event.file]
        if paths and event.file not in inside and (copy := present.with_content(event.recording, event.file)):
            event.file = str(copy)
    if earlier:
        for one in earlier:
            one.move_to(found, present, identify)
        sampling.give_draws(found, (one.events for one in earlier))
        if others := [own for own in give_verdicts(found, latest_verdicts(earlier)) if own.verdict]:
            log.info("%s are on stretches without a detection, and are not counted.", counted(len(others), "verdict"))
        survey.sampled_precision = _sampled_precision(found, was_drawn=any(one.events for one in earlier))
    return found


def _sampled_precision(found: list[Found], *, was_drawn: bool) -> Row | None:
    """Only verdicts that follow the random order of `review` make a fair sample. A few of any table do, by chance."""
    with closing(sqlite3.connect(":memory:")) as database:
        database.row_factory = sqlite3.Row
        database.execute(
            "CREATE TABLE events (label, score, verdict, draw, clip, sampled DEFAULT 0, carried DEFAULT 1)"
        )
        rows = ((e.box.label, e.score, e.verdict and e.verdict.heard, e.draw, e.recording and "here") for e in found)
        database.executemany("INSERT INTO events (label, score, verdict, draw, clip) VALUES (?, ?, ?, ?, ?)", rows)
        figures = precision.precision(database)
    rows = figures["rows"]
    is_sample = was_drawn or sum(2 * row["counted"] - row["reviewed"] + row["unsure"] for row in rows) >= 0
    return figures if is_sample and any(row["precision"] is not None for row in rows) else None


def _zone_in(detected: list[Detected]) -> tzinfo | None:
    """The scan's own, where all of its times have one offset."""
    zones = {own.local_time.tzinfo for own in detected if own.local_time}
    if len(zones) > 1:
        log.warning(
            "The results are of several time zones or seasons. Give --timezone or --deployments for local days."
        )
    return zones.pop() if len(zones) == 1 else None


def _sites_in_results(found: list[Found], files: dict[str, Counted]) -> dict[str, str]:
    """For each site that the recordings suggest, the name that the scan gave it."""
    names = defaultdict[str, set[str]](set)
    for event in found:
        if event.site and (file := files.get(event.file)):
            names[file.site].add(event.site)
    if split := next((site for site, own in names.items() if len(own) > 1), None):
        raise PanthootError(
            f"the results put the recordings of {split} at {listed(sorted(names[split]))}; "
            "give the scan's table as --deployments, so that recordings without detections get their sites too"
        )
    if renamed := {site: name for site, (name,) in names.items() if name != site}:
        pairs = listed((f"{site} as {name}" for site, name in renamed.items()), 3)
        log.warning(
            "Sites are named as in the results: %s. If the scan had --deployments, give that table here.", pairs
        )
    return renamed


def _clock(file: Counted, after_s: float) -> datetime:
    clock = datetime.fromtimestamp(round(file.started + after_s, 3), file.zone)
    return clock if file.has_zone else clock.replace(tzinfo=None)


def _told_clock(own: Detected, zone: tzinfo | None) -> datetime | None:
    clock = own.local_time or (datetime.fromisoformat(own.start).astimezone(UTC) if own.start else None)
    return clock.astimezone(zone) if clock and clock.tzinfo and zone else clock


def _clip_of(where: dict[str, Path], call: Call) -> Clipped:
    box = Box(call.key, call.key + (call.duration_s or 0), call.label)
    return Clipped(
        where[call.source], box, call.score, call.site, call.local_time, call.model, call.threshold, call.verdict
    )
