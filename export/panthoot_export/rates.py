"""The thresholds that a rate of false alerts allows, and when one of them would make a model deaf."""

from collections.abc import Sequence

import numpy as np

from panthoot_edge.detect.card import Rule
from panthoot_edge.detect.events import Event, events_in
from panthoot_edge.features.band import HALF_SECONDS
from panthoot_edge.features.frontend import Timing
from panthoot_export.rules import SENSIBLE, Scores, verdicts_on
from panthoot_trainer.evaluation.alerts import STUCK_SHARE, USUAL_FALSE_ALERT_S, alarm_s

_STEPS = (0.9999, 0.9995, 0.999, 0.998, 0.995, *np.arange(0.99, 0.095, -0.01).round(2).tolist())
FEWEST_CALLS = 8
"""Fewer validation calls cannot show that a higher threshold still hears."""
KEPT_SHARE = 0.8


def thresholds_to_try(own: float, allowed: float) -> list[float]:
    """Highest first. Audio too short to hold a few false alerts cannot show that one below the model's own is safe."""
    return sorted({own, *(step for step in _STEPS if step > own or allowed >= 3)}, reverse=True)


def is_allowed(false: Sequence[Sequence[Event]], allowed: float, listened_s: float) -> bool:
    """`false` has a list for each recording. They may not last long: an event that never ends is only one alert."""
    longest_s = min(STUCK_SHARE * listened_s, USUAL_FALSE_ALERT_S * allowed)
    return sum(map(len, false)) <= allowed and sum(map(alarm_s, false)) <= longest_s


def rule_for_rate(
    rule: Rule, recordings: Sequence[Scores], allowed: float, timing: Timing = HALF_SECONDS
) -> Rule | None:
    """The lowest threshold at which it, and every higher one, keeps to `allowed` alerts on the recordings."""
    chosen, listened_s = None, timing.step_s * sum(map(len, recordings))
    for threshold in thresholds_to_try(rule.threshold, allowed):
        candidate = rule.model_copy(update={"threshold": threshold})
        if not is_allowed([events_in(own, "", candidate, timing) for own in recordings], allowed, listened_s):
            break
        chosen = candidate
    return chosen


def still_hears(new: Rule, old: Rule, calls: Sequence[Scores], timing: Timing) -> bool:
    """Whether validation calls show it. Alerts that score like those are likely to be calls themselves."""
    if new.threshold <= old.threshold:
        return True
    found, before = (len(verdicts_on(calls, rule, timing).found) for rule in (new, old))
    return new.threshold <= SENSIBLE[1] and before >= FEWEST_CALLS and found >= KEPT_SHARE * before
