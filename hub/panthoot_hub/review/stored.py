"""The review of what lies in a store: a hub's alerts, or a scan's events."""

import json
import sqlite3
import time
from datetime import datetime
from pathlib import Path

from panthoot_edge.audio.excerpt import EVENT_NOTE
from panthoot_edge.audio.file import AudioFile
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.common.text import iso
from panthoot_edge.tables.boxes import Box
from panthoot_edge.tables.moved import find_moved
from panthoot_edge.tables.verdicts import LONGEST_S, Verdict
from panthoot_hub.places import Places
from panthoot_hub.review.earlier import Given
from panthoot_hub.review.stretches import Event, NoSuchEvent, Place, part_text
from panthoot_hub.store import events, summaries
from panthoot_hub.store.database import Store


class Alerts:
    """A hub's. Their times count from the start of their clips."""

    def __init__(self, store: Store, places: Places | None = None) -> None:
        self.store, self._places = store, places or Places()

    def labels(self) -> list[str]:
        with self.store.reading() as database:
            return events.labels(database)

    def row(self, n: int) -> sqlite3.Row:
        with self.store.reading() as database:
            return _found(database, n)

    def shown(self, database: sqlite3.Connection, row: sqlite3.Row) -> Event:
        place, going_on = self._places.of(row["station"], row["at"]), summaries.is_going_on(database, row, time.time())
        own = {"time": iso(row["at"]), "place": place.name, "position": place.position, "incident": row["incident"]}
        return events.as_json(row) | own | {"going_on": going_on}

    def event(self, n: int) -> Event:
        with self.store.reading() as database:
            return self.shown(database, _found(database, n))

    def place(self, n: int) -> Place | None:
        if (row := self.row(n))["clip"] != "here":
            return None
        message = json.loads(row["message"])
        with AudioFile(path := self.store.clip_path(n)) as audio:
            noted, length_s = audio.comment.removeprefix(EVENT_NOTE), audio.duration_s
        start_s = float(noted) if noted.replace(".", "", 1).isdecimal() and 0 <= float(noted) < length_s else 0
        lasts_s = (
            (datetime.fromisoformat(message["end"]) - datetime.fromisoformat(message["start"])).total_seconds()
            if message["end"]
            else LONGEST_S
        )
        return Place(path, start_s, round(min(length_s, start_s + max(lasts_s, 0.5)), 3))

    def judge(self, n: int, verdict: str | None, drawn: Box | None) -> None:
        with self.store.writing() as database:
            events.set_verdict(database, _found(database, n), verdict, part_text(drawn))


class ScanEvents(Alerts):
    """Their times count from the start of their recordings, to which their verdicts belong."""

    def shown(self, database: sqlite3.Connection, row: sqlite3.Row) -> Event:
        fields = {name: value for name, value in events.as_json(row).items() if name not in ("named", "judged_as")}
        return fields | {"going_on": False}

    def place(self, n: int) -> Place | None:
        event = self.event(n)
        if event["clip"] != "here":
            raise PanthootError(event["clip"])
        # A card may be changed, or its folder renamed, while the page is open.
        was = Path(event["file"])
        if (path := find_moved(str(was), event["recording_id"], [Path()])) is None:
            if was.is_file():
                raise PanthootError(f"Another recording lies at {was} now. Put the card that was scanned back.")
            raise PanthootError(f"The recording {was.name} is not in {was.parent}. Is its card or disk plugged in?")
        return Place(path, event["start_s"], event["end_s"])

    def judge(self, n: int, verdict: str | None, drawn: Box | None) -> None:
        with self.store.writing() as database:
            own = json.loads((row := _found(database, n))["message"])
            file, recording, now = own["file"], own["recording_id"], time.time()
            # A verdict from an earlier scan gives way, unless another event still has it and it is not taken back.
            if taken_over := own["judged_as"]:
                sharing = [other for other in _judged_as(database, row, taken_over) if other["n"] != n]
                if not (sharing and verdict):
                    Given(file, recording, Verdict(Box(*taken_over), ""), now).store(database)
                    for other in sharing:
                        _set_own(database, other, None, None)
            asked = Box(own["start_s"], own["end_s"], own["label"])
            Given(file, recording, Verdict(asked, verdict or "", drawn), now).store(database)
            _set_own(database, row, verdict, drawn)


def _judged_as(database: sqlite3.Connection, row: sqlite3.Row, stretch: object) -> list[sqlite3.Row]:
    file = json.loads(row["message"])["file"]
    judged = database.execute(
        "SELECT * FROM events WHERE verdict IS NOT NULL AND json_extract(message, '$.file') = ?", (file,)
    )
    return [other for other in judged if json.loads(other["message"])["judged_as"] == stretch]


def _set_own(database: sqlite3.Connection, row: sqlite3.Row, verdict: str | None, drawn: Box | None) -> None:
    events.set_verdict(database, row, verdict, part_text(drawn))
    database.execute("UPDATE events SET message = json_set(message, '$.judged_as', NULL) WHERE n = ?", (row["n"],))


def _found(database: sqlite3.Connection, n: int) -> sqlite3.Row:
    if (row := events.find_event(database, n)) is None:
        raise NoSuchEvent
    return row
