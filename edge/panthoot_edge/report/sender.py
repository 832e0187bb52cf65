"""Empties the outbox into the broker, on a thread of its own: the network never holds up the audio."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from paho.mqtt.client import topic_matches_sub

from panthoot_edge.report.broker import BrokerSettings
from panthoot_edge.report.connection import Connection
from panthoot_edge.report.journal import Journal, Outgoing
from panthoot_edge.report.link import NO_SUBSCRIBERS, Acknowledged, Identity, Link, LinkError, News, Received
from panthoot_edge.report.messages import OFFLINE, ONLINE, Detection, topic
from panthoot_edge.report.outbox import Outbox
from panthoot_edge.report.resending import Resender

ANSWER_S = 30
"""A broker that acknowledges nothing for this long is given up, and dialled again."""
SLOWEST_BYTES_A_S = 2000
POSTS = 4000
LINGER_S = 5
"""A station that connects at intervals stays for this long after its last exchange..."""
TRIES = 4
"""...and after this many failed attempts waits for the next interval."""


@dataclass(eq=False)
class _Post:
    topic: str
    payload: bytes
    retain: bool


@dataclass
class _Session:
    """What is under way on one connection."""

    link: Link
    outbox: Outbox
    flying: dict[int, Outgoing] = field(default_factory=dict)
    others: dict[int, str] = field(default_factory=dict)
    """The topics of unacknowledged messages that are not from the outbox."""
    published: dict[str, object] = field(default_factory=dict)
    posting: dict[int, "_Post"] = field(default_factory=dict)
    subscribed: set[str] = field(default_factory=set)
    active_at: float = field(default_factory=time.monotonic)

    @property
    def is_idle(self) -> bool:
        return not (self.flying or self.others)


class Sender(Connection):
    def __init__(self, settings: BrokerSettings, station: str, journal: Journal, every_s: float | None = None) -> None:
        """With `every_s` it connects at that interval, and for urgent alerts. Otherwise it stays connected."""
        super().__init__(settings)
        self.station = station
        self.refusal: str | None = None
        """Why the broker turned the last message down, if it did."""
        self._journal, self._every_s = journal, every_s
        self._retained: dict[str, Callable[[], str]] = {topic(station, "status"): lambda: ONLINE}
        self._posts: deque[_Post] = deque(maxlen=POSTS)
        self._followed: dict[str, Callable[[Received], None]] = {topic(station, "resend"): Resender(journal).take}
        self._flush, self._flushed = threading.Event(), threading.Event()
        self._urgent = journal.depth > 0  # what waits from before a restart may be urgent
        self._due_at, self._attempts_before = 0.0, 0

    def post(self, on_topic: str, payload: bytes, *, retain: bool = False) -> None:
        """Send something that is not worth journalling. It is kept until it is acknowledged, or the daemon stops."""
        self._posts.append(_Post(on_topic, payload, retain))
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
        # The stream tells cloned cards apart, which would otherwise throw each other off the broker.
        return Identity(f"panthoot-{self._journal.counts().stream}", will=(topic(self.station, "status"), OFFLINE))

    def _wanted(self) -> bool:
        if self._every_s is None or self._urgent or self._flush.is_set():
            return True
        if self.attempts - self._attempts_before >= TRIES:
            self._sleep()
        return time.monotonic() >= self._due_at

    def _sleep(self) -> None:
        self._due_at, self._attempts_before = time.monotonic() + (self._every_s or 0), self.attempts

    def _serve(self, link: Link) -> None:
        session, flushing = _Session(link, Outbox(self._journal)), False
        while not link.closed.is_set() and not self._stopping.is_set():
            if self._flush.is_set():
                self._flush.clear()
                session.outbox.retry_now()
                flushing = True
            self._send(session)
            quiet_s = time.monotonic() - session.active_at
            if not session.is_idle:
                if quiet_s > ANSWER_S + sum(len(post.payload) for post in session.posting.values()) / SLOWEST_BYTES_A_S:
                    raise LinkError("it has stopped acknowledging messages")
            elif flushing:
                flushing = False
                self._flushed.set()
            elif self._every_s and quiet_s > LINGER_S and not self._has_urgent_work():
                self._sleep()
                break
            retry_s = session.outbox.next_retry_at - time.monotonic() if session.is_idle else math.inf
            self._settle(session, self._next_news(min(60 if session.is_idle and not self._every_s else 1, retry_s)))

        if not link.closed.is_set():  # a broker publishes the will only for a client that vanishes
            link.publish(topic(self.station, "status"), OFFLINE, qos=1, retain=True)
        self._settle(session, self._next_news(0.2))

    def _has_urgent_work(self) -> bool:
        """An urgent alert keeps the link up until it is delivered. Another may come while this looks."""
        was_urgent, self._urgent = self._urgent, False
        if was_urgent and any(name.endswith(Detection.KIND) for name in self._journal.waiting_by_topic()):
            self._urgent = True
        return self._urgent

    def _send(self, session: _Session) -> None:
        link, was_idle = session.link, session.is_idle
        for name, payload in self._retained.items():
            if session.published.get(name) is not payload and name not in session.others.values():
                session.others[link.publish(name, payload(), qos=1, retain=True).mid] = name
                session.published[name] = payload
        for message in session.outbox.take(session.flying.values()):
            session.flying[link.publish(message.topic, message.payload, qos=1).mid] = message
        followed = set(self._followed)
        for name in session.subscribed - followed:
            link.unsubscribe(name)
        for name in followed - session.subscribed:
            link.subscribe(name, qos=1)
        session.subscribed = followed
        # After the alerts, and few at a time: a clip must not stand in an alert's way for long.
        for post in self._posts.copy() if not session.flying else ():
            if len(session.posting) >= 10 or any(len(own.payload) > 1000 for own in session.posting.values()):
                break
            if post not in session.posting.values():
                mid = link.publish(post.topic, post.payload, qos=1, retain=post.retain).mid
                session.posting[mid], session.others[mid] = post, post.topic
        if was_idle and not session.is_idle:
            session.active_at = time.monotonic()

    def _settle(self, session: _Session, news: list[News]) -> None:
        for received in (item for item in news if isinstance(item, Received)):
            session.link.ack(received.mid, received.qos)
            session.active_at = time.monotonic()
            for name, take in self._followed.items():
                if topic_matches_sub(name, received.topic):
                    take(received)
        accepted = []
        for answer in (item for item in news if isinstance(item, Acknowledged)):
            session.active_at = time.monotonic()
            message, other = session.flying.pop(answer.mid, None), session.others.pop(answer.mid, None)
            if (post := session.posting.pop(answer.mid, None)) and post in self._posts:
                self._posts.remove(post)
            if answer.reason.is_failure:
                what = message.topic if message else other
                self._note_refusal(f"the broker refused {what} ({answer.reason}); check this login in its ACL")
            elif message and answer.reason == NO_SUBSCRIBERS:
                self._note_refusal(f"nobody subscribes to {message.topic}; it waits for a hub or `panthoot watch`")
            elif message:
                accepted.append(message)
                self.refusal = None
                continue
            if message:
                session.outbox.refused(message)
        session.outbox.accepted(accepted)

    def _note_refusal(self, text: str) -> None:
        self.refusal = text
        self._throttle.warning(text)
