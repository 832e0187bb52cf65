"""Where stations are. Only base camp knows: stations never send it."""

import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, tzinfo
from pathlib import Path

from panthoot_edge.archive.deployments import COLUMNS, Deployment, Deployments
from panthoot_edge.archive.sites import km_between
from panthoot_edge.common.dates import DateOrder
from panthoot_edge.common.text import printable
from panthoot_edge.detect.settings import zone_named
from panthoot_edge.tables.table import read_table, tidy


@dataclass(frozen=True)
class Place:
    name: str = ""
    position: tuple[float, float] | None = None
    zone: tzinfo | None = None

    def is_near(self, other: "Place", km: float) -> bool:
        """By distance, or else by name. Stations about which nothing is known are nobody's neighbours."""
        if not (self.position and other.position):
            return bool(self.name) and self.name == other.name
        return km_between(self.position, other.position) <= km


class Places:
    """A row of the deployments table outranks the places table for as long as it lasts."""

    def __init__(
        self, fixed: Mapping[str, Place] = {}, deployments: Deployments | None = None, zone: tzinfo | None = None
    ) -> None:
        self._names, self.deployments = list(fixed), deployments
        self._fixed = {name.casefold(): place for name, place in fixed.items()}
        self._dated = {row.recorder for row in self._rows() if row.since or row.until}
        own = Counter(filter(None, [*(place.zone for place in fixed.values()), *(row.zone for row in self._rows())]))
        self.zone: tzinfo = zone or (own.most_common(1)[0][0] if own else UTC)
        """The hub's: the one that it was given, or else that of most stations."""

    @property
    def stations(self) -> list[str]:
        """Those that ought to be calling now. A row with a folder is of a recorder whose card is carried home."""
        now, named = time.time(), {row.recorder: row.written_recorder for row in self._rows() if not row.folder}
        return [*self._names, *(name for key, name in named.items() if key not in self._fixed and self._row(name, now))]

    def of(self, station: str, at: float | None = None) -> Place:
        """At a POSIX time, or now."""
        fixed = self._fixed.get(station.casefold(), _NOWHERE)
        if (row := self._row(station, time.time() if at is None else at)) is None:
            return fixed
        has_moved = bool(row.since or row.until) and row.site != fixed.name
        return Place(row.site, row.position or (None if has_moved else fixed.position), row.zone or fixed.zone)

    def site_of(self, station: str, at: float) -> str:
        """What it counts under in a table: the site of its deployment, or else its own name."""
        return row.site if (row := self._row(station, at)) else station

    def moves(self, station: str) -> bool:
        """Whether its place depends on the time."""
        return station.casefold() in self._dated

    def title_of(self, station: str, at: float | None = None) -> str:
        """For a notice: `East ridge (ridge-3)`."""
        name = self.of(station, at).name
        return printable(f"{name} ({station})" if name and name != station else station)

    def _rows(self) -> list[Deployment]:
        return [row for row in self.deployments.rows if row.recorder] if self.deployments else []

    def _row(self, station: str, at: float) -> Deployment | None:
        return self.deployments.of_station(station, at, self.zone) if self.deployments else None


_NOWHERE = Place()


def read_places(
    path: Path | None, deployments: Path | None = None, zone: tzinfo | None = None, order: DateOrder | None = None
) -> Places:
    return Places(_fixed_places(path) if path else {}, Deployments(deployments, order) if deployments else None, zone)


def _fixed_places(path: Path) -> dict[str, Place]:
    table, places = read_table(path, ["name"]), {}
    latitude, longitude, zone = (table.first_of(*COLUMNS[name]) or "" for name in ("latitude", "longitude", "timezone"))
    numbers, place = table.numbers(latitude, longitude), table.first_of("place", *COLUMNS["site"]) or ""
    for row in table.rows:
        if not row["name"]:
            raise row.error("no name; fill it in or delete the row")
        position = numbers.position(row, latitude, longitude)
        try:
            places[tidy(row["name"])] = Place(tidy(row[place]), position, zone_named(row[zone]) if row[zone] else None)
        except ValueError as error:
            raise row.error(str(error)) from None
    return places
