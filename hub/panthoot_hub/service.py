"""The hub without its page: the subscriber, the store, and what follows from new messages."""

import logging
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any

from panthoot_edge.common.errors import PanthootError
from panthoot_edge.common.logs import Throttle
from panthoot_edge.protocol.commands import SigningKey
from panthoot_edge.station.machine import sole_use
from panthoot_hub.intake.exchange import Exchange
from panthoot_hub.maps.reading import read_maps
from panthoot_hub.notify.faults import FaultWatch
from panthoot_hub.notify.notices import Dispatcher
from panthoot_hub.notify.routes import senders
from panthoot_hub.places import Places, read_places
from panthoot_hub.settings import HubSettings
from panthoot_hub.store.database import Store

log = logging.getLogger(__name__)
CHORES_S, STATIONS_EVERY_S = 0.25, 2


def places_of(settings: HubSettings) -> Places:
    zone = settings.zone if settings.timezone else None
    places = read_places(settings.places, settings.deployments, zone, settings.date_order)
    for overlap in places.deployments.overlaps() if places.deployments else ():
        log.warning("%s", overlap)
    return places


class Hub:
    def __init__(self, settings: HubSettings, store: Store, places: Places, shapes: list[dict[str, Any]]) -> None:
        self.settings, self.store, self.places, self.map = settings, store, places, shapes
        self._key = SigningKey.read(settings.signing_key) if settings.signing_key else None
        self.exchange = Exchange(settings, store, self._key)
        self.subscriber = self.exchange.news
        self._dispatcher, self.faults = Dispatcher(settings, self.places), FaultWatch(settings, self.places)
        self.notifiers = senders(settings, store, self.places, self.ask_for_clip)

    def ask_for_clip(self, event: sqlite3.Row) -> None:
        if self._key is None:
            raise PanthootError(
                "This hub has no signing key, so it cannot ask. Start it with the hub.yaml from `provision`."
            )
        try:
            self.exchange.ask_for_clip(event["station"], event["id"])
        except ValueError:
            raise PanthootError("No clip can have this event's id.") from None

    def do_chores(self, stopping: threading.Event) -> None:
        stations_at, throttle = 0.0, Throttle(log)
        while not stopping.wait(CHORES_S):
            now = time.time()
            try:
                with self.store.writing() as database:
                    self._dispatcher.note_events(database, now)
                    if now - stations_at >= STATIONS_EVERY_S:
                        stations_at = now
                        self._dispatcher.note_untaken(database, now)
                        self.faults.note_stations(database, now)
                self.exchange.do_chores()
            except sqlite3.Error as error:
                throttle.warning(f"cannot write to the store: {error}")


@contextmanager
def running_hub(settings: HubSettings) -> Iterator[Hub]:
    shapes = read_maps(settings.map, places := places_of(settings))
    with ExitStack() as stack:
        stack.enter_context(sole_use(settings.state_dir, "hub"))
        if "broker" not in settings.model_fields_set:
            from panthoot_edge.mqtt.embedded import embedded_broker

            settings = settings.model_copy(
                update={"broker": stack.enter_context(embedded_broker(settings.embedded_port))}
            )
            log.info(
                "The hub started a broker, to which stations on this machine can send, at %s",
                settings.broker,
            )
        store, stopping = stack.enter_context(closing(Store(settings.state_dir))), threading.Event()
        hub = Hub(settings, store, places, shapes)
        for work in (hub.do_chores, *(sender.run for sender in hub.notifiers)):
            (thread := threading.Thread(target=work, args=(stopping,), daemon=True)).start()
            stack.callback(thread.join, 2)
        stack.callback(stopping.set)
        hub.exchange.start()
        stack.callback(hub.exchange.stop)
        yield hub
