"""Naming each event's sonotype on a thread of its own, so that neither the audio nor any alert waits for it."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from panthoot_edge.audio.recent import RecentAudio
from panthoot_edge.common.arrays import Floats
from panthoot_edge.common.logs import Throttle
from panthoot_edge.detect.events import Event
from panthoot_edge.detect.sonotypes.classifier import Classifier, audio_for
from panthoot_edge.features.boxes import CONTEXT_S
from panthoot_edge.features.frontend import FrontEnd

log = logging.getLogger(__name__)
BACKLOG = 4
Deliver = Callable[[dict[str, Any]], object]


class SecondStage:
    """Follows one opening of an input. An end message always goes out, with a sonotype or without."""

    def __init__(self, classifier: Classifier, rate: int, *, can_wait: bool) -> None:
        self._classifier, self._recent, self._can_wait = classifier, RecentAudio(rate), can_wait
        self._wanted: dict[str, tuple[float, float]] = {}
        self._long: dict[str, Floats | None] = {}
        self._worker, self._room = ThreadPoolExecutor(1, "sonotypes"), threading.Semaphore(BACKLOG)
        self._hurry = False
        self._throttle = Throttle(log)

    def hear(self, samples: Floats, end_s: float, lag_s: float) -> None:
        """`lag_s` is the longest before `end_s` that an event which is yet to be reported may have begun."""
        self._recent.add(samples, end_s, min([end_s - lag_s - CONTEXT_S, *(span[0] for span in self._wanted.values())]))
        for name in [name for name, (_, last_s) in self._wanted.items() if end_s > last_s]:
            self._long[name] = self._recent.cut(*self._wanted.pop(name))

    def started(self, name: str, event: Event) -> None:
        self._wanted[name] = audio_for(event)

    def ended(self, name: str, event: Event, detector: FrontEnd, deliver: Deliver) -> None:
        samples = self._recent.cut(*span) if (span := self._wanted.pop(name, None)) else self._long.pop(name)
        if samples is not None and self._room.acquire(blocking=self._can_wait):
            self._worker.submit(self._classify, samples, event, detector, deliver)
        else:
            self._throttle.warning("the sonotype model cannot keep up, so some events end without a sonotype")
            deliver({})

    def close(self, *, hurry: bool) -> None:
        """Wait for the end messages. With `hurry`, those not yet begun go without their sonotype."""
        self._hurry = hurry
        self._worker.shutdown()

    def _classify(self, samples: Floats, event: Event, detector: FrontEnd, deliver: Deliver) -> None:
        fields: dict[str, Any] = {}
        try:
            if not self._hurry:
                fields = self._classifier.of_event(samples, self._recent.rate, event, detector).fields()
        except Exception:
            self._throttle.warning("the sonotype model failed", exc_info=True)
        finally:
            self._room.release()
            deliver(fields)
