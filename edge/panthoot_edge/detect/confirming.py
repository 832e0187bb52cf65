"""Having a second, larger model confirm each alert of a small one. It runs only while an alert waits for it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from panthoot_edge.audio.recent import RecentAudio
from panthoot_edge.common.arrays import Floats
from panthoot_edge.common.errors import PanthootError, listed
from panthoot_edge.detect.detector import Detector, lag_of, rules_for
from panthoot_edge.detect.events import Event
from panthoot_edge.detect.model import Model

BLOCK_S = 0.25
"""Both models are given blocks of this length, so that which of them is first never depends on the stream's own."""
LEAD_S = 2
"""The second model hears this much before the event, or it would take the forest for the sound's onset."""


@dataclass
class _Waiting:
    event: Event
    second: Detector


def check_confirmer(second: Model, models: list[Model]) -> None:
    labels = [label for model in models for label in model.card.targets]
    if rules_for(second).keys().isdisjoint(labels):
        raise PanthootError(
            f"{second.name} can confirm nothing: it has {listed(second.card.targets)}, and the alerts are of "
            f"{listed(labels)}; make their names agree with --label-map when it is trained or imported"
        )


def detector_for(
    model: Model, second: Model | None, rate: int, channels: int, thresholds: Mapping[str, float] | None = None
) -> Detector:
    if second is None or second.card.rules.keys().isdisjoint(model.card.rules):
        return Detector(model, rate, channels, thresholds=thresholds)
    return ConfirmedDetector(model, second, rate, channels, thresholds=thresholds)


class ConfirmedDetector(Detector):
    """An event counts from when `second` raises it too. Labels that `second` does not have need no confirming."""

    def __init__(
        self,
        model: Model,
        second: Model,
        rate: int,
        channels: int = 1,
        *,
        thresholds: Mapping[str, float] | None = None,
    ) -> None:
        super().__init__(model, rate, channels, thresholds=thresholds)
        second.card.front_end.check_source(rate)
        self._second, self._audio = second, RecentAudio(rate)
        self._kept_s, self._lag_s = lag_of(model) + LEAD_S, max(lag_of(model), lag_of(second))
        self._size, self._left = max(1, round(BLOCK_S * rate)), np.empty((0, channels), np.float32)
        self._waiting: dict[str, _Waiting] = {}
        self._confirmed: dict[str, Event] = {}

    @property
    def open_events(self) -> list[Event]:
        return [self._as_confirmed(event) for event in super().open_events if event.label not in self._waiting]

    def feed(self, samples: ArrayLike) -> list[Event]:
        block = np.concatenate([self._left, self._as_block(np.asarray(samples))])
        events: list[Event] = []
        while len(block) >= self._size:  # blocks before the next possible change can be heard as one
            count = min(len(block) // self._size, self._blocks_until(self.next_change_s()))
            events += self._hear(block[: count * self._size])
            block = block[count * self._size :]
        self._left = block
        return events

    def next_change_s(self, longest_delay_s: float = 0) -> float:
        due_s = self.position_s if self._waiting else super().next_change_s(longest_delay_s)
        return self.position_s + self._blocks_until(due_s) * self._size / self.rate

    def skip(self, samples: int) -> list[Event]:
        events = self._hear_what_is_left() + self._decide(super().skip(samples), last=True)
        self._audio = RecentAudio(self.rate)
        return events

    def finish(self) -> list[Event]:
        return self._hear_what_is_left() + self._decide(super().finish(), last=True)

    def end_events(self) -> list[Event]:
        return self._decide(super().end_events(), last=True)

    def _blocks_until(self, position_s: float) -> int:
        return max(1, math.ceil((position_s - self.position_s) * self.rate / self._size - 1e-6))

    def _hear_what_is_left(self) -> list[Event]:
        left, self._left = self._left, self._left[:0]
        return self._hear(left) if len(left) else []

    def _hear(self, block: Floats) -> list[Event]:
        changes = super().feed(block)
        self._audio.add(block, self.position_s, self.position_s - self._kept_s)
        agreed = [self._agreed(own, own.second.feed(block)) for own in list(self._waiting.values())]
        return [event for event in agreed if event] + self._decide(changes)

    def _decide(self, changes: list[Event], *, last: bool = False) -> list[Event]:
        """With `last`, the audio breaks off, so the second model judges what it has."""
        passed: list[Event | None] = []
        for event in changes:
            if event.label not in self._second.card.rules:
                passed.append(event)
            elif event.end_s is None:
                passed.append(self._ask(event))
            else:
                if waiting := self._waiting.get(event.label):
                    passed.append(self._agreed(waiting, waiting.second.finish()))
                if not self._waiting.pop(event.label, None):
                    passed.append(self._as_confirmed(event))
                    del self._confirmed[event.label]
        if last:
            passed += [self._agreed(own, own.second.finish()) for own in list(self._waiting.values())]
        return [event for event in passed if event]

    def _ask(self, event: Event) -> Event | None:
        self._waiting[event.label] = waiting = _Waiting(
            event, second := Detector(self._second, self.rate, self.channels)
        )
        samples = self._audio.cut(event.start_s - LEAD_S, self.position_s)
        second.skip(round(self.position_s * self.rate) - (0 if samples is None else len(samples)))
        return None if samples is None else self._agreed(waiting, second.feed(samples))

    def _agreed(self, waiting: _Waiting, heard: list[Event]) -> Event | None:
        """The alert, if the second model has now raised it."""
        event = waiting.event
        own = [other for other in (*heard, *waiting.second.open_events) if other.label == event.label]
        if not (alerts_s := [other.alert_s for other in own if other.end_s and other.end_s > event.start_s]):
            return None
        del self._waiting[event.label]
        alert_s = max(event.alert_s, min(alerts_s))
        confirmed = replace(event, start_s=max(event.start_s, alert_s - self._lag_s), alert_s=alert_s)
        return self._confirmed.setdefault(event.label, confirmed)

    def _as_confirmed(self, event: Event) -> Event:
        start = self._confirmed.get(event.label, event)
        end_s = event.end_s and max(event.end_s, start.start_s)
        return replace(event, start_s=start.start_s, end_s=end_s, alert_s=start.alert_s)
