"""Empties the outbox into the broker, on a thread of its own: the network never holds up the audio.

New alerts go first; then status, health and replies; then the backlog; and last, in turn, clips and what the hub has
asked for again.
"""

import math
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from paho.mqtt.client import topic_matches_sub
from paho.mqtt.reasoncodes import ReasonCode

from panthoot_edge.journal.journal import Journal
from panthoot_edge.mqtt.broker import BrokerSettings
from panthoot_edge.mqtt.connection import Connection
from panthoot_edge.mqtt.link import Identity, Link, LinkError, Post, Received, refusal_of
from panthoot_edge.mqtt.outbox import Outbox
from panthoot_edge.mqtt.resending import Resender
from panthoot_edge.mqtt.upload import Upload
from panthoot_edge.protocol.messages import OFFLINE, ONLINE, Detection, topic

ANSWER_S = 30
"""A broker that acknowledges nothing for this long is given up, and dialled again."""
SLOWEST_BYTES_A_S = 2000
POSTS = 4000
LINGER_S = 5
"""A station that connects at intervals stays for this long after its last exchange..."""
TRIES = 4
"""...and after this many failed attempts waits for the next interval."""


@dataclass
class _Session:
    """What is under way on one connection."""

    link: Link
    outbox: Outbox
    published: dict[str, object] = field(default_factory=dict)
    posting: set[Post] = field(default_factory=set)
    subscribed: set[str] = field(default_factory=set)


class Sender(Connection):
    def __init__(self, settings: BrokerSettings, station: str, journal: Journal, every_s: float | None = None) -> None:
        """With `every_s` it connects at that interval, and for urgent alerts. Otherwise it stays connected."""
        super().__init__(settings)
        self.station, self.resender = station, Resender(journal)
        self.refusal: str | None = None
        """Why the broker turned the last message down, if it did."""
        self._journal, self._every_s = journal, every_s
        self._retained: dict[str, Callable[[], str]] = {topic(station, "status"): lambda: ONLINE}
        self._posts, self._uploads = deque[Post](maxlen=POSTS), deque[Upload]()
        self._followed: dict[str, Callable[[Received], None]] = {topic(station, "resend"): self.resender.take}
        self._flush, self._flushed = threading.Event(), threading.Event()
        self._urgent = journal.depth > 0  # what waits from before a restart may be urgent
        self._due_at, self._attempts_before = 0.0, 0
        self._sent_twice = deque[tuple[str, int]](maxlen=1000)
        self._timeouts, self._timed_out_at = 0, 0.0
        self._clips_turn = False

    def post(self, on_topic: str, payload: bytes, *, retain: bool = False) -> None:
        """Send something small without journalling it. It is kept until it is acknowledged, or the daemon stops."""
        self._posts.append(Post(on_topic, payload, retain))
        self.wake()

    def upload(self, upload: Upload) -> None:
        self._uploads.append(upload)
        self.wake()

    def follow(self, on_topic: str, take: Callable[[Received], None]) -> None:
        """`take` is called on the sender's thread, so it must be quick."""
        self._followed = self._followed | {on_topic: take}
        self.wake()

    def unfollow(self, on_topic: str) -> None:
        self._followed = {name: take for name, take in self._followed.items() if name != on_topic}

    def retain(self, on_topic: str, payload: Callable[[], str]) -> None:
        """Publish the latest state of something, now and after each reconnection. Older states are not kept."""
        self._retained = self._retained | {on_topic: payload}
        self.wake()

    def alert(self, *, urgent: bool) -> None:
        """An event has started. That is worth an attempt to connect at once."""
        self._urgent = self._urgent or urgent
        self.wake(hurry=urgent or self._every_s is None)

    def flush(self, patience_s: float, give_up: Callable[[], bool] = lambda: False) -> None:
        """Send what can be sent now. Returns when that is done, an attempt fails, or nothing moves for a while."""
        attempts, depth, moved_at = self.attempts, self._journal.depth, time.monotonic()
        self._flushed.clear()
        self._flush.set()
        self.wake(hurry=True)
        while not self._flushed.wait(0.02) and self.attempts == attempts and not give_up():
            if (left := self._journal.depth) != depth:
                depth, moved_at = left, time.monotonic()
            if time.monotonic() - moved_at > patience_s:
                return

    def _identity(self) -> Identity:
        # It tells cloned cards apart, which would otherwise throw each other off the broker.
        return Identity(f"panthoot-{self._journal.storage.identity}", will=(topic(self.station, "status"), OFFLINE))

    def _unwanted_s(self) -> float:
        if self._every_s is None or self._urgent or self._flush.is_set():
            return 0
        if self.attempts - self._attempts_before >= TRIES:
            self._sleep()
        return self._due_at - time.monotonic()

    def _sleep(self) -> None:
        self._due_at, self._attempts_before = time.monotonic() + (self._every_s or 0), self.attempts

    def _serve(self, link: Link) -> None:
        session = _Session(link, outbox := Outbox(self._journal, link, self._note_refusal))
        self.resender.begin()
        for upload in self._uploads.copy():
            upload.begin()
        left_in_order = False
        try:
            self._keep_sending(session)
            left_in_order = not link.closed.is_set()
            if left_in_order and link.has_room(for_alert=True):
                link.send(Post(topic(self.station, "status"), OFFLINE.encode(), retain=True))
            elif left_in_order:  # a broker publishes the will only for a client that vanishes
                link.hang_up()
            link.receive(0.2, self._hand_on)
        finally:
            outbox.settle()
            if not left_in_order:
                self._send_twice(outbox.unsaved())

    def _send_twice(self, unsaved: set[tuple[str, int]]) -> None:
        """But not three times, or a link that flaps would carry nothing else."""
        self._sent_twice.extend(again := unsaved.difference(self._sent_twice))
        for stream in {stream for stream, _ in again}:
            self._journal.send_again(stream, [(seq, seq) for own, seq in again if own == stream])

    def _keep_sending(self, session: _Session) -> None:
        link, flushing = session.link, False
        while not link.closed.is_set() and not self._stopping.is_set():
            if self._flush.is_set():
                self._flush.clear()
                session.outbox.retry_now()
                flushing = True
            self._send(session, everything=not flushing)
            wait_s = 1.0
            if not link.is_idle:
                self._check_answers(link)
            elif flushing:
                flushing = False
                self._flushed.set()
            elif not self._every_s:
                due_at = min(session.outbox.next_retry_at, self._uploads[0].resume_at if self._uploads else math.inf)
                wait_s = min(60, due_at - time.monotonic())
            elif time.monotonic() - link.active_at > LINGER_S and not self._has_urgent_work():
                self._sleep()
                return
            link.receive(wait_s, self._hand_on)
            session.outbox.settle()

    def _check_answers(self, link: Link) -> None:
        """Answers may be behind a large command on a very slow link, so each time-out in a row doubles the next."""
        now = time.monotonic()
        in_a_row = self._timeouts if now - self._timed_out_at < 20 * ANSWER_S else 0
        if now - link.active_at > ANSWER_S * 2 ** min(in_a_row, 3) + link.bytes_in_flight / SLOWEST_BYTES_A_S:
            self._timeouts, self._timed_out_at = in_a_row + 1, now
            raise LinkError("it has stopped acknowledging messages")

    def _has_urgent_work(self) -> bool:
        """An urgent alert keeps the link up until it is delivered. Another may come while this looks."""
        was_urgent, self._urgent = self._urgent, False
        if was_urgent and any(name.endswith(Detection.KIND) for name in self._journal.waiting_by_topic()):
            self._urgent = True
        return self._urgent

    def _send(self, session: _Session, *, everything: bool) -> None:
        link, followed = session.link, self._followed
        for name in session.subscribed - followed.keys():
            link.unsubscribe(name)
        for name in followed:  # before the status, which the hub may answer at once
            if name not in session.subscribed:
                link.follow(name)
        session.subscribed = set(followed)
        if not session.published:  # so that no reader sees an alert from a station that is offline
            self._send_states(session)
        session.outbox.send_alerts()
        self._send_states(session)
        for post in self._posts.copy():
            if not link.has_room():
                break
            if post not in session.posting:
                session.posting.add(post)
                link.send(post, partial(self._posted, session, post))
        session.outbox.send_the_rest()
        while everything and link.has_room():
            self._clips_turn = not self._clips_turn
            first, second = (self._send_piece, self.resender.send)[:: 1 if self._clips_turn else -1]
            if not (first(link) or second(link)):
                break

    def _send_states(self, session: _Session) -> None:
        for name, payload in self._retained.items():
            if session.published.get(name) is not payload and session.link.has_room():
                session.published[name] = payload
                post = Post(name, payload().encode(), retain=True)
                session.link.send(post, partial(self._posted, session, post))

    def _send_piece(self, link: Link) -> bool:
        while self._uploads and not self._uploads[0].send(link):
            if not self._uploads[0].is_over:
                return False
            self._uploads.popleft()
        return bool(self._uploads)

    def _posted(self, session: _Session, post: Post, reason: ReasonCode) -> None:
        if post in session.posting:
            session.posting.remove(post)
            with suppress(ValueError):  # newer ones have pushed it out
                self._posts.remove(post)
        if reason.is_failure:
            self._note_refusal(refusal_of(post.topic, reason))

    def _hand_on(self, messages: list[Received]) -> None:
        for message in messages:
            for name, take in self._followed.items():
                if topic_matches_sub(name, message.topic):
                    take(message)
                    break

    def _note_refusal(self, text: str | None) -> None:
        self.refusal = text
        if text:
            self._throttle.warning(text)
