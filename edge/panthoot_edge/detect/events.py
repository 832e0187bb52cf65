"""From one label's scores to its events."""

import math
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, replace

from panthoot_edge.detect.card import Rule
from panthoot_edge.features.frontend import Timing


@dataclass(frozen=True)
class Event:
    """One bout of one sound. Times are seconds from the start of the stream."""

    label: str
    start_s: float
    end_s: float | None
    """None while the event goes on."""
    alert_s: float
    """How far the audio had come when the averaged score reached the threshold."""
    score: float
    """The highest averaged score so far."""


class Tracker:
    """Follows one label. It reports each event twice: when it starts, and when it has ended."""

    def __init__(self, label: str, rule: Rule, timing: Timing) -> None:
        self.label, self.rule = label, rule
        self._window_s, self._step_s, self._span_s = timing
        self.length = max(1, round(rule.average_s / timing.step_s))
        """How many scores are averaged."""
        self._recent: deque[float] = deque(maxlen=self.length)
        self._open: Event | None = None
        self._peak = 0.0
        self._latest_s = 0.0  # the start of the newest window
        self._held_s = 0.0  # the start of the last window whose average kept the event open
        self._heard_s = 0.0  # the end of the last window that itself held the sound

    @property
    def is_open(self) -> bool:
        return self._open is not None

    @property
    def so_far(self) -> Event | None:
        """The open event, with the end that it would have if the sound stopped now."""
        return self._open and replace(self._open, end_s=self._heard_s, score=self._peak)

    def catch_up(self, scores: Iterable[float], latest_s: float) -> None:
        """Take the latest scores, in place of following a stretch in which none reached the threshold."""
        self._recent.clear()
        self._recent.extend(scores)
        self._latest_s = latest_s

    def follow(self, scores: Iterable[float], origin_s: float, first: int = 0) -> list[tuple[float, Event]]:
        """Take the scores of consecutive windows, from number `first` after `origin_s`. Give each change with its time.

        Times are counted in windows, so that their rounding does not depend on how the stream was cut.
        """
        changes = []
        recent, length = self._recent, self.length
        threshold, floor = self.rule.threshold, self.rule.threshold * self.rule.release
        for index, score in enumerate(scores, first):
            self._latest_s = now_s = origin_s + index * self._step_s
            recent.append(score)
            average = sum(recent) / length
            if self._open is None:
                if average >= threshold:
                    changes.append((now_s, self._start(average)))
            elif average >= floor:
                self._held_s, self._peak = now_s, max(self._peak, average)
                if score >= floor:
                    self._heard_s = now_s + self._window_s
            elif now_s - self._held_s >= self._hold_s(self._held_s):
                changes.append((now_s, self._end()))
        return changes

    def earliest_end_s(self, next_s: float) -> float:
        """The start of the first window, from `next_s` on, that could end the open event: if all scored 0."""
        assert self._open is not None
        recent = [*[0.0] * (self.length - len(self._recent)), *self._recent]
        total, held_s, floor = sum(recent), self._held_s, self.rule.threshold * self.rule.release
        for score in recent:
            if not (total := total - score) / self.length >= floor + 1e-9:
                break
            held_s, next_s = next_s, next_s + self._step_s
        steps = math.ceil((held_s + self._hold_s(held_s) - next_s) / self._step_s - 1e-6)
        return next_s + max(0, steps) * self._step_s

    def finish(self, end_s: float) -> list[Event]:
        """The audio stops at `end_s`. The tracker can go on afterwards, as on a new stream."""
        changes, recent = [], self._recent
        # A stream shorter than the averaging is judged on what there is of it.
        if self._open is None and recent and (average := sum(recent) / len(recent)) >= self.rule.threshold:
            changes.append(self._start(average))
        if self._open is not None:
            self._heard_s = min(self._heard_s, end_s)
            changes.append(self._end())
        recent.clear()
        return changes

    def _hold_s(self, held_s: float) -> float:
        assert self._open is not None
        return max(self.rule.hold_s, min((held_s - self._open.start_s) / 10, 10))

    def _start(self, average: float) -> Event:
        floor = self.rule.threshold * self.rule.release
        ages_s = [age * self._step_s for age, score in enumerate(reversed(self._recent)) if score >= floor] or [0]
        start_s = min(max(self._latest_s - ages_s[-1], self._heard_s), self._latest_s)
        self._peak, self._held_s = average, self._latest_s
        self._heard_s = max(self._latest_s - ages_s[0], start_s) + self._window_s
        self._open = Event(self.label, start_s, None, self._latest_s + self._span_s, average)
        return self._open

    def _end(self) -> Event:
        event, self._open = self.so_far, None
        assert event is not None
        return event


def events_in(scores: Iterable[float], label: str, rule: Rule, timing: Timing) -> list[Event]:
    """The finished events in the scores of a whole stream."""
    tracker = Tracker(label, rule, timing)
    changes = [event for _, event in tracker.follow(scores, 0)] + tracker.finish(float("inf"))
    return [event for event in changes if event.end_s is not None]
