"""One label's threshold: its alerts are judged from the highest down, until there are too many false ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from panthoot_edge.common.labels import is_background
from panthoot_edge.detect.events import Event
from panthoot_edge.detect.model import Model
from panthoot_edge.tables.boxes import Box
from panthoot_edge.tables.verdicts import LONGEST_S, Verdict, mostly_overlap
from panthoot_export.calibrating.site import Site
from panthoot_export.rates import is_allowed, thresholds_to_try
from panthoot_export.rules import SENSIBLE
from panthoot_trainer.data.examples import Recording
from panthoot_trainer.evaluation.alerts import STUCK_SHARE, alarm_s
from panthoot_trainer.evaluation.scoring import alerts_in

Given = Mapping[Recording, Sequence[Verdict]]
SAMPLE = 20
"""Of the alerts that a higher threshold would silence, this many are judged, to learn how many calls go with them."""
FEWEST_CALLS = 5
"""A threshold above the sensible ones must be seen to leave this many."""


@dataclass(frozen=True)
class Alert:
    recording: Recording
    event: Event

    @property
    def box(self) -> Box:
        end_s = min(self.event.end_s or self.event.alert_s, self.recording.duration_s)
        return Box(round(self.event.start_s, 3), round(end_s, 3), self.event.label)

    @property
    def shown(self) -> Box:
        box = self.box
        return Box(box.start_s, round(min(box.end_s, box.start_s + LONGEST_S), 3), box.label)

    def is_right(self, given: Given) -> bool | None:
        """One call in it makes it right. An alert that the reviewer was not sure of counts as false."""
        label = self.event.label.casefold()
        on_it = [own for own in given.get(self.recording, ()) if mostly_overlap(own.part, self.box)]
        if any(own.heard.casefold() == label for own in on_it):
            return True
        return False if any(own.asked.label.casefold() == label or is_background(own.heard) for own in on_it) else None


@dataclass(frozen=True)
class Finding:
    """It is final once nothing is `wanted`, and then has a `threshold` or a `problem`."""

    wanted: list[Alert] = field(default_factory=list)
    threshold: float | None = None
    false: list[Alert] = field(default_factory=list)
    calls: int = 0
    calls_lost: int = 0
    problem: str = ""


def by_recording(alerts: Sequence[Alert]) -> list[list[Event]]:
    events: dict[Recording, list[Event]] = {}
    for alert in alerts:
        events.setdefault(alert.recording, []).append(alert.event)
    return list(events.values())


class ThresholdSearch:
    def __init__(self, model: Model, label: str, site: Site, allowed: float) -> None:
        self.label, self.allowed = label, allowed
        self._model, self._site, self._rule = model, site, model.card.rules[label]
        self._listened_s = sum(scores.listened_s for scores in site.values())
        self._alerts_at = cache(self._find_alerts)

    def finding(self, given: Given, most_wanted: int = 1) -> Finding:
        own, wanted, chosen = self._rule.threshold, list[Alert](), None
        for threshold in thresholds_to_try(own, self.allowed):
            alerts = self._alerts_at(threshold)
            answers = [alert.is_right(given) for alert in alerts]
            false = [alert for alert, answer in zip(alerts, answers, strict=True) if answer is False]
            is_stuck = threshold < own and sum(map(alarm_s, by_recording(alerts))) > STUCK_SHARE * self._listened_s
            if is_stuck or not is_allowed(by_recording(false), self.allowed, self._listened_s):
                break
            for alert in (alert for alert, answer in zip(alerts, answers, strict=True) if answer is None):
                if not any(w.recording == alert.recording and mostly_overlap(w.box, alert.box) for w in wanted):
                    wanted.append(alert)
                if len(wanted) >= most_wanted:
                    return Finding(wanted)
            chosen = Finding(threshold=threshold, false=false, calls=answers.count(True))
        if wanted:
            return Finding(wanted)
        return chosen if chosen and (chosen.threshold or 1) <= own else self._if_it_still_hears(chosen, given)

    def _if_it_still_hears(self, raised: Finding | None, given: Given) -> Finding:
        threshold = raised.threshold if raised and raised.threshold else np.inf
        silenced = [alert for alert in self._alerts_at(self._rule.threshold) if alert.event.score < threshold]
        count = min(SAMPLE, len(silenced))
        sample = [silenced[int((place + 0.5) * len(silenced) / count)] for place in range(count)]
        answers = [alert.is_right(given) for alert in sample]
        if None in answers:
            return Finding([alert for alert, answer in zip(sample, answers, strict=True) if answer is None])
        lost, kept = round(answers.count(True) * len(silenced) / max(1, count)), raised.calls if raised else 0
        if not raised:
            harm = "no threshold is high enough"
        elif lost > kept:
            harm = f"a threshold of {threshold:g} would lose about {lost} of the {lost + kept} calls that it finds now"
        elif threshold > SENSIBLE[1] and kept < FEWEST_CALLS:
            harm = f"it would take a threshold of {threshold:g}, and too few calls show that it still hears then"
        else:
            return Finding([], threshold, raised.false, kept, lost)
        per_day = (len(silenced) - lost + len(raised.false if raised else ())) * 86400 / self._listened_s
        return Finding(problem=f"{self.label} raises about {per_day:.0f} false alerts a day here, and {harm}.")

    def _find_alerts(self, threshold: float) -> list[Alert]:
        """Highest first."""
        rule, column = self._rule.model_copy(update={"threshold": threshold}), self._model.labels.index(self.label)
        timing = self._model.card.front_end.timing
        alerts = [
            Alert(recording, event)
            for recording, scores in self._site.items()
            for event in alerts_in(scores.windows[:, column], self.label, rule, timing, recording.duration_s)
        ]
        return sorted(alerts, key=lambda alert: -alert.event.score)
