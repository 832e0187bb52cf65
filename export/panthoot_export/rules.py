"""Choosing each label's averaging length and threshold."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import expit, logit

from panthoot_edge.detect.card import Rule
from panthoot_edge.detect.events import events_in
from panthoot_edge.features.band import HALF_SECONDS
from panthoot_edge.features.frontend import Timing
from panthoot_edge.tables.boxes import Box
from panthoot_trainer.evaluation.alerts import Verdicts, alarm_s, grace_for

Scores = list[float]

AVERAGES_S = (0.25, 0.5, 0.75, 1, 1.5, 2, 2.5, 3, 4)
LOG_ODDS_STEP = 0.25
LOG_ODDS = np.arange(-4, 7, LOG_ODDS_STEP)
THRESHOLDS = expit(LOG_ODDS).round(3).tolist()
USUAL_THRESHOLD = 0.78
"""A handful of validation calls cannot justify a threshold far from this."""
SENSIBLE = (0.15, 0.96)
"""Thresholds outside this range only serve as neighbours: there, another site's scores would shift the most."""
# What is minimised: the share of calls missed, plus these.
PER_FALSE_ALERT_AN_HOUR = 0.01
PER_SECOND_OF_DELAY = 0.01
USUAL_AVERAGE_S, PER_UNUSUAL_AVERAGE = 1.75, 0.035
"""Validation audio holds few of a forest's brief sounds, which only averaging keeps out, and one false alert more or
less in it says little. So an average costs more the further it is from the usual one, either way."""
ALWAYS_IN_FALSE_ALARM = 2.0
"""Being stuck on costs twice as much as missing every call, however little audio there is to count false alerts in."""
SMOOTHING = 1.0
"""In log odds. Validation sets are small, so a threshold is judged together with its neighbours."""


@dataclass(frozen=True)
class Evidence:
    """One label's validation scores, at every step."""

    calls: Sequence[Scores]
    others: Scores
    """Everything without the label, end to end."""
    timing: Timing = HALF_SECONDS


def _averages_s(longest_s: float, step_s: float) -> list[float]:
    """Whole steps, and at least one."""
    steps = {1, *(max(1, round(length_s / step_s)) for length_s in AVERAGES_S)}
    return [round(count * step_s, 9) for count in sorted(steps) if count == 1 or count * step_s <= longest_s]


def choose_rule(evidence: Evidence, call_s: float) -> Rule:
    """For calls of this usual length. A bout's pauses are bridged, but two bouts are not joined."""
    step_s = evidence.timing.step_s
    start = Rule(average_s=_averages_s(min(call_s / 2, 2), step_s)[-1], hold_s=1.5 if call_s > 3 else 1)
    if not evidence.calls or not evidence.others:
        return start
    best: list[tuple[float, float, Rule]] = []
    # An average over more than half of the usual call would lose the shorter ones.
    for average_s in _averages_s(call_s / 2, step_s):
        rules = [start.model_copy(update={"average_s": average_s, "threshold": t}) for t in THRESHOLDS]
        costs = gaussian_filter1d([_cost(evidence, rule) for rule in rules], SMOOTHING / LOG_ODDS_STEP, mode="nearest")
        costs += np.square((LOG_ODDS - logit(USUAL_THRESHOLD)) / (len(evidence.calls) + 1))
        costs[[not SENSIBLE[0] <= rule.threshold <= SENSIBLE[1] for rule in rules]] = np.inf
        # Where a range of thresholds does equally well, the one in its middle is the safest.
        equal = np.flatnonzero(costs <= costs.min() + 0.002)
        best.append((costs.min(), average_s, rules[equal[len(equal) // 2]]))
    return min(best, key=lambda choice: choice[:2])[2]


def verdicts_on(calls: Sequence[Scores], rule: Rule, timing: Timing) -> Verdicts:
    """Each call is heard by itself. Silence comes before it, as in a stream."""
    before, verdicts = [0.0] * round(rule.average_s / timing.step_s), Verdicts()
    for scores in calls:
        call = Box(rule.average_s, rule.average_s + (len(scores) - 1) * timing.step_s + timing.window_s, "")
        verdicts.note_call(call, events_in(before + scores, "", rule, timing), grace_for(timing))
    return verdicts


def _cost(evidence: Evidence, rule: Rule) -> float:
    timing = evidence.timing
    verdicts = verdicts_on(evidence.calls, rule, timing)
    delays_s = [delay_s for _, delay_s in verdicts.found if delay_s is not None]
    false, others_s = events_in(evidence.others, "", rule, timing), len(evidence.others) * timing.step_s
    # One endless false event is worse than one short one.
    count = sum(max(1, alarm_s([event]) / 10) for event in false)
    by_count = PER_FALSE_ALERT_AN_HOUR * count / max(others_s / 3600, 0.1)
    delay_s = statistics.fmean(delays_s) if delays_s else rule.average_s + timing.window_s
    return (
        len(verdicts.missed) / len(evidence.calls)
        + max(by_count, ALWAYS_IN_FALSE_ALARM * alarm_s(false) / others_s)
        + PER_SECOND_OF_DELAY * delay_s
        + PER_UNUSUAL_AVERAGE * (rule.average_s / USUAL_AVERAGE_S + USUAL_AVERAGE_S / rule.average_s)
    )
