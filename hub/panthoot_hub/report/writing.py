"""The files of a report."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from itertools import count
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from panthoot_edge.archive.occupancy_table import NA
from panthoot_edge.archive.placing import local_text
from panthoot_edge.archive.pool import Failures
from panthoot_edge.archive.shared_clips import SharedClips, as_file_name, is_empty
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.common.files import refuse_if_in_use, replacing, write_text
from panthoot_edge.common.rows import write_rows
from panthoot_edge.common.text import iso
from panthoot_edge.tables.verdicts import CONTEXT_S
from panthoot_hub.report import plots, verdicts
from panthoot_hub.report.counts import FIGURES, Counts
from panthoot_hub.report.matrix import Matrix, occasions_of
from panthoot_hub.report.methods import CITATION, hours_in_words, methods
from panthoot_hub.report.settings import ReportSettings
from panthoot_hub.report.survey import Call, Row, Survey

log = logging.getLogger(__name__)
PAGE, CLIPS, MATRICES = "report.html", "clips", "occupancy-*.csv"
TABLES = {
    "by-hour.csv": "Effort and calls for each hour of the day",
    "by-day.csv": "The same for each day",
    "by-site.csv": "The same for each site",
    "by-site-and-day.csv": "The same for each site and day",
    "detections.csv": "Every detection, with its site, local time, score, model, threshold and verdict",
    "precision.csv": "The precision, from the verdicts",
    "occasions.csv": "The first and last day of each occasion",
}
DETECTION_COLUMNS = ("site", "local_time", "start", "label", "score", "duration_s", "verdict", "model", "threshold")
MOST_DRAWN = 12
_MARK = '<meta name="generator" content="panthoot report">'


def check_folder(out: Path, results: Path, settings: ReportSettings) -> None:
    """An earlier report is replaced. Nothing else is."""
    if out.is_file():
        raise PanthootError(f"{out} is a file; give a folder as --out")
    there = [path for name in (PAGE, MATRICES, *TABLES) for path in out.glob(name)]
    is_ours = (out / PAGE).is_file() and _MARK.encode() in (out / PAGE).read_bytes()[:1000]
    given = {path.resolve() for path in (results, *settings.verdict_files, *filter(None, [settings.deployments]))}
    if taken := next((path for path in there if not is_ours or path.resolve() in given), None):
        raise PanthootError(f"the report would overwrite {taken}; give another folder as --out")
    refuse_if_in_use(*there)
    if settings.clips and not is_empty(out / CLIPS):
        raise PanthootError(f"{out / CLIPS} holds clips, and perhaps verdicts on them; move it, or leave --clips out")


@contextmanager
def kept_warnings() -> Iterator[list[str]]:
    """What the terminal is told must be on the page too, for whoever is sent only that."""

    class Keeper(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            kept.append(record.getMessage())

    kept, keeper = list[str](), Keeper(logging.WARNING)
    loggers = [logging.getLogger(f"panthoot_{package}") for package in ("edge", "hub")]
    for logger in loggers:
        logger.addHandler(keeper)
    try:
        yield kept
    finally:
        for logger in loggers:
            logger.removeHandler(keeper)


def write_report(
    survey: Survey, settings: ReportSettings, out: Path, warnings: list[str], failures: Failures
) -> Counts:
    counts = Counts(survey, settings.labels)
    if survey.zones == {"UTC"} and not settings.zone:
        log.warning("Days and hours are those of UTC. For local ones, give --timezone.")
    precision, occasions = verdicts.precision_rows(survey, counts.labels), occasions_of(counts, settings.occasion_days)
    matrices = {label: Matrix.of(counts, label, settings) for label in counts.labels if counts.of(label).effort_s}
    if matrices and not any(matrix.surveyed for matrix in matrices.values()):
        log.warning("Every cell of the occupancy matrix is NA. Ask for less effort, or for longer occasions.")
    if matrices and len(occasions) == 1:
        log.warning("There is only one occasion. An occupancy model needs several, to tell absence from silence.")
    clips = _write_clips(survey, counts.labels, settings.clips, out / CLIPS, failures) if settings.clips else 0

    names, place = _matrix_names(matrices), ("latitude", "longitude") * settings.coordinates
    positions = {site: dict(zip(place, own or (NA, NA), strict=False)) for site, own in survey.sites.items()}
    drawn = [
        {"name": label, "total": counts.of(label), "matrix": matrices.get(label), "file": names.get(label)}
        | {"best": verdicts.best_estimate(precision, label)}
        | ({"plots": _plots(counts, label, matrices[label], occasions)} if label in matrices and n < MOST_DRAWN else {})
        for n, label in enumerate(counts.labels)
    ]
    environment = Environment(loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined)
    environment.filters["hours"] = lambda seconds: hours_in_words(seconds / 3600)
    page = environment.get_template("page.html").render(
        **{"survey": survey, "counts": counts, "labels": drawn, "precision": precision, "settings": settings},
        **{"warnings": warnings, "tables": TABLES, "clips": clips, "citation": CITATION, "occasions": len(occasions)},
        methods=methods(survey, counts, precision, settings),
    )
    write_text(out / PAGE, page)

    for stale in out.glob(MATRICES):
        stale.unlink()
    for label, matrix in matrices.items():
        _write(out / names[label], (row | positions[row["site"]] for row in matrix.rows()), matrix.columns(*place))
    by_site = (row | positions[row["site"]] for row in counts.rows("site", counts.sites))
    spans = ({"occasion": n, "first_day": days[0], "last_day": days[-1]} for n, days in enumerate(occasions, 1))
    source = ("station", "shadow") if survey.is_hub else ("file", "start_s")
    contents: list[tuple[Iterable[Row], Sequence[str]]] = [
        (counts.rows("hour", range(24)), ("label", "hour", *FIGURES)),
        (counts.rows("date", counts.days), ("label", "date", *FIGURES)),
        (by_site, ("label", "site", *FIGURES, *place)),
        (counts.rows_by_site_and_day(), ("label", "site", "date", *FIGURES)),
        (_detections(survey, counts.labels), (*DETECTION_COLUMNS, *source)),
        (precision, verdicts.COLUMNS),
        (spans, ("occasion", "first_day", "last_day")),
    ]
    for name, (rows, columns) in zip(TABLES, contents, strict=True):
        _write(out / name, rows, columns)
    return counts


def _write(path: Path, rows: Iterable[Row], columns: Sequence[str]) -> None:
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", errors="replace", newline="") as file:
        write_rows(rows, columns, "csv", file)


def _matrix_names(labels: Iterable[str]) -> dict[str, str]:
    """Labels that differ only in case, or in what a file's name cannot hold, get a number."""
    names, taken = {}, set[str]()
    for label in labels:
        stems = (as_file_name(label) + f"-{number}" * (number > 1) for number in count(1))
        taken.add((stem := next(own for own in stems if own.casefold() not in taken)).casefold())
        names[label] = MATRICES.replace("*", stem)
    return names


def _plots(counts: Counts, label: str, matrix: Matrix, occasions: Sequence[Sequence[date]]) -> dict[str, str]:
    return {
        "hour": plots.against_effort(counts, label, range(24), "hour of the day, local time"),
        "day": plots.against_effort(counts, label, counts.days, "day"),
        "site": plots.against_effort(counts, label, counts.sites, "site"),
        "matrix": plots.histories(matrix, [days[0] for days in occasions]),
    }


def _in_order(survey: Survey, labels: Sequence[str]) -> list[Call]:
    chosen = set(labels)
    calls = (call for call in survey.calls if call.label in chosen or call.verdict in chosen or call.is_shadow)
    return sorted(calls, key=lambda call: (call.site, call.local_time.replace(tzinfo=None)))


def _detections(survey: Survey, labels: Sequence[str]) -> Iterator[Row]:
    for call in _in_order(survey, labels):
        clock = call.local_time
        row = call._asdict() | {"local_time": local_text(clock), "start": clock.tzinfo and iso(clock.timestamp())}
        yield row | {"station": call.source, "shadow": int(call.is_shadow), "file": call.source, "start_s": call.key}


def _write_clips(survey: Survey, labels: Sequence[str], most: int, folder: Path, failures: Failures) -> int:
    """For each site and label, spread evenly over its detections in order of time."""
    groups, clips = defaultdict[tuple[str, str], list[Call]](list), SharedClips(folder, CONTEXT_S)
    for call in _in_order(survey, labels):
        if call.has_clip and not call.is_shadow:
            groups[call.site, call.label].append(call)
    for calls in groups.values():
        for place in range(taken := min(most, len(calls))):
            try:
                clips.add(survey.clip_of(calls[(2 * place + 1) * len(calls) // (2 * taken)]))
            except PanthootError as error:
                failures.add(str(error))
    if not (written := clips.finish()[0]):
        log.warning("No detection has its sound here, so there are no clips. A hub has only those that were fetched.")
    return written
