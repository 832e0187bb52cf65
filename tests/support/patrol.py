"""A hub's store and its decisions, on a clock that the test moves, and without a broker or a page."""

import threading
import time
from datetime import UTC, datetime
from pathlib import Path

from panthoot_hub.notify.faults import FaultWatch
from panthoot_hub.notify.notices import Dispatcher, route_key
from panthoot_hub.notify.routes import senders
from panthoot_hub.service import places_of
from panthoot_hub.settings import HubSettings
from panthoot_hub.store import hearing, incidents
from tests.support.hub import Office, numbered

PLACES = (
    "name,place,latitude,longitude\nridge,East ridge,4.96,117.8\nspur,Spur,4.975,117.8\nknoll,,4.99,117.8\n"
    "peak,,5.005,117.8\nriver,River camp,5.2,117.8\n"
)
"""The first four stand in a row, 1.7 km apart."""


class Patrol(Office):
    def __init__(self, cleanup, *routes, **settings):
        super().__init__(Path("hub").absolute())
        cleanup(self.close)
        Path("places.csv").write_text(PLACES)
        self.settings = HubSettings(notify=routes, places=Path("places.csv"), timezone="Asia/Kuching", **settings)
        self.places, self.now, self._seq, self._cleanup = places_of(self.settings), time.time(), {}, cleanup
        self.dispatcher, self.faults = Dispatcher(self.settings, self.places), FaultWatch(self.settings, self.places)

    def hear(self, station="ridge", label="chainsaw", ago_s=0, **changes):
        self._seq[station] = seq = self._seq.get(station, 0) + 1
        start = datetime.fromtimestamp(round(self.now - ago_s, 3), UTC)
        self.take(message := numbered(seq, station=station, label=label, start=start, **changes), at=self.now)
        self.wait(0)
        return message

    def end(self, message, lasted_s, **changes):
        self._seq[message.station] += 1
        end = datetime.fromtimestamp(message.start.timestamp() + lasted_s, UTC)
        self.take(message.model_copy(update={"phase": "end", "end": end, "seq": self._seq[message.station]} | changes))
        self.wait(0)

    def wait(self, seconds):
        self.now += seconds
        with self.store.writing() as database:
            self.dispatcher.note_events(database, self.now)
            self.dispatcher.note_untaken(database, self.now)
            self.faults.note_stations(database, self.now)

    def do(self, action, n, *more, **named):
        with self.store.writing() as database:
            action(database, incidents.find_incident(database, n), *more, **named)

    def incidents(self):
        with self.store.reading() as database:
            return [hearing.describe(database, own, self.places) for own in database.execute("SELECT * FROM incidents")]

    def rings(self):
        """For each entry, what waits for it: `!` for an alert, and `?` for a reminder."""
        waiting = self.rows("SELECT route, iif(untaken_since IS NULL, '!', '?') FROM notices ORDER BY n")
        return ["".join(sign for key, sign in waiting if key == route_key(route)) for route in self.settings.notify]

    def deliver(self, ask_for_clip=None):
        """Gives what stops it."""
        stopping = threading.Event()
        every = senders(self.settings, self.store, self.places, ask_for_clip)
        threads = [threading.Thread(target=sender.run, args=(stopping,)) for sender in every]
        for thread in threads:
            thread.start()

        def stop():
            stopping.set()
            for thread in threads:
                thread.join()

        self._cleanup(stop)
        return stop
