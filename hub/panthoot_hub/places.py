"""Where stations are. Only base camp knows: stations never send it."""

from dataclasses import dataclass
from datetime import tzinfo
from pathlib import Path

from panthoot_edge.archive.deployments import COLUMNS
from panthoot_edge.archive.sites import km_between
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


def read_places(path: Path | None) -> dict[str, Place]:
    if path is None:
        return {}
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
