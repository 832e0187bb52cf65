"""The hub's two connections to the broker: one for news, and one for all that is large.

A broker passes a subscriber's messages on in their order. On one connection and a slow link, an alert would wait
behind every clip and every old message that a faster station had sent before it. The second takes one at a time.
"""

import logging
import secrets
import threading
import time
from collections import Counter
from dataclasses import replace

from panthoot_edge.common.database import get_meta, set_meta
from panthoot_edge.common.logs import Throttle
from panthoot_edge.mqtt.broker import BrokerSettings
from panthoot_edge.mqtt.link import Received
from panthoot_edge.mqtt.resending import AGAIN, AT_ONCE
from panthoot_edge.mqtt.subscriber import Subscriber
from panthoot_edge.protocol import pieces
from panthoot_edge.protocol.commands import SigningKey
from panthoot_edge.protocol.messages import ONLINE, Detection, Effort, topic
from panthoot_hub.commands.kept import KeptCommands, cleared_by, reply_in
from panthoot_hub.intake import catching_up
from panthoot_hub.intake.messages import TOPICS, Intake
from panthoot_hub.store import sequence, transfers
from panthoot_hub.store.database import Store

log = logging.getLogger(__name__)
CLIPS, COMMANDS = topic("+", "clip/+"), topic("+", "command/+")
LOOK_S = 3
"""A kept command that the broker has not shown this long after connecting is given to it again..."""
TRIES = 20
"""...up to this many times. So often, too, is a station that comes online reminded of one."""
SERVED_S = 30
"""A station is not asked for a long gap while old messages have come from it this lately."""


class Exchange:
    def __init__(self, settings: BrokerSettings, store: Store, key: SigningKey | None) -> None:
        self._store, self._key, self._intake = store, key, Intake(store)
        self._kept = KeptCommands(store, key)
        with store.writing() as database:
            # Whoever knows this name could take the session, and with it the messages that wait.
            set_meta(database, session=(session := get_meta(database, "session") or f"hub-{secrets.token_hex(9)}"))
        topics = [*(name for name in TOPICS if name != CLIPS), COMMANDS]
        self.news = Subscriber(settings, topics, self._take_news, session=session, former_topics=[CLIPS])
        large = [CLIPS, *(topic("+", f"{AGAIN}/{kind.KIND}") for kind in (Detection, Effort))]
        self.bulk = Subscriber(settings, large, self._take_bulk, session=f"big{session[3:]}", at_once=1, quiet=True)
        self._lock = threading.Lock()
        self._shown: set[tuple[int, str]] = set()
        """The topics of the commands that the broker holds, each with the connection on which it showed them."""
        self._online: set[str] = set()
        self._reminders = Counter[str]()
        self._served_at: dict[str, float] = {}
        self._bulk_at = self._repaired_at = time.monotonic()
        self._looked_on = 0
        self._throttle = Throttle(log)

    def start(self) -> None:
        self.bulk.start()
        self.bulk.subscribed.wait(0.5)
        self.news.start()

    def stop(self) -> None:
        self.bulk.stop(5)
        self.news.stop(5)

    def ask_for_clip(self, station: str, event: str) -> None:
        """Without a connection, the command waits for one. Raises ValueError if no clip can have that id."""
        with self._store.writing() as database:
            command = transfers.request(database, station, event, time.time())
            query = "UPDATE events SET clip = 'asked' WHERE station = ? AND id = ? AND clip IS NOT 'here'"
            database.execute(query, (station, event))
        self.news.post(self._kept.posts(self._kept.add(command)))

    def do_chores(self) -> None:
        now = time.monotonic()
        if not (self.news.subscribed.is_set() and (largest_packet := self.news.largest_packet)):
            return
        self._ask_for_gaps(largest_packet)
        if self._looked_on != (connection := self.news.connections) and now - self.news.connected_at > LOOK_S:
            self._restore_commands(connection)
            self._looked_on = connection
        self._remind_stations()
        is_still = self.bulk.subscribed.is_set() and now - max(self._bulk_at, self._repaired_at) > transfers.SETTLE_S
        if self._key and is_still and now - self.bulk.connected_at > transfers.SETTLE_S:
            self._repaired_at = now
            with self._store.writing() as database:
                repairs = list(transfers.repairs(database, time.time()))
            for command in repairs:
                self.news.post(self._kept.posts(self._kept.add(command)))

    def _ask_for_gaps(self, largest_packet: int) -> None:
        with self._store.writing() as database:
            due = sequence.due_requests(database, time.time())
        for station, request in due.items():
            gaps = request.gaps
            if time.monotonic() - self._served_at.get(station, -SERVED_S) < SERVED_S:
                gaps = [gap for gap in gaps if gap[2] - gap[1] < catching_up.SLICE]
            if not self._key and any(last - first >= AT_ONCE for _, first, last in gaps):
                self._throttle.warning(
                    f"{station} has many messages that this hub lacks, and without a signing key they come slowly; "
                    "give the hub signing_key and the station command_key (see `panthoot fleet key`)"
                )
            self.news.post(catching_up.requests(station, gaps, self._key, largest_packet))

    def _restore_commands(self, connection: int) -> None:
        """A model's pieces are retained before its command, so a broker that has the command has them too."""
        with self._lock:
            self._shown = shown = {own for own in self._shown if own[0] == connection}
        for kept in self._kept.waiting():
            if (connection, kept.command.topic) not in shown and kept.restored < TRIES:
                self._kept.note_restored(kept.command)
                self.news.post(self._kept.posts(kept))

    def _remind_stations(self) -> None:
        """The first release does not read the list of commands, and some brokers show it no retained ones."""
        with self._lock:
            online, self._online = self._online, set()
        for kept in self._kept.waiting() if online else ():
            name = kept.command.topic
            is_held = (self.news.connections, name) in self._shown
            if kept.command.station in online and is_held and self._reminders[name] < TRIES:
                self._reminders[name] += 1
                self.news.post([kept.post])

    def _take_news(self, messages: list[Received]) -> None:
        self._intake.take([message for message in messages if message.topic.split("/")[2] != "command"])
        for message in messages:
            _, station, kind, *_ = message.topic.split("/")
            if reply := reply_in(message):
                with self._store.writing() as database:
                    transfers.note_reply(database, reply, time.time())
            if (number := reply.number if reply else cleared_by(message)) and self._kept.settle(station, number):
                self.news.post([self._kept.listing(station)])
            with self._lock:
                if kind == "command" and message.payload:
                    self._shown.add((self.news.connections, message.topic))
                elif kind == "status" and message.payload == ONLINE.encode() and not message.retained:
                    self._online.add(station)

    def _take_bulk(self, messages: list[Received]) -> None:
        for message in messages:
            _, station, kind, name = message.topic.split("/")
            if kind == AGAIN:
                self._served_at[station] = time.monotonic()
                lines = message.payload.split(b"\n", 100)
                self._intake.take([replace(message, topic=topic(station, name), payload=line) for line in lines])
            elif not name.endswith(pieces.SUFFIX):
                self._intake.take([message])
                with self._store.writing() as database:
                    transfers.forget(database, station, name)
            elif flac := self._add_piece(station, event := name.removesuffix(pieces.SUFFIX), message.payload):
                self._intake.take([replace(message, topic=topic(station, f"clip/{event}"), payload=flac)])
                with self._store.writing() as database:
                    transfers.note_failure(database, station, event, "The clip came, but is damaged or too long.")
            self._bulk_at = time.monotonic()

    def _add_piece(self, station: str, event: str, payload: bytes) -> bytes | None:
        try:
            with self._store.writing() as database:
                return transfers.add_piece(database, station, event, payload, time.time())
        except ValueError as error:
            self._throttle.warning(f"skipped a piece of a clip from {station:.64}: {error}")
            return None
