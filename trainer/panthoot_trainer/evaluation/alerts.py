"""Judging alerts against the truth."""

import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from scipy.special import gammaincinv

from panthoot_edge.detect.card import FalseAlerts
from panthoot_edge.detect.events import Event
from panthoot_edge.labels import UNSURE, is_background
from panthoot_edge.tables.boxes import Box

GRACE_S = 2.0
"""An alert finds a call if it is raised between the call's start and this long after its end."""


def false_alert_rate(count: int, seconds: float) -> FalseAlerts | None:
    """With the one-sided 95 % bound of a Poisson count. None where there is no audio to judge by."""
    if seconds <= 0:
        return None
    bound = float(gammaincinv(count + 1, 0.95)) * 86400 / seconds
    return FalseAlerts(count=count, hours=seconds / 3600, upper_per_day=round(bound, 2))


@dataclass
class Verdicts:
    """What became of the calls and the alerts of some recordings."""

    delays_s: list[tuple[Box, float]] = field(default_factory=list)
    missed: list[Box] = field(default_factory=list)
    false: list[Event] = field(default_factory=list)
    unmarked: list[Event] = field(default_factory=list)
    """Alerts in audio that nobody labelled."""
    false_in_quiet: int = 0
    quiet_s: float = 0
    """Audio known to hold no target."""

    @classmethod
    def joined(cls, parts: Iterable["Verdicts"]) -> "Verdicts":
        whole = cls()
        for part in parts:
            for name, value in vars(part).items():
                vars(whole)[name] += value
        return whole

    def figures(self, label: str | None = None) -> dict[str, float | None]:
        delays_s = [delay_s for box, delay_s in self.delays_s if label in (None, box.label)]
        missed, false, unmarked = (
            sum(label in (None, item.label) for item in items) for items in (self.missed, self.false, self.unmarked)
        )
        return {
            "calls": len(delays_s) + missed,
            "found": len(delays_s),
            "false": false,
            "unmarked": unmarked,
            "median_delay_s": round(statistics.median(delays_s), 2) if delays_s else None,
        }


def judge(events: Sequence[Event], boxes: Sequence[Box], duration_s: float, *, complete: bool) -> Verdicts:
    """One recording. Unless its boxes are `complete`, an alert outside them is neither right nor wrong."""
    calls = [box for box in boxes if not is_background(box.label)]
    quiet = [Box(0, duration_s, "")] if complete else [box for box in boxes if is_background(box.label)]
    verdicts = Verdicts(quiet_s=_covered_s([*quiet, *calls]) - _covered_s(calls))
    for box in calls:
        waits_s = [event.alert_s - box.start_s for event in events if event.label == box.label and _within(event, box)]
        if waits_s:
            verdicts.delays_s.append((box, min(waits_s)))
        elif box.label != UNSURE:
            verdicts.missed.append(box)
    for event in events:
        heard = {box.label for box in calls if _within(event, box)}
        if event.label in heard:
            continue
        if UNSURE not in heard and (heard or any(box.start_s <= event.alert_s <= box.end_s for box in quiet)):
            verdicts.false.append(event)
            verdicts.false_in_quiet += not heard
        else:
            verdicts.unmarked.append(event)
    return verdicts


def _within(event: Event, box: Box) -> bool:
    return box.start_s <= event.alert_s <= box.end_s + GRACE_S


def _covered_s(boxes: Iterable[Box]) -> float:
    total_s = reached_s = 0.0
    for box in sorted(boxes, key=lambda box: box.start_s):
        total_s += max(0, box.end_s - max(box.start_s, reached_s))
        reached_s = max(reached_s, box.end_s)
    return total_s
