"""Delivering notices. Each recipient has a queue and a thread, so one that refuses or hangs holds up no other."""

import logging
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

from panthoot_edge.common.errors import PanthootError
from panthoot_edge.common.logs import Throttle
from panthoot_edge.mqtt.connection import Backoff
from panthoot_hub.notify.notices import route_key
from panthoot_hub.notify.recipients import Recipient, recipients_of
from panthoot_hub.notify.wording import Text, Wording
from panthoot_hub.places import Places
from panthoot_hub.settings import HubSettings, Route
from panthoot_hub.store.database import Store
from panthoot_hub.store.incidents import OPEN_THREAT

log = logging.getLogger(__name__)
DIGEST_QUIET_S, DIGEST_LONGEST_S = 20, 600
"""A digest goes when the backlog has stopped coming, or has been coming for too long."""
FIRST_RETRY_S, LONGEST_RETRY_S = 2, 300
LOOK_EVERY_S = 0.25
TEST_TEXT = "Panthoot test: this is how its notices will reach you. Nothing was heard, and nothing needs doing."
DIGEST = 0
"""In place of a notice's number."""


class NotificationSender:
    """For one entry of `notify`."""

    def __init__(self, route: Route, settings: HubSettings, store: Store, places: Places) -> None:
        self._key, self._store, name = route_key(route), store, settings.name_of(route)
        if not (recipients := recipients_of(route.url.get_secret_value())):
            raise PanthootError(f"{name} is not an address that Apprise knows, such as tgram://TOKEN/CHAT")
        wording = Wording(route, settings, places)
        self._queues = {
            f"{self._key}/{number}": _Queue(
                recipient, f"recipient {number} of {name}" if len(recipients) > 1 else name, wording, settings.late_s
            )
            for number, recipient in enumerate(recipients, 1)
        }

    def try_out(self) -> Iterator[tuple[str, str | None]]:
        """Sends each recipient a test. Gives its name, and what went wrong."""
        for queue in self._queues.values():
            yield queue.name, queue.recipient.why_not("Panthoot test", TEST_TEXT)

    def run(self, stopping: threading.Event) -> None:
        threads = [threading.Thread(target=self._serve, args=(key, stopping), daemon=True) for key in self._queues]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()

    def _serve(self, key: str, stopping: threading.Event) -> None:
        told, throttle = list[int](), Throttle(log)
        while True:
            try:
                if told:  # while the store cannot be written, they are remembered here and not told again
                    with self._store.writing() as database:
                        database.executemany("DELETE FROM notices WHERE n = ?", [(notice,) for notice in told])
                    told = []
                if stopping.is_set():
                    return
                if told := self._queues[key].tell_next(self._waiting(key), time.time()):
                    continue
            except sqlite3.Error as error:
                throttle.warning(f"notices wait, since the store cannot be used: {error}")
            if stopping.wait(LOOK_EVERY_S):
                return

    def _waiting(self, key: str) -> list[sqlite3.Row]:
        """Whoever first sees a new notice of the entry puts a copy into each recipient's queue."""
        with self._store.reading() as reader:
            if reader.execute("SELECT 1 FROM notices WHERE route = ?", (self._key,)).fetchone():
                with self._store.writing() as database:
                    database.executemany(
                        "INSERT INTO notices SELECT NULL, ?, queued, event, late, text, untaken_since FROM notices "
                        "WHERE route = ? ORDER BY n",
                        [(own, self._key) for own in self._queues],
                    )
                    database.execute("DELETE FROM notices WHERE route = ?", (self._key,))
            return reader.execute(
                "SELECT notices.n AS notice, queued, late, text, untaken_since, station, events.label, at, synced, "
                f"score, incident, {OPEN_THREAT} AND taken_by IS NULL AS untaken FROM notices "
                "LEFT JOIN events ON events.n = event LEFT JOIN incidents ON incidents.n = incident "
                "WHERE route = ? ORDER BY notice",
                (key,),
            ).fetchall()


@dataclass
class Retry:
    backoff: Backoff = field(default_factory=lambda: Backoff(FIRST_RETRY_S, LONGEST_RETRY_S))
    at: float = 0

    def put_off(self) -> None:
        self.at = time.monotonic() + self.backoff.next_s()


class _Queue:
    """What goes next to one recipient. Each text has its own wait, so a new alert is always tried at once."""

    def __init__(self, recipient: Recipient, name: str, wording: Wording, late_s: float) -> None:
        self.recipient, self.name, self._wording, self._late_s = recipient, name, wording, late_s
        self._retries: dict[int, Retry] = {}
        self._throttle = Throttle(log)

    def tell_next(self, waiting: list[sqlite3.Row], now: float) -> list[int]:
        """Gives the numbers of the notices that were delivered, or are no longer needed."""
        reminders = [row for row in waiting if row["untaken_since"] is not None]
        if needless := [row["notice"] for row in reminders if not row["untaken"]]:
            return needless
        texts = dict(self._ready(waiting, now))
        self._retries = {key: self._retries.get(key) or Retry() for key in texts}
        due = [key for key, retry in self._retries.items() if retry.at <= time.monotonic()]
        if not due:
            return []
        key = min(due, key=lambda key: (key == DIGEST, self._retries[key].at))
        text, retry = texts[key](), self._retries[key]
        if self.recipient.tell(text.title, text.body):
            self._retries.clear()
            return [row["notice"] for row in text.about]
        self._throttle.warning(f"{self.name} refuses or cannot be reached; its notices wait")
        retry.put_off()
        return []

    def _ready(self, waiting: list[sqlite3.Row], now: float) -> Iterator[tuple[int, Callable[[], Text]]]:
        if news := [row for row in waiting if row["text"]]:
            # A fault and its end must come in order, so a new one only ends the wait of the oldest.
            yield news[-1]["notice"], lambda: Text("Panthoot", news[0]["text"], news[:1])
        late = []
        for row in (row for row in waiting if not row["text"]):
            # What has grown old while this recipient was unreachable joins the digest.
            if row["untaken_since"] is None and (row["late"] or now - row["queued"] > self._late_s):
                late.append(row)
            else:
                yield row["notice"], partial(self._wording.alert, row, now)
        if late and (now - late[-1]["queued"] > DIGEST_QUIET_S or now - late[0]["queued"] > DIGEST_LONGEST_S):
            yield DIGEST, partial(self._wording.digest, late, now, self.recipient.fits)
