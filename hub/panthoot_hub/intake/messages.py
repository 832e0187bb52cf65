"""From the broker into the store."""

import logging
import sqlite3
import time

from panthoot_edge.common.database import get_meta, set_meta
from panthoot_edge.common.logs import Throttle
from panthoot_edge.mqtt.link import Received
from panthoot_edge.protocol.messages import (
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
from panthoot_hub.store import clips, effort, numbered, presence, sequence
from panthoot_hub.store.database import Store

log = logging.getLogger(__name__)
TOPICS = [topic("+", kind) for kind in (*KINDS, "status", CHECK, "clip/+")]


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
            _status(database, station, received, now)
        elif kind == "clip":
            clips.keep(self._store, database, station, rest[0], received.payload)
        else:
            message = parse(received.topic, received.payload)
            presence.note_station(database, station, now, retained=received.retained)
            if isinstance(message, Health):
                _health(database, message, now, retained=received.retained)
            elif isinstance(message, Reply):
                _reply(database, message)
            elif isinstance(message, Detection | Effort):
                numbered.add(database, message, now)
                if message.clock_synced and not message.replay:
                    presence.note_alive(database, station, message.end or message.start, now)


def _health(database: sqlite3.Connection, health: Health, now: float, *, retained: bool) -> None:
    presence.note_health(database, health, now, retained=retained)
    sequence.note_earlier(database, health, now)
    sequence.note_top(database, health.station, health.stream, health.seq, now)
    if health.effort:
        whose = {"station": health.station, "stream": health.stream, "models": health.models, "shadows": health.shadows}
        so_far = Effort(**dict(health.effort) | whose, clock_synced=True, dropped_s=0, deaf_s=0, muffled_s=0)
        effort.add_effort(database, so_far)


def _reply(database: sqlite3.Connection, reply: Reply) -> None:
    database.execute("UPDATE stations SET reply = ? WHERE name = ?", (reply.payload(), reply.station))
    if reply.event and not reply.done:
        query = "UPDATE events SET clip = ? WHERE station = ? AND id = ? AND clip = 'asked'"
        database.execute(query, (f"The station says: {reply.text}.", reply.station, reply.event))


def _status(database: sqlite3.Connection, station: str, received: Received, now: float) -> None:
    if (status := received.payload[:20].decode()) not in (ONLINE, OFFLINE):
        raise ValueError("it is neither 'online' nor 'offline'")
    presence.note_station(database, station, now, retained=received.retained)
    database.execute("UPDATE stations SET status = ? WHERE name = ?", (status, station))
    if status == ONLINE:  # it may be there for only a few seconds
        database.execute("UPDATE gaps SET ask_at = min(ask_at, ?) WHERE station = ? AND asked < 10", (now + 1, station))
