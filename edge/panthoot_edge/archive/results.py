"""The tables that `scan` writes."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TextIO

from panthoot_edge import __version__
from panthoot_edge.archive import occupancy_table as occupancy
from panthoot_edge.archive.deployments import Deployments
from panthoot_edge.archive.jobs import Scan, Scanned
from panthoot_edge.archive.judged import read_verdicts
from panthoot_edge.archive.occupancy import occupancy_rows
from panthoot_edge.archive.placing import Placed, for_the_eye, guessed_sites, local_text, placed
from panthoot_edge.archive.pool import Failures
from panthoot_edge.archive.settings import ScanSettings
from panthoot_edge.common.errors import listed
from panthoot_edge.common.rows import write_rows
from panthoot_edge.common.text import cell, clock_time, iso, printable
from panthoot_edge.common.wording import counted
from panthoot_edge.detect.detector import rules_for
from panthoot_edge.tables.boxes import Box
from panthoot_edge.tables.raven import RavenWriter

log = logging.getLogger(__name__)
Row = dict[str, Any]
COLUMNS = ("file", "label", "start_s", "end_s", "alert_s", "score", "start", "end")
SONOTYPE_COLUMNS = ("sonotype", "sonotype_score", "taxon", "low_hz", "high_hz")
SOURCE_COLUMNS = ("site", "local_time", "model", "threshold", "version")
RAVEN_COLUMNS = {"Site": "site", "Local Time": "local_time", "Model": "model", "Threshold": "threshold"}


def write_results(
    files: Sequence[Path],
    scanned: Iterable[tuple[Path, Scanned]],
    settings: ScanSettings,
    out: TextIO,
    job: Scan,
    failures: Failures,
) -> None:
    """Its tables are read before the first file is scanned."""
    format = settings.format
    deployments = Deployments(settings.deployments, settings.date_order) if settings.deployments else None
    sources = _sources(job)
    results = _summed_up(placed(scanned, deployments, settings.zone, failures), sources)
    if not deployments and format in ("jsonl", "csv", "raven"):
        sites = guessed_sites(files, settings.date_order)
        results = (result._replace(site=sites.get(result.path)) for result in results)
    front, second = job.model.card.front_end, SONOTYPE_COLUMNS if job.classifier else ()
    if format == "jsonl" or format == "csv":
        columns = (*COLUMNS, *second, *SOURCE_COLUMNS, *["confirmed_by"] * bool(job.confirm))
        write_rows(_rows(results, sources), columns, format, out)
    elif format == "raven":
        raven = RavenWriter(out, ["Score", *["Second stage"] * bool(second), *RAVEN_COLUMNS])
        for result in results:
            boxes = []
            for row in _rows([result], sources):
                band = row.get("low_hz", front.low_hz), row.get("high_hz", front.high_hz)
                more = [f"{row['score']:.3f}", *([row["sonotype"]] if second else [])]
                more += [str(row.get(column, "")) for column in RAVEN_COLUMNS.values()]
                boxes.append((Box(row["start_s"], row["end_s"], row["label"], *band), more))
            raven.add(result.path, result.scanned.duration_s, boxes)
    elif format == "occupancy":
        verdicts = read_verdicts(settings.verdicts) if settings.verdicts else []
        rows = occupancy_rows(results, job.model.card.targets, verdicts, deployments, failures)
        with_sources = (row | sources.get(row["label"], {}) for row in rows)
        write_rows(with_sources, (*occupancy.COLUMNS, "model", "threshold"), "csv", out)
    elif format == "audacity":
        for row in _rows(results, sources):
            out.write(f"{row['start_s']:.6f}\t{row['end_s']:.6f}\t{cell(printable(_name(row)))}\n")
    else:
        _table(results, sources, out, with_sites=bool(deployments))


def _sources(job: Scan) -> dict[str, Row]:
    """For each label, what found its events."""
    shared = {"version": __version__} | ({"confirmed_by": job.confirm.id} if job.confirm else {})
    rules = rules_for(job.model, job.settings.thresholds)
    return {label: {"model": job.model.id, "threshold": rule.threshold} | shared for label, rule in rules.items()}


def _rows(results: Iterable[Placed], sources: dict[str, Row]) -> Iterator[Row]:
    for result in results:
        path, scanned, started, _, site = result
        for event, second_stage in zip(scanned.events, scanned.sonotypes, strict=True):
            assert event.end_s is not None
            figures = {name: round(getattr(event, name), 3) for name in ("start_s", "end_s", "alert_s", "score")}
            row = {"file": str(path), "label": event.label} | figures
            if started is not None:
                row |= {"start": iso(started + event.start_s), "end": iso(started + event.end_s)}
            where = {"site": site, "local_time": local_text(result.local_time(event.start_s))}
            yield row | second_stage | {name: value for name, value in where.items() if value} | sources[event.label]


def _name(row: Row) -> str:
    return f"{row['label']}: {row['sonotype']}" if "sonotype" in row else str(row["label"])


def _table(results: Iterable[Placed], sources: dict[str, Row], out: TextIO, *, with_sites: bool) -> None:
    def write(when: str, site: str, label: str, score: str, start: str, end: str, file: str) -> None:
        where = f"{when:<25}  " + f"{site:<12}  " * with_sites
        out.write(printable(f"{where}{label:<16}  {score:>5}  {start:>11}  {end:>11}  {file}") + "\n")

    for number, (result, row) in enumerate((own, row) for own in results for row in _rows([own], sources)):
        if not number:
            write("local time", "site", "label", "score", "start", "end", "file")
        when, start, end = result.local_time(row["start_s"]), clock_time(row["start_s"]), clock_time(row["end_s"])
        write(for_the_eye(when) or "-", result.site or "-", _name(row), f"{row['score']:.2f}", start, end, row["file"])


def _summed_up(results: Iterable[Placed], sources: dict[str, Row]) -> Iterator[Placed]:
    """After the last, it says what was found."""
    files, labels = 0, Counter[str]()
    for result in results:
        files += 1
        labels.update(event.label for event in result.scanned.events)
        yield result
    if files:
        found = (
            f"{count} {label} (threshold {sources[label]['threshold']:g})" for label, count in labels.most_common()
        )
        model, each = next(iter(sources.values()))["model"], f": {listed(found)}" if labels else ""
        log.info("Model %s found %s in %s%s.", model, counted(labels.total(), "event"), counted(files, "file"), each)
