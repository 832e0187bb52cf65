"""The tables that `scan` writes."""

import logging
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TextIO

from panthoot_edge.archive import occupancy_table as occupancy
from panthoot_edge.archive.deployments import Deployments
from panthoot_edge.archive.jobs import Scan, Scanned
from panthoot_edge.archive.judged import read_verdicts
from panthoot_edge.archive.occupancy import occupancy_rows
from panthoot_edge.archive.placing import Placed, placed
from panthoot_edge.archive.pool import Failures
from panthoot_edge.archive.settings import ScanSettings
from panthoot_edge.common.rows import write_rows
from panthoot_edge.common.text import cell, clock_time, iso, printable
from panthoot_edge.tables.boxes import Box
from panthoot_edge.tables.raven import RavenWriter

log = logging.getLogger(__name__)
COLUMNS = ("file", "label", "start_s", "end_s", "alert_s", "score", "start", "end")
SONOTYPE_COLUMNS = ("sonotype", "sonotype_score", "taxon", "low_hz", "high_hz")


def write_results(
    scanned: Iterable[tuple[Path, Scanned]], settings: ScanSettings, out: TextIO, job: Scan, failures: Failures
) -> None:
    """Its tables are read before the first file is scanned."""
    format = settings.format
    deployments = Deployments(settings.deployments, settings.date_order) if settings.deployments else None
    results = placed(scanned, deployments, settings.zone, failures)
    front, second = job.model.card.front_end, SONOTYPE_COLUMNS if job.classifier else ()
    if format == "jsonl" or format == "csv":
        write_rows(_rows(results), (*COLUMNS, *["site"] * bool(deployments), *second), format, out)
    elif format == "raven":
        raven = RavenWriter(out, ["Score", *["Second stage"] * bool(second)])
        for result in results:
            boxes = []
            for row in _rows([result]):
                band = row.get("low_hz", front.low_hz), row.get("high_hz", front.high_hz)
                more = [f"{row['score']:.3f}", *([row["sonotype"]] if second else [])]
                boxes.append((Box(row["start_s"], row["end_s"], row["label"], *band), more))
            raven.add(result.path, result.scanned.duration_s, boxes)
    elif format == "occupancy":
        verdicts = read_verdicts(settings.verdicts) if settings.verdicts else []
        rows = occupancy_rows(results, job.model.card.targets, verdicts, deployments, failures)
        write_rows(rows, occupancy.COLUMNS, "csv", out)
    elif format == "audacity":
        for row in _rows(results):
            out.write(f"{row['start_s']:.6f}\t{row['end_s']:.6f}\t{cell(printable(_name(row)))}\n")
    else:
        _table(results, out)


def _rows(results: Iterable[Placed]) -> Iterator[dict[str, Any]]:
    for path, scanned, started, _, site in results:
        for event, second_stage in zip(scanned.events, scanned.sonotypes, strict=True):
            assert event.end_s is not None
            figures = {name: round(getattr(event, name), 3) for name in ("start_s", "end_s", "alert_s", "score")}
            row = {"file": str(path), "label": event.label} | figures
            if started is not None:
                row |= {"start": iso(started + event.start_s), "end": iso(started + event.end_s)}
            yield row | ({"site": site} if site else {}) | second_stage


def _name(row: dict[str, Any]) -> str:
    return f"{row['label']}: {row['sonotype']}" if "sonotype" in row else str(row["label"])


def _table(results: Iterable[Placed], out: TextIO) -> None:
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
