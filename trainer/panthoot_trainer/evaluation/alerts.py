"""Judging alerts against the truth."""

import math
import statistics
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

from scipy.special import gammaincinv

from panthoot_edge.common.labels import UNSURE, is_background
from panthoot_edge.detect.card import FalseAlerts
from panthoot_edge.detect.events import Event
from panthoot_edge.features.band import HALF_SECONDS, WINDOW_S
from panthoot_edge.features.frontend import Timing
from panthoot_edge.tables.boxes import Box

Span = tuple[float, float]

GRACE_S = 2.0
"""An alert may come this long after the end of its call, and later by as much as its window is over 0.5 s."""
USUAL_FALSE_ALERT_S = 60
"""Each false alert that is allowed may last this long, on average."""
STUCK_SHARE = 0.1
"""A detector that is in false alarm for more of the time than this finds calls by being on, and not by hearing them."""


def grace_for(timing: Timing) -> float:
    return GRACE_S + max(0, timing.window_s - WINDOW_S)


def alarm_s(events: Iterable[Event]) -> float:
    """The time during which any of the events of one recording is on."""
    return covered_s(map(_span, events))


def false_alert_rate(count: int, seconds: float) -> FalseAlerts | None:
    """With the one-sided 95 % bound of a Poisson count. None where there is no audio to judge by."""
    if seconds <= 0:
        return None
    bound = float(gammaincinv(count + 1, 0.95)) * 86400 / seconds
    return FalseAlerts(count=count, hours=seconds / 3600, upper_per_day=round(bound, 2))


@dataclass
class Verdicts:
    """What became of the calls and the alerts of some recordings."""

    found: list[tuple[Box, float | None]] = field(default_factory=list)
    """Each with its delay."""
    missed: list[Box] = field(default_factory=list)
    right: list[Event] = field(default_factory=list)
    false: list[Event] = field(default_factory=list)
    unmarked: list[Event] = field(default_factory=list)
    """Alerts in audio that nobody labelled."""
    false_in_quiet: int = 0
    quiet_s: float = 0
    """Audio known to hold no target."""
    false_alarms_s: list[tuple[str | None, float]] = field(default_factory=list)
    """How much of that audio each label's events cover, and under None those of all labels."""

    @classmethod
    def joined(cls, parts: Iterable["Verdicts"]) -> "Verdicts":
        whole = cls()
        for part in parts:
            for name, value in vars(part).items():
                vars(whole)[name] += value
        return whole

    def note_call(self, call: Box, events: Iterable[Event], grace_s: float = GRACE_S) -> None:
        """It is found if an alert of its label is on at any time from its start to `grace_s` after its end.

        It has a delay only if it raised an alert, and none if an earlier one was still on.
        """
        own = [event for event in events if event.label == call.label]
        delays_s = [event.alert_s - call.start_s for event in own if _is_raised_by(event, call, grace_s)]
        if delays_s or any(event.alert_s < call.start_s < _span(event)[1] for event in own):
            self.found.append((call, min(delays_s, default=None)))
        else:
            self.missed.append(call)

    def figures(self, label: str | None = None) -> dict[str, float | None]:
        found = [delay for box, delay in self.found if label in (None, box.label)]
        delays_s = [delay for delay in found if delay is not None]
        missed, right, false, unmarked = (
            sum(label in (None, item.label) for item in items)
            for items in (self.missed, self.right, self.false, self.unmarked)
        )
        return {
            "calls": len(found) + missed,
            "found": len(found),
            "right": right,
            "false": false,
            "false_alarm_s": round(sum(seconds for own, seconds in self.false_alarms_s if own == label), 2),
            "unmarked": unmarked,
            "median_delay_s": round(statistics.median(delays_s), 2) if delays_s else None,
        }


def judge(
    events: Sequence[Event],
    boxes: Sequence[Box],
    duration_s: float,
    *,
    complete: bool,
    timing: Timing = HALF_SECONDS,
    deaf: Sequence[Span] = (),
    unknown: Collection[str] = (),
) -> Verdicts:
    """One recording. Unless its boxes are `complete`, an alert outside them is neither right nor wrong.

    Nor is one of an `unknown` label, which nobody listened for. A station's rate of false alerts is that of all its
    labels, so such a recording adds nothing to it. Where the microphone was `deaf`, no time counts.
    """
    grace_s = grace_for(timing)
    calls = [box for box in boxes if not is_background(box.label)]
    quiet = [(0, duration_s)] if complete else [(box.start_s, box.end_s) for box in boxes if is_background(box.label)]
    quiet_s = 0 if unknown else covered_s(quiet, but=[*deaf, *((box.start_s, box.end_s) for box in calls)])
    verdicts = Verdicts(quiet_s=quiet_s, unmarked=[event for event in events if event.label in unknown])
    events = [event for event in events if event.label not in unknown]
    for box in calls:
        if box.label != UNSURE:
            verdicts.note_call(box, events, grace_s)
    for event in events:
        heard = {box.label for box in calls if _is_raised_by(event, box, grace_s)}
        if event.label in heard:
            verdicts.right.append(event)
        elif UNSURE not in heard and (heard or any(start_s <= event.alert_s <= end_s for start_s, end_s in quiet)):
            verdicts.false.append(event)
            verdicts.false_in_quiet += not (heard or unknown)
        else:
            verdicts.unmarked.append(event)
    # An event's first window may begin before its call does.
    excused = [*deaf, *((box.start_s - timing.window_s, box.end_s + grace_s) for box in calls)]
    for label in {*([] if unknown else [None]), *(event.label for event in events)}:
        spans = [_span(event) for event in events if label in (None, event.label)]
        seconds = covered_s(spans, but=excused) - covered_s(spans, but=[*excused, *quiet])
        verdicts.false_alarms_s.append((label, max(0, seconds)))
    return verdicts


def _is_raised_by(event: Event, call: Box, grace_s: float) -> bool:
    return call.start_s <= event.alert_s <= call.end_s + grace_s


def _span(event: Event) -> Span:
    return event.start_s, event.alert_s if event.end_s is None else event.end_s


def covered_s(spans: Iterable[Span], but: Sequence[Span] = ()) -> float:
    """The time that lies in any of `spans`, and in none of `but`."""
    total_s, reached_s = 0.0, -math.inf
    for start_s, end_s in sorted([*spans, *but]):
        total_s += max(0, end_s - max(start_s, reached_s))
        reached_s = max(reached_s, end_s)
    return round(total_s - (covered_s(but) if but else 0), 6)
