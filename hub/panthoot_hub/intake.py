"""From the broker into the store."""

import io
import logging
import sqlite3
import time

import soundfile

from panthoot_edge.database import get_meta, set_meta
from panthoot_edge.files import write_durably
from panthoot_edge.logs import Throttle
from panthoot_edge.report.link import Received
from panthoot_edge.report.messages import (
    CHECK,
    KINDS,
    OFFLINE,
    ONLINE,
    Detection,
    Effort,
    Health,
    Reply,
    check_station_name,
    parse,
    topic,
)
from panthoot_hub.store import events, sequence
from panthoot_hub.store.database import Store

log = logging.getLogger(__name__)
TOPICS = [topic("+", kind) for kind in (*KINDS, "status", CHECK, "clip/+")]
CLIP_BYTES, CLIP_SAMPLES = 8_000_000, 30_000_000


class Intake:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._throttle = Throttle(log)

    def take(self, messages: list[Received]) -> None:
        """When this returns, every message is on the disk, or counted as skipped. Only then are they acknowledged."""
        now, skipped = time.time(), 0
        with self._store.writing() as database:
            for message in messages:
                try:
                    self._take_one(database, message, now)
                except ValueError as error:
                    skipped += 1
                    self._throttle.warning(f"skipped a message on {message.topic:.200}: {error}")
            if skipped:
                set_meta(database, skipped=get_meta(database, "skipped", 0) + skipped)

    def _take_one(self, database: sqlite3.Connection, received: Received, now: float) -> None:
        _, station, kind, *rest = received.topic.split("/")
        if kind == CHECK or (kind in ("status", "health") and not received.payload):
            return
        check_station_name(station)
        if kind == "status":
            self._status(database, station, received, now)
        elif kind == "clip":
            self._clip(database, station, rest[0], received.payload)
        else:
            message = parse(received.topic, received.payload)
            text = message.payload()
            _seen(database, station, now, again=received.retained)
            if isinstance(message, Health):
                # The broker repeats a retained message at each connection. That is no sign of life.
                query = "UPDATE stations SET health = ?1, health_at = ?2 WHERE name = ?3 AND health IS NOT ?1"
                database.execute(query, (text, now, station))
                sequence.note_top(database, station, message.stream, message.seq, now)
            elif isinstance(message, Reply):
                database.execute("UPDATE stations SET reply = ? WHERE name = ?", (text, station))
                if message.event and not message.done:
                    query = "UPDATE events SET clip = ? WHERE station = ? AND id = ? AND clip = 'asked'"
                    database.execute(query, (f"The station says: {message.text}.", station, message.event))
            elif isinstance(message, Detection | Effort):
                novelty = sequence.note_seq(database, station, message.stream, message.seq, now)
                if novelty != "repeat" and isinstance(message, Detection):
                    events.add_detection(database, message, text, now, overtaken=novelty == "overtaken")
                elif novelty != "repeat" and isinstance(message, Effort):
                    events.add_effort(database, message, text)

    def _status(self, database: sqlite3.Connection, station: str, received: Received, now: float) -> None:
        if (status := received.payload[:20].decode()) not in (ONLINE, OFFLINE):
            raise ValueError("it is neither 'online' nor 'offline'")
        _seen(database, station, now, again=received.retained)
        database.execute("UPDATE stations SET status = ? WHERE name = ?", (status, station))
        if status == ONLINE:  # it may be there for only a few seconds
            database.execute(
                "UPDATE gaps SET ask_at = min(ask_at, ?) WHERE station = ? AND asked < 10", (now + 1, station)
            )

    def _clip(self, database: sqlite3.Connection, station: str, event_id: str, flac: bytes) -> None:
        """Only for an event of that station, and only once."""
        event = database.execute(
            "SELECT n, clip FROM events WHERE station = ? AND id = ?", (station, event_id)
        ).fetchone()
        if event is None or len(flac) > CLIP_BYTES or not flac.startswith(b"fLaC"):
            raise ValueError("it is not the FLAC clip of a known event")
        try:
            info = soundfile.info(io.BytesIO(flac))
        except soundfile.LibsndfileError:
            raise ValueError("the clip is damaged") from None
        if not 0 < info.frames * info.channels <= CLIP_SAMPLES:
            raise ValueError("the clip is empty or too long")
        if event["clip"] != "here":
            write_durably(self._store.clip_path(event["n"]), flac)
            database.execute("UPDATE events SET clip = 'here' WHERE n = ?", (event["n"],))


def _seen(database: sqlite3.Connection, station: str, now: float, *, again: bool) -> None:
    then = "NOTHING" if again else "UPDATE SET seen = ?2"
    database.execute(f"INSERT INTO stations (name, seen) VALUES (?1, ?2) ON CONFLICT DO {then}", (station, now))
