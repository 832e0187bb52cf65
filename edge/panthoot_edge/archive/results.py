"""The tables that `scan` writes."""

import logging
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TextIO

from panthoot_edge.archive.jobs import Scan, Scanned
from panthoot_edge.archive.occupancy import occupancy_of, read_verdicts
from panthoot_edge.archive.settings import ScanSettings
from panthoot_edge.errors import PanthootError
from panthoot_edge.report import occupancy
from panthoot_edge.report.rows import write_rows
from panthoot_edge.report.text import cell, clock_time, iso, printable
from panthoot_edge.tables.boxes import Box
from panthoot_edge.tables.raven import RavenWriter

log = logging.getLogger(__name__)
COLUMNS = ("file", "label", "start_s", "end_s", "alert_s", "score", "start", "end")
SONOTYPE_COLUMNS = ("sonotype", "sonotype_score", "taxon", "low_hz", "high_hz")
Results = Iterable[tuple[Path, Scanned]]


def write_results(results: Results, settings: ScanSettings, out: TextIO, job: Scan, *, files: int) -> None:
    format = settings.format
    front, second = job.model.card.front_end, SONOTYPE_COLUMNS if job.classifier else ()
    if format == "jsonl" or format == "csv":
        write_rows(_rows(results), COLUMNS + second, format, out)
    elif format == "raven":
        raven = RavenWriter(out, ["Score", *["Second stage"] * bool(second)])
        for path, scanned in results:
            boxes = []
            for row in _rows([(path, scanned)]):
                band = row.get("low_hz", front.low_hz), row.get("high_hz", front.high_hz)
                more = [f"{row['score']:.3f}", *([row["sonotype"]] if second else [])]
                boxes.append((Box(row["start_s"], row["end_s"], row["label"], *band), more))
            raven.add(path, scanned.duration_s, boxes)
    elif format == "occupancy":
        verdicts = read_verdicts(settings.verdicts) if settings.verdicts else {}
        write_rows(occupancy_of(results, job, verdicts).rows(), occupancy.COLUMNS, "csv", out)
    elif format == "audacity":
        if files > 1:
            raise PanthootError(
                "an Audacity label track belongs to one recording; scan one file, or use --format raven"
            )
        for row in _rows(results):
            out.write(f"{row['start_s']:.6f}\t{row['end_s']:.6f}\t{cell(printable(_name(row)))}\n")
    else:
        _table(results, out)


def _rows(results: Results) -> Iterator[dict[str, Any]]:
    for path, scanned in results:
        for event, second_stage in zip(scanned.events, scanned.sonotypes, strict=True):
            assert event.end_s is not None
            figures = {name: round(getattr(event, name), 3) for name in ("start_s", "end_s", "alert_s", "score")}
            row = {"file": str(path), "label": event.label} | figures
            if scanned.started is not None:
                row |= {"start": iso(scanned.started + event.start_s), "end": iso(scanned.started + event.end_s)}
            yield row | second_stage


def _name(row: dict[str, Any]) -> str:
    return f"{row['label']}: {row['sonotype']}" if "sonotype" in row else str(row["label"])


def _table(results: Results, out: TextIO) -> None:
    files = events = 0
    for result in results:
        files += 1
        for row in _rows([result]):
            if not events:
                out.write(f"{'start':>11}  {'end':>11}  score  {'label':<20}  file\n")
            events += 1
            when = f"  {row['start']}" if "start" in row else ""
            times = f"{clock_time(row['start_s']):>11}  {clock_time(row['end_s']):>11}"
            out.write(printable(f"{times}  {row['score']:5.2f}  {_name(row):<20}  {row['file']}{when}") + "\n")
    if files:
        log.info("%d events in %d files", events, files)
