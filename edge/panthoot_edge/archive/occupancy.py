"""The occupancy table of scanned files."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, tzinfo
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from panthoot_edge.archive.deployments import Deployments
from panthoot_edge.archive.jobs import Scanned
from panthoot_edge.archive.judged import Judged, by_file
from panthoot_edge.archive.occupancy_table import Occupancy
from panthoot_edge.archive.placing import Placed
from panthoot_edge.archive.pool import Failures
from panthoot_edge.archive.sites import choose_sites
from panthoot_edge.common.errors import listed
from panthoot_edge.common.labels import is_background, is_unsure
from panthoot_edge.common.text import lasting
from panthoot_edge.tables.boxes import Box
from panthoot_edge.tables.verdicts import Verdict, spelt_like, verdicts_for

log = logging.getLogger(__name__)
OVERLAP_S = 5
"""Consecutive files overlap a little, since a sound card's clock is not the recorder's."""


class Counted(NamedTuple):
    path: Path
    scanned: Scanned
    started: float
    zone: tzinfo
    site: str
    has_zone: bool
    """If not, the reading of its recorder's clock stands in for UTC."""


def occupancy_rows(
    results: Iterable[Placed],
    labels: Sequence[str],
    judged: Sequence[Judged],
    deployments: Deployments | None,
    failures: Failures,
) -> Iterator[dict[str, Any]]:
    files = list(results)
    verdicts, table = by_file(judged, [file.path for file in files]), Occupancy(UTC)
    for path, scanned, started, zone, site, _ in counted_files(files, deployments, failures):
        table.note_day(site, labels, started, zone)
        for first_s, last_s in scanned.listened:
            table.add_effort(site, labels, started + first_s, started + last_s, last_s - first_s, zone)
        events = [Box(event.start_s, event.end_s or event.start_s, event.label) for event in scanned.events]
        fitting = verdicts_for(events, verdicts.get(path, ()))
        for event, verdict in zip(events, fitting, strict=True):
            heard = spelt_like(verdict.heard, [event.label, *labels]) if verdict else None
            table.add_events(site, event.label, started + event.start_s, heard, zone=zone)
        verdicts[path] = [verdict for verdict in verdicts.get(path, ()) if verdict not in fitting]
    if lost := [f"{path} at {v.asked.start_s:g} s" for path, own in verdicts.items() for v in own if would_count(v)]:
        log.warning("%d verdicts fit no event of this scan, and are not counted: %s", len(lost), listed(lost, 3))
    return table.rows(row.site for row in deployments.rows) if deployments else table.rows()


def counted_files(files: Sequence[Placed], deployments: Deployments | None, failures: Failures) -> list[Counted]:
    """Those with a site and a day, which is that of their zone, or else of UTC. A time without a zone tells its day."""
    if undated := [file.path for file in files if file.scanned.origin.start.written is None]:
        failures.add(
            f"the table leaves out {len(undated)} of {len(files)} files, which do not tell on which day they were "
            f"recorded: {listed(undated, 3)}; name such files like SITE_20270102_054100"
        )
    files = [file for file in files if file.scanned.origin.start.written and (file.site or not deployments)]
    chosen = {} if deployments else choose_sites({file.path: file.scanned.origin for file in files})
    counted = []
    for path, scanned, started, zone, site in files:
        has_zone = started is not None
        if started is None:
            assert scanned.origin.start.written is not None
            started, zone = scanned.origin.start.written.replace(tzinfo=UTC).timestamp(), UTC
        counted.append(Counted(path, scanned, started, zone or UTC, site or chosen[path], has_zone))
    _tell(files, chosen, counted)
    return counted


def would_count(verdict: Verdict) -> bool:
    return not (is_unsure(verdict.heard) or (is_background(verdict.asked.label) and is_background(verdict.heard)))


def _tell(files: Sequence[Placed], chosen: dict[Path, str], counted: list[Counted]) -> None:
    """What was chosen, and what the table alone would hide."""
    if chosen:
        examples = {site: path for path, site in reversed(chosen.items())}
        sites = listed((f"{site} (such as {examples[site]})" for site in sorted(examples)), 20)
        log.info("The sites, by folder and recorder, are %s. To state them yourself, give --deployments.", sites)
    if any(file.started is not None and file.zone is None for file in files):
        log.info("Days are those of UTC. For local days, give --timezone.")
    if deaf := [file for file in files if file.scanned.listened_s < 0.99 * file.scanned.duration_s]:
        deaf_s = sum(file.scanned.duration_s - file.scanned.listened_s for file in deaf)
        log.warning(
            "%s without any signal count as no effort, in %s", lasting(deaf_s), listed((file.path for file in deaf), 3)
        )
    spans = [(file.site, file.started, file.started + file.scanned.duration_s, file.path) for file in counted]
    pairs = [(a, b) for a, b in pairwise(sorted(spans)) if a[0] == b[0] and min(a[2], b[2]) - b[1] > OVERLAP_S]
    if pairs:
        (site, _, _, one), (_, _, _, other) = pairs[0]
        log.warning(
            "%d recordings overlap another of their site in time, such as %s and %s at %s. Both count, so remove "
            "copies, and give different places different sites",
            *(len(pairs), one, other, site),
        )
