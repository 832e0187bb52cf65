"""The recordings that a project knows: by their content, with the place where each was last seen."""

import json
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import datetime, tzinfo
from functools import cached_property
from pathlib import Path
from typing import Any

from panthoot_edge.archive.deployments import Deployments
from panthoot_edge.archive.placing import later, local_start, site_and_zone
from panthoot_edge.archive.search_loop import Stretch
from panthoot_edge.archive.sites import choose_sites
from panthoot_edge.audio.identity import recording_id
from panthoot_edge.audio.metadata import Origin
from panthoot_edge.audio.start import Start
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.common.text import printable
from panthoot_edge.detect.settings import zone_named
from panthoot_trainer.search.embedding import span_of
from panthoot_trainer.search.folder import ProjectFolder

_COLUMNS = "id, path, path_from_project, duration_s, origin, site, first_row, rows"


@dataclass(frozen=True)
class Known:
    id: str
    places: tuple[Path, Path]
    """Where it was last seen, and where it is if it has moved together with the project."""
    duration_s: float
    origin: Origin
    site: str | None
    rows: range
    """Its rows in the index."""
    zone: tzinfo | None = None

    @cached_property
    def found_at(self) -> Path | None:
        """None while its card is not plugged in, or another card is in its place."""
        for place in dict.fromkeys(self.places):
            with suppress(OSError):
                if recording_id(place) == self.id:
                    return place
        return None

    @property
    def day(self) -> str:
        """Recordings that tell no date each count as a day of their own."""
        written = self.origin.start.written
        return written.date().isoformat() if written else self.id

    def stretch(self, start_s: float, end_s: float, label: str, score: float | None = None) -> Stretch:
        clock = later(local_start(self.origin.start, self.zone), start_s)
        return Stretch(self.id, self.found_at or self.places[0], start_s, end_s, label, score, self.site, clock)


class Recordings:
    """It remembers what it has looked up, so make a new one for each task. The caller commits."""

    def __init__(self, folder: ProjectFolder) -> None:
        self._folder, self._database, self._home = folder, folder.database, folder.path.resolve()
        self._known: dict[str, Known] = {}

    def get(self, id: str) -> Known | None:
        return self._known.get(id) or self._first("WHERE id = ?", id)

    def __getitem__(self, id: str) -> Known:
        if not (known := self.get(id)):
            raise PanthootError(f"{self._folder.path} knows no recording {id!r:.40}")
        return known

    def at_row(self, row: int) -> tuple[Known, float, float]:
        """The recording of a row of the index, with the start and end of that stretch."""
        known = self._first("WHERE first_row <= ? ORDER BY first_row DESC LIMIT 1", row)
        assert known is not None
        return known, *span_of(row - known.rows.start, known.duration_s, self._folder.stretch_s)

    def indexed(self) -> set[str]:
        return {id for (id,) in self._database.execute("SELECT id FROM recordings WHERE rows")}

    def totals(self) -> tuple[int, float]:
        """The number of indexed recordings, and their seconds."""
        count, seconds = self._database.execute(
            "SELECT count(*), total(duration_s) FROM recordings WHERE rows"
        ).fetchone()
        return count, seconds

    def add(self, id: str, path: Path, duration_s: float, origin: Origin) -> None:
        written = origin.start.written
        told = json.dumps(
            asdict(origin) | {"start": written and written.isoformat(), "zone_word": origin.start.zone_word}
        )
        self._database.execute(
            "INSERT OR IGNORE INTO recordings (path, path_from_project, id, duration_s, origin) VALUES (?, ?, ?, ?, ?)",
            (*self._places(path), id, duration_s, told),
        )

    def seen_at(self, paths: Iterable[tuple[str, Path]]) -> None:
        self._database.executemany(
            "UPDATE recordings SET path = ?, path_from_project = ? WHERE id = ?",
            ((*self._places(path), id) for id, path in paths),
        )

    def name_sites(self, deployments: Deployments | None, zone: tzinfo | None, misfit: Callable[[str], None]) -> None:
        """`misfit` is told of each recording that fits no row of the table, or two. That one gets no site."""
        every = list(map(self._of, self._database.execute(f"SELECT {_COLUMNS} FROM recordings WHERE rows")))
        # Two cards may have had the same path, so the id stands for the file's name.
        guessed = {} if deployments else choose_sites({own.places[0].with_name(own.id): own.origin for own in every})
        for known in every:
            try:
                site, own_zone = site_and_zone(known.places[0], known.origin, deployments, zone)
            except PanthootError as error:
                site, own_zone = None, zone
                misfit(str(error))
            site = site or guessed.get(known.places[0].with_name(known.id))
            self._database.execute(
                "UPDATE recordings SET site = ?, origin = json_set(origin, '$.zone', ?) WHERE id = ?",
                (site and printable(site), own_zone and str(own_zone), known.id),
            )

    def _places(self, path: Path) -> tuple[bytes, bytes]:
        absolute = relative = path.parent.resolve() / path.name
        with suppress(ValueError):  # on another drive
            relative = Path(os.path.relpath(absolute, self._home))
        return os.fsencode(absolute.as_posix()), os.fsencode(relative.as_posix())

    def _first(self, condition: str, value: object) -> Known | None:
        row = self._database.execute(f"SELECT {_COLUMNS} FROM recordings {condition}", (value,)).fetchone()
        if row and row[0] not in self._known:
            self._known[row[0]] = self._of(row)
        return self._known[row[0]] if row else None

    def _of(self, row: tuple[Any, ...]) -> Known:
        id, path, from_project, duration_s, told, site, first_row, rows = row
        fields = json.loads(told)
        start = Start(fields["start"] and datetime.fromisoformat(fields["start"]), fields.pop("zone_word", ""))
        zone = zone_named(name) if (name := fields.pop("zone", None)) else None
        origin = Origin(**fields | {"start": start, "position": fields["position"] and tuple(fields["position"])})
        places = Path(os.fsdecode(path)), Path(os.path.normpath(self._home / os.fsdecode(from_project)))
        return Known(id, places, duration_s, origin, site, range(first_row or 0, (first_row or 0) + rows), zone)
