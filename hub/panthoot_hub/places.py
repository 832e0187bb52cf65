"""Where stations are. Only base camp knows: stations never send it."""

import math
from dataclasses import dataclass
from datetime import tzinfo
from pathlib import Path

from panthoot_edge.detect.settings import zone_named
from panthoot_edge.tables.table import read_table, tidy

EARTH_KM = 6371


@dataclass(frozen=True)
class Place:
    name: str = ""
    position: tuple[float, float] | None = None
    zone: tzinfo | None = None

    def is_near(self, other: "Place", km: float) -> bool:
        """By distance, or else by name. Stations about which nothing is known are nobody's neighbours."""
        if not (self.position and other.position):
            return bool(self.name) and self.name == other.name
        north, east, other_north, other_east = map(math.radians, (*self.position, *other.position))
        across = math.remainder(east - other_east, math.tau) * math.cos((north + other_north) / 2)
        return EARTH_KM * math.hypot(north - other_north, across) <= km


def read_places(path: Path | None) -> dict[str, Place]:
    if path is None:
        return {}
    table, places = read_table(path, ["name"]), {}
    numbers = table.numbers("latitude", "longitude")
    for row in table.rows:
        if not row["name"]:
            raise row.error("no name; fill it in or delete the row")
        has_position = row["latitude"] or row["longitude"]
        position = (numbers.read(row, "latitude"), numbers.read(row, "longitude")) if has_position else None
        try:
            places[tidy(row["name"])] = Place(
                tidy(row["place"]), position, zone_named(row["timezone"]) if row["timezone"] else None
            )
        except ValueError as error:
            raise row.error(str(error)) from None
    return places
