"""Delivering one address's notices through Apprise. Each address has a thread, so a dead one holds up no other."""

import logging
import sqlite3
import threading
import time

from apprise import Apprise, NotifyFormat

from panthoot_edge.errors import PanthootError
from panthoot_edge.logs import Throttle
from panthoot_edge.report.connection import Backoff
from panthoot_hub.notices import route_key
from panthoot_hub.places import Place
from panthoot_hub.settings import HubSettings, Route
from panthoot_hub.store.database import Store
from panthoot_hub.wording import alert_text

log = logging.getLogger(__name__)
DIGEST_QUIET_S, DIGEST_LONGEST_S = 20, 600
"""A digest goes when the backlog has stopped coming, or has been coming for too long."""


class Courier:
    def __init__(self, route: Route, settings: HubSettings, store: Store, places: dict[str, Place]) -> None:
        logging.getLogger("apprise").setLevel(logging.CRITICAL)  # its lines can hold the address, and so its secret
        self._key, self._settings, self._store, self._places = route_key(route), settings, store, places
        self._name = f"notify entry {settings.notify.index(route) + 1}"
        self._apprise = Apprise()
        if not self._apprise.add(route.url.get_secret_value()):
            raise PanthootError(f"{self._name} is not an address that Apprise knows, such as tgram://TOKEN/CHAT")
        self._throttle = Throttle(log)

    def run(self, stopping: threading.Event) -> None:
        backoff, wait_s = Backoff(2, 300), 0.0
        while not stopping.wait(wait_s):
            try:
                delivered = self._deliver(time.time())
            except sqlite3.Error:
                delivered = False
            if delivered is False:
                self._throttle.warning(f"{self._name} cannot be reached; its notices wait")
                wait_s = backoff.next_s()
            else:
                backoff.reset()
                wait_s = 0 if delivered else 0.25

    def _deliver(self, now: float) -> bool | None:
        """Send the next notice. None if there is none."""
        with self._store.reading() as database:
            waiting = database.execute(
                "SELECT notices.n AS notice, queued, late, text, station, label, at, synced, score "
                "FROM notices LEFT JOIN events ON events.n = event WHERE route = ? ORDER BY notice",
                (self._key,),
            ).fetchall()
        # What has grown old while this address was unreachable joins the digest.
        late = [
            row for row in waiting if not row["text"] and (row["late"] or now - row["queued"] > self._settings.late_s)
        ]
        late_ones = {row["notice"] for row in late}
        chosen = [row for row in waiting if row["notice"] not in late_ones][:1]
        if (
            not chosen
            and late
            and (now - late[-1]["queued"] > DIGEST_QUIET_S or now - late[0]["queued"] > DIGEST_LONGEST_S)
        ):
            chosen = late
        if not chosen:
            return None
        title, body = (
            ("Panthoot", chosen[0]["text"])
            if chosen[0]["text"]
            else alert_text(chosen, self._places, self._settings.zone, now)
        )
        if not self._apprise.notify(body, title, body_format=NotifyFormat.TEXT):
            return False
        with self._store.writing() as database:
            database.executemany("DELETE FROM notices WHERE n = ?", [(row["notice"],) for row in chosen])
        return True
