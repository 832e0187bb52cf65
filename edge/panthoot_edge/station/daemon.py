"""The station: source in, alerts out."""

import logging
from collections.abc import Callable
from contextlib import ExitStack, closing

from panthoot_edge.audio.ring import Block
from panthoot_edge.audio.source import Item, Lost, Opened, Source
from panthoot_edge.detect.detector import Detector, rules_for
from panthoot_edge.detect.events import Event
from panthoot_edge.detect.model import Model
from panthoot_edge.logs import Throttle
from panthoot_edge.report.journal import Journal
from panthoot_edge.report.sender import Sender
from panthoot_edge.report.storage import Storage
from panthoot_edge.station import machine
from panthoot_edge.station.clock import Clock
from panthoot_edge.station.inputs import choose_source
from panthoot_edge.station.reporter import Reporter
from panthoot_edge.station.settings import StationSettings
from panthoot_edge.station.timeline import Timeline

log = logging.getLogger(__name__)


class Station:
    """`run` does the work on the calling thread; `stop` may be called from any other, or from a signal handler."""

    def __init__(self, model: Model, settings: StationSettings, source: Source | None = None) -> None:
        rules_for(model, settings.thresholds)
        self.model, self.settings = model, settings
        self.on_block: Callable[[Block, dict[str, float]], None] | None = None
        self._source = source or choose_source(settings, model.card.front_end.high_hz)
        self._clock = Clock(trusted=settings.trust_clock)
        self._stopping = False
        self._throttle = Throttle(log)
        self._take: tuple[Opened, Detector, Timeline] | None = None

    def stop(self) -> None:
        self._stopping = True

    def run(self) -> int:
        """Listen until the source ends or `stop` is called. Gives the number of messages that still wait."""
        settings = self.settings
        with ExitStack() as stack:
            stack.enter_context(machine.sole_use(settings.state_dir, "station"))
            items = stack.enter_context(closing(self._source.items()))
            self._handle(next(items))  # a wrong input is refused before anything else is started
            storage = stack.enter_context(closing(Storage(settings.state_dir, machine.hardware_id())))
            journal = Journal(storage, machine.boot_id())
            sender = Sender(settings, settings.station, journal)
            self._reporter = Reporter(settings.station, journal, lambda _: sender.wake())
            journal.end_interrupted()
            sender.start()
            try:
                for item in items:
                    self._handle(item)
                    if self._stopping:
                        break
            finally:
                self._end_take()
                sender.flush(patience_s=5, limit_s=2 if self._stopping else float("inf"))
                sender.stop()
            return journal.depth

    def _handle(self, item: Item) -> None:
        if isinstance(item, Block):
            assert self._take is not None
            _, detector, timeline = self._take
            if item.lost:
                self._report(detector.skip(item.lost))
            events = detector.feed(item.samples)
            if item.heard_at is not None:
                timeline.arrived(detector.position_s, item.heard_at)
            self._report(events)
            if self.on_block:
                self.on_block(item, detector.scores)
        elif isinstance(item, Opened):
            self.model.card.front_end.check_source(item.rate, item.name)
            detector = Detector(self.model, item.rate, item.channels, thresholds=self.settings.thresholds)
            timeline = Timeline(self._clock, start=item.start or self.settings.start_time, live=item.live)
            self._take = item, detector, timeline
            self._throttle.info(f"listening to {item.name} at {item.rate} Hz")
        elif isinstance(item, Lost):
            self._end_take()
            self._throttle.warning(item.reason)

    def _end_take(self) -> None:
        if self._take:
            self._report(self._take[1].finish())
            self._take = None

    def _report(self, events: list[Event]) -> None:
        assert self._take is not None
        for event in events:
            self._reporter.report(event, self.model.id, self._take[0], self._take[2].stamp())
