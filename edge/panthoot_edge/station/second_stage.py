"""Naming each event's sonotype on a thread of its own, so that neither the audio nor any alert waits for it."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from panthoot_edge.common.arrays import Floats
from panthoot_edge.common.logs import Throttle
from panthoot_edge.detect.events import Event
from panthoot_edge.detect.sonotypes.classifier import EVENT_S, Classifier, with_context
from panthoot_edge.features.boxes import CONTEXT_S
from panthoot_edge.features.frontend import FrontEnd
from panthoot_edge.station.clips.recent_audio import Tape

log = logging.getLogger(__name__)
BACKLOG = 4
Deliver = Callable[[dict[str, Any]], object]


class SecondStage:
    """Follows one opening of an input. An end message always goes out, with a sonotype or without."""

    def __init__(self, classifier: Classifier, rate: int, lag_s: float, *, can_wait: bool) -> None:
        self._classifier, self._tape, self._lag_s, self._can_wait = classifier, Tape(rate), lag_s, can_wait
        self._starts: dict[str, float] = {}
        self._long: dict[str, Floats | None] = {}
        self._worker, self._room = ThreadPoolExecutor(1, "sonotypes"), threading.Semaphore(BACKLOG)
        self._hurry = False
        self._throttle = Throttle(log)

    def hear(self, samples: Floats, end_s: float) -> None:
        self._tape.add(samples, end_s, min([end_s - self._lag_s, *self._starts.values()]) - CONTEXT_S)
        for name in [name for name, start_s in self._starts.items() if end_s > start_s + EVENT_S + CONTEXT_S]:
            self._long[name] = self._tape.cut(*with_context(self._starts.pop(name), end_s, EVENT_S))

    def started(self, name: str, event: Event) -> None:
        self._starts[name] = event.start_s

    def ended(self, name: str, event: Event, detector: FrontEnd, deliver: Deliver) -> None:
        assert event.end_s is not None
        first_s, last_s = with_context(event.start_s, event.end_s, EVENT_S)
        samples = self._tape.cut(first_s, last_s) if self._starts.pop(name, None) is not None else self._long.pop(name)
        if samples is not None and self._room.acquire(blocking=self._can_wait):
            samples = samples[: round((last_s - first_s) * self._tape.rate)]
            self._worker.submit(self._classify, samples, event.start_s, event.end_s, detector, deliver)
        else:
            self._throttle.warning("the sonotype model cannot keep up, so some events end without a sonotype")
            deliver({})

    def close(self, *, hurry: bool) -> None:
        """Wait for the end messages. With `hurry`, those not yet begun go without their sonotype."""
        self._hurry = hurry
        self._worker.shutdown()

    def _classify(self, samples: Floats, start_s: float, end_s: float, detector: FrontEnd, deliver: Deliver) -> None:
        fields: dict[str, Any] = {}
        try:
            if not self._hurry:
                fields = self._classifier.of_event(samples, self._tape.rate, start_s, end_s, detector).fields()
        except Exception:
            self._throttle.warning("the sonotype model failed", exc_info=True)
        finally:
            self._room.release()
            deliver(fields)
