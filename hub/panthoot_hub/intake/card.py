"""From a station's card into the store. The card is only read, and the hub may be running."""

import json
import sqlite3
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from panthoot_edge.common.errors import PanthootError
from panthoot_edge.protocol.messages import Detection, Effort, parse, topic
from panthoot_edge.station.clips.store import FOLDER
from panthoot_edge.station.records import journal_rows
from panthoot_hub.store import clips, detections, numbered
from panthoot_hub.store.database import Store

TURN_S, PAUSE_S = 0.5, 0.12
"""A running hub looks for its turn to write every 0.1 s."""


class CardImport:
    def __init__(self, store: Store, journal: Path) -> None:
        self._store, self._journal = store, journal
        self.new = Counter[str]()
        self.problems: list[str] = []
        self._true_offsets: dict[str, float] = {}
        self._stations: set[str] = set()
        self._clips = {path.stem: path for path in (journal.parent / FOLDER).glob("*.flac")}

    def run(self) -> None:
        with suppress(PanthootError):  # the next reading meets the same fault, and reports it
            self._true_offsets = dict(self._offsets_of_boots())
        # Events reach further back than messages, have the corrected times, and know how far an open one got.
        self._each("SELECT payload FROM events ORDER BY rowid", self._take_event)
        self._each("SELECT topic, payload, boot, clock_offset FROM messages ORDER BY n", self._take_message)

    def summary(self) -> str:
        new = self.new
        return f"{new[Detection.KIND]} new events, {new[Effort.KIND]} periods of listening and {new['clip']} clips"

    def _each(self, query: str, take: Callable[..., None]) -> None:
        """In short transactions, so that live alerts never wait for long."""
        rows = self._readable(query)
        while True:
            with self._store.writing() as database:
                until = time.monotonic() + TURN_S
                for row in rows:
                    try:
                        take(database, *row)
                    except (ValueError, KeyError, TypeError, AttributeError) as error:
                        self.problems.append(f"{self._journal} has a damaged record ({error})")
                    if time.monotonic() > until:
                        break
                else:
                    return
            time.sleep(PAUSE_S)

    def _readable(self, query: str) -> Iterator[Any]:
        try:
            yield from journal_rows(self._journal, query)
        except PanthootError as error:
            self.problems.append(str(error))

    def _take_message(
        self, database: sqlite3.Connection, on_topic: str, payload: str, boot: str, clock_offset: float | None
    ) -> None:
        if isinstance(message := parse(on_topic, payload.encode()), Detection | Effort):
            if clock_offset is not None and boot in self._true_offsets:
                message = message.shifted(self._true_offsets[boot] - clock_offset)
            self._add(database, message, counted=True)

    def _take_event(self, database: sqlite3.Connection, payload: str) -> None:
        event = parse(topic(json.loads(payload)["station"], Detection.KIND), payload.encode())
        assert isinstance(event, Detection)
        event = event.as_interrupted() if event.phase == "start" else event
        self._add(database, event, counted=False)
        path, held = self._clips.get(event.id), detections.event_of(database, event)
        if path and held and held["clip"] != "here":
            try:
                with path.open("rb") as file:
                    flac = file.read(clips.CLIP_BYTES + 1)
                self.new["clip"] += clips.keep(self._store, database, event.station, held["id"], flac)
            except (OSError, ValueError) as error:
                self.problems.append(f"{path} was left out: {getattr(error, 'strerror', error)}")

    def _add(self, database: sqlite3.Connection, message: Detection | Effort, *, counted: bool) -> None:
        if message.station not in self._stations:  # that a station never called is no news to who brings its card
            self._stations.add(message.station)
            query = "INSERT OR IGNORE INTO stations (name, seen, reported) VALUES (?, 0, 'offline')"
            database.execute(query, (message.station,))
        self.new[message.KIND] += numbered.add(database, message, time.time(), imported=True, counted=counted)

    def _offsets_of_boots(self) -> Iterator[tuple[str, float]]:
        """Release 0.1 corrected its events but not the messages that it had sent. The difference corrects them all."""
        query = (
            "SELECT messages.boot, messages.clock_offset, json_extract(messages.payload, '$.start'), "
            "json_extract(events.payload, '$.start') "
            "FROM messages JOIN events ON id = json_extract(messages.payload, '$.id') "
            "WHERE messages.clock_offset IS NOT NULL AND json_extract(events.payload, '$.clock_synced')"
        )
        for boot, offset, then, true in journal_rows(self._journal, query):
            with suppress(ValueError, TypeError):
                yield boot, offset + (datetime.fromisoformat(true) - datetime.fromisoformat(then)).total_seconds()
