"""Choosing each label's averaging length and threshold."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import expit, logit

from panthoot_edge.detect.card import Rule
from panthoot_edge.detect.events import events_in
from panthoot_edge.features.band import HALF_SECONDS, STEP_S, WINDOW_S
from panthoot_edge.tables.boxes import Box
from panthoot_trainer.evaluation.alerts import Verdicts, alarm_s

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
ALWAYS_IN_FALSE_ALARM = 2.0
"""Being stuck on costs twice as much as missing every call, however little audio there is to count false alerts in."""
SMOOTHING = 1.0
"""In log odds. Validation sets are small, so a threshold is judged together with its neighbours."""


@dataclass(frozen=True)
class Evidence:
    """One label's validation scores, every 0.25 s."""

    calls: Sequence[Scores]
    others: Scores
    """Everything without the label, end to end."""


def default_rule(call_s: float) -> Rule:
    """For calls of this usual length. A bout's pauses are bridged, but two bouts are not joined."""
    average_s = max(length_s for length_s in AVERAGES_S if length_s <= max(STEP_S, min(call_s / 2, 2)))
    return Rule(average_s=average_s, hold_s=1.5 if call_s > 3 else 1)


def choose_rule(evidence: Evidence, call_s: float) -> Rule:
    start = default_rule(call_s)
    if not evidence.calls or not evidence.others:
        return start
    best: list[tuple[float, float, Rule]] = []
    # An average over more than half of the usual call would lose the shorter ones.
    for average_s in (length_s for length_s in AVERAGES_S if length_s <= max(call_s / 2, STEP_S)):
        rules = [start.model_copy(update={"average_s": average_s, "threshold": t}) for t in THRESHOLDS]
        costs = gaussian_filter1d([_cost(evidence, rule) for rule in rules], SMOOTHING / LOG_ODDS_STEP, mode="nearest")
        costs += np.square((LOG_ODDS - logit(USUAL_THRESHOLD)) / (len(evidence.calls) + 1))
        costs[[not SENSIBLE[0] <= rule.threshold <= SENSIBLE[1] for rule in rules]] = np.inf
        # Where a range of thresholds does equally well, the one in its middle is the safest.
        equal = np.flatnonzero(costs <= costs.min() + 0.002)
        best.append((costs.min(), average_s, rules[equal[len(equal) // 2]]))
    return min(best, key=lambda choice: choice[:2])[2]


def verdicts_on(calls: Sequence[Scores], rule: Rule) -> Verdicts:
    """Each call is heard by itself. Silence comes before it, as in a stream."""
    before, verdicts = [0.0] * round(rule.average_s / STEP_S), Verdicts()
    for scores in calls:
        call = Box(rule.average_s, rule.average_s + (len(scores) - 1) * STEP_S + WINDOW_S, "")
        verdicts.note_call(call, events_in(before + scores, "", rule, HALF_SECONDS))
    return verdicts


def _cost(evidence: Evidence, rule: Rule) -> float:
    verdicts = verdicts_on(evidence.calls, rule)
    delays_s = [delay_s for _, delay_s in verdicts.found if delay_s is not None]
    false, others_s = events_in(evidence.others, "", rule, HALF_SECONDS), len(evidence.others) * STEP_S
    # One endless false event is worse than one short one.
    count = sum(max(1, alarm_s([event]) / 10) for event in false)
    # A few minutes of validation audio hold few of a forest's brief sounds, which only averaging keeps out.
    count += STEP_S / rule.average_s
    by_count = PER_FALSE_ALERT_AN_HOUR * count / max(others_s / 3600, 0.1)
    delay_s = statistics.fmean(delays_s) if delays_s else rule.average_s + WINDOW_S
    return (
        len(verdicts.missed) / len(evidence.calls)
        + max(by_count, ALWAYS_IN_FALSE_ALARM * alarm_s(false) / others_s)
        + PER_SECOND_OF_DELAY * delay_s
    )
