"""Giving each scanned file its time in UTC and, from a deployments table, its site."""

import logging
from collections.abc import Iterable, Iterator
from datetime import tzinfo
from pathlib import Path
from typing import NamedTuple

from panthoot_edge.archive.deployments import Deployments
from panthoot_edge.archive.jobs import Scanned
from panthoot_edge.archive.pool import Failures
from panthoot_edge.audio.start import Untimed
from panthoot_edge.common.errors import PanthootError

log = logging.getLogger(__name__)


class Placed(NamedTuple):
    path: Path
    scanned: Scanned
    started: float | None
    """As a POSIX time, where the file tells it."""
    zone: tzinfo | None
    site: str | None


def placed(
    results: Iterable[tuple[Path, Scanned]], deployments: Deployments | None, zone: tzinfo | None, failures: Failures
) -> Iterator[Placed]:
    """A file that fits no deployment is named, and goes on without a site."""
    untimed, count = Untimed(), 0
    for path, scanned in results:
        count, site, own_zone, start = count + 1, None, zone, scanned.origin.start
        try:
            if deployments:
                row = deployments.of(path, scanned.origin, zone)
                site, own_zone = row.site, row.zone or zone
        except PanthootError as error:
            failures.add(str(error))
        if why := start.why_unknown(own_zone):
            untimed.add(path, why)
        started = start.in_utc(own_zone)
        yield Placed(path, scanned, started.timestamp() if started else None, own_zone, site)
    if line := untimed.line(count):
        log.warning("%s", line)
