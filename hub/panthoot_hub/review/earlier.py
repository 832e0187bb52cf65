"""What earlier reviews hold: their verdicts, and the order in which they drew their samples."""

import json
import logging
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from panthoot_edge.archive.judged import read_verdicts
from panthoot_edge.common.database import check_version, open_read_only
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.tables.boxes import Box
from panthoot_edge.tables.moved import Recordings, find_moved
from panthoot_edge.tables.verdicts import Verdict
from panthoot_hub.review import precision
from panthoot_hub.review.results import Found
from panthoot_hub.review.stretches import chance_of, part_from, part_text
from panthoot_hub.store.database import MIGRATIONS

log = logging.getLogger(__name__)
SUFFIX = ".review"


@dataclass(frozen=True)
class Given:
    """A row of the table `verdicts`. One that was taken back has heard nothing."""

    file: str
    recording: str
    verdict: Verdict
    at: float
    """0 where that is not known."""

    @classmethod
    def of(cls, row: sqlite3.Row) -> "Given":
        asked, heard = Box(row["start_s"], row["end_s"], row["label"]), row["verdict"] or ""
        return cls(row["file"], row["recording"], Verdict(asked, heard, part_from(row["part"], heard)), row["given"])

    def store(self, database: sqlite3.Connection) -> None:
        asked, heard, drawn = self.verdict.asked, self.verdict.heard or None, part_text(self.verdict.drawn)
        row = (self.file, self.recording, asked.start_s, asked.end_s, asked.label, heard, drawn, self.at)
        database.execute("REPLACE INTO verdicts VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)


@dataclass(eq=False)
class Earlier:
    source: Path
    events: list[Found] = field(default_factory=list)
    given: list[Given] = field(default_factory=list)

    def move_to(self, found: Sequence[Found], present: Recordings, identify: Callable[[Path], str | None]) -> bool:
        """Give its rows the paths that their recordings have now. Says whether any of those is `present`."""
        boxes, old_boxes = _boxes_by_file(found), _boxes_by_file(self.events)
        judged, homes, shares = {(own.file, own.recording) for own in self.given}, {}, False
        for file, recording in judged | {(own.file, own.recording) for own in self.events}:
            content = recording or identify(Path(file))
            path = present.with_content(content, file) if content else present.called(file)
            # A name alone proves nothing, since all recorders on one schedule write it. The same event does.
            if path and not content and file in old_boxes and old_boxes[file].isdisjoint(boxes.get(str(path), ())):
                path = None
            shares |= path is not None
            if not path and content and (file, recording) in judged:
                path = find_moved(file, content, [Path(), self.source.parent])
            homes[file, recording] = (str(path.resolve()), identify(path) or "") if path else (file, content or "")
        for event in self.events:
            event.file, event.recording = homes[event.file, event.recording]
        for place, own in enumerate(self.given):
            file, recording = homes[own.file, own.recording]
            self.given[place] = replace(own, file=file, recording=recording)
        return shares


def reviews_near(own: Path) -> Iterator[Earlier]:
    """Beside it, or in or just below the working folder. The latest come first."""
    folders = set[Path]()
    for folder, pattern in ((own.parent, "*"), (Path(), "*"), (Path(), "*/*")):
        with suppress(OSError):
            folders |= {path.parent.resolve() for path in folder.glob(f"{pattern}{SUFFIX}/hub.sqlite")}
    for folder in sorted(folders - {own.resolve()}, key=lambda path: -path.stat().st_mtime):
        try:
            yield read_earlier(folder)
        except PanthootError as error:
            log.warning("its verdicts are passed over: %s", error)


def read_earlier(source: Path) -> Earlier:
    """From a review's folder of any release, which is left as it is, or from a table with verdicts."""
    if source.is_file():
        at = source.stat().st_mtime
        rows = read_verdicts(source)
        return Earlier(source, given=[Given(file, recording or "", verdict, at) for file, recording, verdict in rows])
    if not (path := source / "hub.sqlite").is_file():
        raise PanthootError(f"{source} is neither a table of verdicts nor the {SUFFIX} folder of a review")
    try:
        with closing(open_read_only(path)) as database:
            database.row_factory, version = sqlite3.Row, check_version(database, path, MIGRATIONS)
            events = [dict(row) for row in database.execute("SELECT * FROM events")] if version else []
            given = list(map(Given.of, database.execute("SELECT * FROM verdicts"))) if version > 1 else []
    except sqlite3.DatabaseError as error:
        raise PanthootError(f"cannot read {path}: {error}") from None
    for event in events:
        event |= {"message": json.loads(event["message"])}
    if any("file" not in event["message"] for event in events):
        raise PanthootError(f"{source} is a hub's store, and no review of a scan")
    if any("recording_id" not in event["message"] for event in events):
        given = _of_the_first_release(events)
    return Earlier(source, [_found(event, draw) for event, draw in precision.with_next_draws(events)], given)


def _of_the_first_release(events: list[dict[str, Any]]) -> list[Given]:
    """It kept verdicts only on its events, and of its order only which were sampled. This gives them their draws."""
    for band in precision.by_band(events).values():
        band.sort(key=lambda event: (not event["sampled"], chance_of(event["id"])))
        for rank, event in enumerate(band):
            event |= {"draw": (rank + 0.5) / len(band), "carried": False}
    judged = [(_found(event, None), event["verdict"]) for event in events if event["verdict"]]
    return [Given(found.file, "", Verdict(found.box, verdict), 0) for found, verdict in judged]


def _found(event: dict[str, Any], draw: float | None) -> Found:
    own = event["message"]
    box = Box(own["start_s"], own["end_s"], own["label"])
    return Found(own["file"], box, named=own.get("named", ""), recording=own.get("recording_id", ""), draw=draw)


def _boxes_by_file(events: Sequence[Found]) -> dict[str, set[Box]]:
    boxes = defaultdict[str, set[Box]](set)
    for event in events:
        boxes[event.file].add(event.box)
    return boxes
