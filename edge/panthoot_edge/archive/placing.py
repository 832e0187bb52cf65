"""Giving each recording its site, its time in UTC, and the time that a clock at its site showed."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo
from pathlib import Path
from typing import NamedTuple

from panthoot_edge.archive.deployments import Deployments
from panthoot_edge.archive.jobs import Scanned
from panthoot_edge.archive.pool import Failures
from panthoot_edge.archive.sites import choose_sites
from panthoot_edge.audio.file import AudioFile
from panthoot_edge.audio.metadata import Origin
from panthoot_edge.audio.start import Start, Untimed
from panthoot_edge.common.dates import DateOrder
from panthoot_edge.common.errors import PanthootError

log = logging.getLogger(__name__)


class Placed(NamedTuple):
    path: Path
    scanned: Scanned
    started: float | None
    """As a POSIX time, where the file tells it."""
    zone: tzinfo | None
    site: str | None

    def local_time(self, after_s: float) -> datetime | None:
        return later(local_start(self.scanned.origin.start, self.zone), after_s)


def local_start(start: Start, zone: tzinfo | None) -> datetime | None:
    """In `zone`, and without one by the recorder's own clock. It has an offset only if that is certain."""
    return started.astimezone(zone) if zone and (started := start.in_utc(zone)) else start.written


def later(clock: datetime | None, seconds: float) -> datetime | None:
    """The clocks may change during a recording."""
    if clock is None or clock.tzinfo is None:
        return clock and clock + timedelta(seconds=round(seconds, 3))
    return (clock.astimezone(UTC) + timedelta(seconds=round(seconds, 3))).astimezone(clock.tzinfo)


def local_text(clock: datetime | None) -> str | None:
    """For the column `local_time`."""
    return clock.isoformat(timespec="milliseconds") if clock else None


def for_the_eye(clock: datetime | None) -> str | None:
    return clock.isoformat(" ", "seconds") if clock else None


def site_and_zone(
    path: Path, origin: Origin, deployments: Deployments | None, zone: tzinfo | None
) -> tuple[str | None, tzinfo | None]:
    """Raises PanthootError for a recording that fits no row, or two."""
    if deployments is None:
        return None, zone
    row = deployments.of(path, origin, zone)
    return row.site, row.zone or zone


def guessed_sites(files: Sequence[Path], order: DateOrder | None) -> dict[Path, str]:
    """From their headers alone, so that results can name a site before the last file is scanned."""
    origins = {}
    for path in files:
        with suppress(PanthootError, OSError), AudioFile(path) as audio:
            origins[path] = audio.origin(order)
    return choose_sites(origins)


def placed(
    results: Iterable[tuple[Path, Scanned]], deployments: Deployments | None, zone: tzinfo | None, failures: Failures
) -> Iterator[Placed]:
    """A file that fits no deployment is named, and goes on without a site."""
    untimed, count = Untimed(), 0
    for path, scanned in results:
        count, site, own_zone, start = count + 1, None, zone, scanned.origin.start
        try:
            site, own_zone = site_and_zone(path, scanned.origin, deployments, zone)
        except PanthootError as error:
            failures.add(str(error))
        if why := start.why_unknown(own_zone):
            untimed.add(path, why)
        started = start.in_utc(own_zone)
        yield Placed(path, scanned, started.timestamp() if started else None, own_zone, site)
    if line := untimed.line(count):
        log.warning("%s", line)
