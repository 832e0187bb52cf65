"""Empties the outbox into the broker, on a thread of its own: the network never holds up the audio."""

import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from panthoot_edge.report.broker import BrokerSettings
from panthoot_edge.report.connection import Connection
from panthoot_edge.report.journal import Journal, Outgoing
from panthoot_edge.report.link import NO_SUBSCRIBERS, Acknowledged, Identity, Link, LinkError, News
from panthoot_edge.report.messages import OFFLINE, ONLINE, Detection, topic
from panthoot_edge.report.outbox import Outbox

ANSWER_S = 30
"""A broker that acknowledges nothing for this long is given up, and dialled again."""
LINGER_S = 5
"""A station that connects at intervals stays for this long after its last exchange..."""
TRIES = 4
"""...and after this many failed attempts waits for the next interval."""


@dataclass
class _Session:
    """What is under way on one connection."""

    link: Link
    outbox: Outbox
    flying: dict[int, Outgoing] = field(default_factory=dict)
    others: dict[int, str] = field(default_factory=dict)
    """The topics of unacknowledged messages that are not from the outbox."""
    published: dict[str, object] = field(default_factory=dict)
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
        self._flush, self._flushed = threading.Event(), threading.Event()
        self._urgent = journal.depth > 0  # what waits from before a restart may be urgent
        self._due_at, self._attempts_before = 0.0, 0

    def retain(self, kind: str, payload: Callable[[], str]) -> None:
        """Publish the latest state of something, now and after each reconnection. Older states are not kept."""
        self._retained = self._retained | {topic(self.station, kind): payload}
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
                if quiet_s > ANSWER_S:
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
        if was_idle and not session.is_idle:
            session.active_at = time.monotonic()

    def _settle(self, session: _Session, news: list[News]) -> None:
        accepted = []
        for answer in (item for item in news if isinstance(item, Acknowledged)):
            session.active_at = time.monotonic()
            message, other = session.flying.pop(answer.mid, None), session.others.pop(answer.mid, None)
            if answer.reason.is_failure:
                name = message.topic if message else other
                self._note_refusal(f"the broker refused {name} ({answer.reason}); check this login in its ACL")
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
