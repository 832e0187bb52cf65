"""Which recordings are of one site, where no deployments table says so.

Two recordings share a site only if nothing tells them apart: not their folders (less any dates), nor their recorder,
its deployment ID or its position. One place may come out as two sites, but two places never as one.
"""

import math
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from datetime import date
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from panthoot_edge.audio.finding import shared_depth
from panthoot_edge.audio.metadata import Origin
from panthoot_edge.audio.names import without_date
from panthoot_edge.tables.table import tidy

MOVED_KM = 0.1
EARTH_KM = 6371
Folders = tuple[str, ...]


class _Place(NamedTuple):
    folders: Folders
    recorder: str
    serial: str
    deployment: str
    spot: int
    """Counts the positions of this recorder in these folders."""


def km_between(one: tuple[float, float], other: tuple[float, float]) -> float:
    north, east, other_north, other_east = map(math.radians, (*one, *other))
    across = math.remainder(east - other_east, math.tau) * math.cos((north + other_north) / 2)
    return EARTH_KM * math.hypot(north - other_north, across)


def choose_sites(origins: Mapping[Path, Origin]) -> dict[Path, str]:
    """A site has the name of its recorder if that stood nowhere else, and otherwise that of its folder."""
    spots = defaultdict[_Place, list[tuple[float, float]]](list)
    places, shown = {}, dict[Folders, Folders]()
    for path, origin in origins.items():
        written = origin.start.written
        folders, plain = _undated(Path(os.path.normpath(path.absolute().parent)), written and written.date())
        shown[folders] = plain
        place = _Place(folders, origin.recorder or "", origin.serial or "", origin.deployment or "", 0)
        places[path] = place._replace(spot=_spot(spots[place], origin.position)) if origin.position else place

    distinct = list(dict.fromkeys(places.values()))
    recorders, sharing = Counter(place.recorder for place in distinct), Counter(place.folders for place in distinct)
    by_folder = [place for place in distinct if not place.recorder or recorders[place.recorder] > 1]
    folder_names = _folder_names({place.folders: shown[place.folders] for place in by_folder})
    names = {place: place.recorder for place in distinct}
    for place in by_folder:
        alike = [other for other in by_folder if other.folders == place.folders]
        telling = [field for field in ("serial", "deployment") if len({getattr(other, field) for other in alike}) > 1]
        more = [place.recorder, *(getattr(place, field) for field in telling)] if sharing[place.folders] > 1 else []
        names[place] = "/".join(dict.fromkeys(filter(None, [folder_names[place.folders], *more])))
    numbered = dict(zip(names, _numbered(names.values()), strict=True))
    return {path: numbered[place] for path, place in places.items()}


def _spot(known: list[tuple[float, float]], position: tuple[float, float]) -> int:
    near = (number for number, other in enumerate(known) if km_between(position, other) < MOVED_KM)
    if (number := next(near, len(known))) == len(known):
        known.append(position)
    return number


@lru_cache(maxsize=256)
def _undated(folder: Path, day: date | None) -> tuple[Folders, Folders]:
    """Its parts without their dates, and those of them that never had one.

    `2026/03/14` goes only if that is the recording's own day, since sites have numbers too.
    """
    text = folder.as_posix()
    if day:
        text = re.sub(rf"/{day.year}(?:[-_/]?{day.month:02}(?:/{day.day:02})?)?(?=/|$)", "", text)
    parts = [(tidy(part), tidy(without_date(part))) for part in text.split("/")]
    return tuple(less for _, less in parts if less), tuple(less for part, less in parts if less and less == part)


def _folder_names(folders: Mapping[Folders, Folders]) -> dict[Folders, str]:
    """The deepest level at which all the folders differ, or else each one's path below what they share."""
    for choices in (list(folders.values()), list(folders)):
        shared = shared_depth(choices) if len(choices) > 1 else 0
        for back in range(1, min((len(parts) - shared for parts in choices), default=0) + 1):
            if len(set(names := [parts[-back] for parts in choices])) == len(choices):
                return dict(zip(folders, names, strict=True))
    return {parts: "/".join(parts[shared:] or parts[-1:]) or "site" for parts in folders}


def _numbered(names: Iterable[str]) -> list[str]:
    taken: dict[str, None] = {}
    for name in names:
        choices = (f"{name} ({number})" if number > 1 else name for number in range(1, 10**9))
        taken[next(choice for choice in choices if choice not in taken)] = None
    return list(taken)
