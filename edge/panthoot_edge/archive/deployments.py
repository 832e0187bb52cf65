"""The deployments table: which recorder stood where, and when."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from itertools import combinations
from pathlib import Path, PureWindowsPath

from panthoot_edge.audio.metadata import Origin
from panthoot_edge.common.dates import DateOrder, read_dates, readings_in, split_clock
from panthoot_edge.common.errors import PanthootError, listed
from panthoot_edge.detect.settings import zone_named
from panthoot_edge.tables.table import MISSING, Numbers, Row, Table, find_table, table_text, tidy
from panthoot_edge.tables.times import looks_like_time

COLUMNS = {
    "site": ("site", "sitename", "siteid"),
    "recorder": ("recorder", "recorderid", "serial", "station"),
    "folder": ("folder",),
    "from": ("from", "start", "startdate", "datefrom", "fromdate"),
    "to": ("to", "end", "enddate", "dateto", "todate", "until"),
    "latitude": ("latitude", "lat"),
    "longitude": ("longitude", "lon", "long"),
    "timezone": ("timezone", "tz"),
}


@dataclass(frozen=True)
class Deployment:
    line: int
    site: str
    recorder: str
    folder: tuple[str, ...]
    since: datetime | None
    until: datetime | None
    """Both in local time, and both included."""
    position: tuple[float, float] | None
    zone: tzinfo | None
    written_recorder: str = ""

    def holds(self, folders: tuple[str, ...], names: set[str]) -> bool:
        size = len(self.folder)
        inside = any(folders[first : first + size] == self.folder for first in range(len(folders) - size + 1))
        return inside and (not self.recorder or self.recorder in names)

    def covers(self, local: datetime | None) -> bool:
        if local is None:
            return not (self.since or self.until)
        return (self.since or local) <= local <= (self.until or local)


class Deployments:
    def __init__(self, path: Path, order: DateOrder | None = None) -> None:
        table = find_table(path, table_text(path), lambda keys: _has(keys, "site") and _has(keys, "recorder", "folder"))
        if table is None or not table.rows:
            raise PanthootError(f"{path} needs a header row with 'site', and 'recorder' or 'folder', and rows under it")
        columns = _columns_of(table)
        try:
            days = read_dates((row[columns[end]] for row in table.rows for end in ("from", "to")), order)
        except PanthootError as error:
            raise PanthootError(f"{path}: {error}") from None
        numbers = table.numbers(columns["latitude"], columns["longitude"])
        self.path, self.rows = path, [_deployment(row, columns, days, numbers) for row in table.rows]
        self._by_recorder = defaultdict[str, list[Deployment]](list)
        for row in sorted(self.rows, key=lambda row: (bool(row.since), row.since)):
            if row.recorder:
                self._by_recorder[row.recorder].append(row)

    def of_station(self, name: str, at: float, zone: tzinfo | None = None) -> Deployment | None:
        """The row whose `recorder` is a station's name, at a POSIX time. Of two, the one that began last.

        `zone` serves rows without their own.
        """
        for row in reversed(self._by_recorder.get(_name(name), ())):
            if not (row.since or row.until) or row.covers(_local_at(at, row.zone or zone)):
                return row
        return None

    def overlaps(self) -> list[str]:
        """A sentence for each two rows that put one station in two places at once."""
        return [
            f"{first.written_recorder} fits both the lines {first.line} and {second.line} of {self.path} for a time, "
            f"and then counts for {second.site}; if it moved during a day, give the time of day in 'from' and 'to'"
            for rows in self._by_recorder.values()
            for first, second in combinations(rows, 2)
            if not (second.since and first.until) or second.since < first.until
        ]

    def of(self, path: Path, origin: Origin, zone: tzinfo | None) -> Deployment:
        """The one row that a recording fits. `zone` serves rows without their own."""
        folders = tuple(tidy(part).casefold() for part in path.absolute().parent.parts)
        names = {_name(name) for name in (origin.recorder, origin.serial, origin.deployment) if name}
        own = [row for row in self.rows if row.holds(folders, names)]
        fitting = [row for row in own if row.covers(_local(origin, row.zone or zone))]
        if len(fitting) == 1:
            return fitting[0]
        if fitting:
            raise PanthootError(
                f"{path} fits the lines {listed(row.line for row in fitting)} of {self.path}; "
                "if a recorder moved during a day, give the time of day in 'from' and 'to'"
            )
        if not own:
            what = f"its recorder {origin.recorder} or " if origin.recorder else ""
            raise PanthootError(f"{path} fits no row of {self.path}; add one for {what}its folder")
        local = _local(origin, own[0].zone or zone)
        why = f"it began on {local:%Y-%m-%d at %H:%M}, outside" if local else "it has no start time to compare with"
        raise PanthootError(f"{path} fits no row of {self.path}: {why} the dates on line {listed(r.line for r in own)}")


def _has(keys: set[str], *columns: str) -> bool:
    return any(key in keys for column in columns for key in COLUMNS[column])


def _columns_of(table: Table) -> dict[str, str]:
    """A date that was passed over would put a moved recorder at the wrong site."""
    columns = {column: table.first_of(*keys) or "" for column, keys in COLUMNS.items()}
    for key, written in table.columns.items():
        is_time = looks_like_time(written) or any(readings_in(row[key]) for row in table.rows)
        if key not in columns.values() and is_time and table.has_figures(key):
            raise PanthootError(
                f"{table.path}: the column {written!r} looks like a time, and would not be used; name the first and "
                "last day 'from' and 'to', or put # before its name to have it passed over"
            )
    return columns


def _name(recorder: str) -> str:
    return tidy(recorder).casefold().removeprefix("audiomoth ")


def _local(origin: Origin, zone: tzinfo | None) -> datetime | None:
    written = origin.start.written
    return written and (written.astimezone(zone) if written.tzinfo and zone else written).replace(tzinfo=None)


def _local_at(at: float, zone: tzinfo | None) -> datetime:
    return (datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=at)).astimezone(zone or UTC).replace(tzinfo=None)


def _deployment(row: Row, columns: dict[str, str], days: dict[str, date], numbers: Numbers) -> Deployment:
    site, recorder, folder, zone = (tidy(row[columns[name]]) for name in ("site", "recorder", "folder", "timezone"))
    site = " ".join(site.split())  # a pasted name may hold a space that only looks like the others
    if not site or not (recorder or folder):
        raise row.error(f"no {'recorder or folder' if site else 'site'}; fill it in or delete the row")
    since, until = _moment(row, columns["from"], days, is_end=False), _moment(row, columns["to"], days, is_end=True)
    if since and until and until < since:
        raise row.error(f"it ends on {until:%Y-%m-%d}, before it begins")
    position = numbers.position(row, columns["latitude"], columns["longitude"])
    written = PureWindowsPath(folder.casefold())
    parts = tuple(part for part in written.parts if part not in (written.anchor, ".."))
    try:
        own_zone = zone_named(zone) if zone else None
        return Deployment(row.line, site, _name(recorder), parts, since, until, position, own_zone, recorder)
    except ValueError as error:
        raise row.error(str(error)) from None


def _moment(row: Row, column: str, days: dict[str, date], *, is_end: bool) -> datetime | None:
    from dateutil import parser

    if (cell := row[column]) in MISSING:
        return None
    try:
        day, clock = days[cell], parser.parse(split_clock(cell)[1] or "0:00").timetz()
    except (KeyError, ValueError, OverflowError):
        raise row.error(f"{cell!r:.60} is not a date; write it like 2026-03-14, or 2026-03-14 09:30") from None
    if clock.tzinfo:
        raise row.error(f"write {cell!r:.60} in local time, and put its zone under 'timezone'")
    whole_day = is_end and clock == time()  # spreadsheets add 0:00 to a plain date
    return datetime.combine(day, clock) + whole_day * (timedelta(days=1) - timedelta.resolution)
