"""Whether the figures are evidence enough to put a model on a station, in plain words."""

import math
from typing import Any

from scipy.special import gammaincinv

from panthoot_edge.common.errors import listed
from panthoot_trainer.evaluation.alerts import STUCK_SHARE

FOUND_SHARE = 0.7
"""Even at the low end of its interval, each label must find this share of its calls."""
FEWEST_GROUPS = 3
ALLOWED_PER_DAY = 5.0


def readiness(events: dict[str, Any], groups: int, *, has_leaks: bool, allowed_per_day: float) -> dict[str, Any]:
    """`answer` is `ready`, `not ready` or `too little evidence`."""
    faults, doubts = list(_faults(events, allowed_per_day)), list(_doubts(events, allowed_per_day))
    if has_leaks:
        doubts.insert(0, "Some of this audio, or of its days, was trained on. Test on other days.")
    if groups < FEWEST_GROUPS:
        doubts.append(
            f"All of this is from {'one day' if groups == 1 else 'two days'}. Test on {FEWEST_GROUPS} or more."
        )
    if faults:
        return {"answer": "not ready", "headline": "Do not deploy this model as it is.", "reasons": faults}
    if doubts:
        headline = "There is too little evidence yet to deploy this model."
        return {"answer": "too little evidence", "headline": headline, "reasons": doubts}
    reason = (
        f"On sound like this it finds at least {FOUND_SHARE:.0%} of each kind of call, "
        f"with at most {allowed_per_day:g} false alerts a day."
    )
    return {"answer": "ready", "headline": "The evidence is enough to deploy this model.", "reasons": [reason]}


def _faults(events: dict[str, Any], allowed_per_day: float) -> list[str]:
    """What is wrong even at the kind end of its interval."""
    faults = [
        f"It finds only {own['found']} of {own['calls']} {label} calls. Lower its threshold, or train on more of them."
        for label, own in events["labels"].items()
        if own["calls"] and own["share_found"]["high"] < FOUND_SHARE
    ]
    rate = events["false_alerts"]
    if rate and rate["count"] and 24 * gammaincinv(rate["count"], 0.05) / rate["hours"] > allowed_per_day:
        faults.append(
            f"It would raise about {rate['per_day']:.0f} false alerts a day, where {allowed_per_day:g} are allowed. "
            "Train with their sounds as background, or raise its thresholds."
        )
    elif (events["share_in_false_alarm"] or 0) > STUCK_SHARE:
        faults.append(f"It is in false alarm for {events['share_in_false_alarm']:.0%} of the time.")
    return faults


def _doubts(events: dict[str, Any], allowed_per_day: float) -> list[str]:
    labels, rate = events["labels"], events["false_alerts"]
    doubts = [
        f"{own['found']} of {own['calls']} {label} calls could mean as few as {own['share_found']['low']:.0%}. "
        "Label more of them."
        for label, own in labels.items()
        if own["calls"] and own["share_found"]["low"] < FOUND_SHARE
    ]
    if untested := [label for label, own in labels.items() if not own["calls"]]:
        doubts.append(f"There is no call of {listed(untested, 5)} to test on.")
    if not rate or rate["upper_per_day"] > allowed_per_day:
        needed_h = math.ceil(24 * gammaincinv((rate["count"] if rate else 0) + 1, 0.95) / allowed_per_day)
        doubts.append(
            f"Showing at most {allowed_per_day:g} false alerts a day takes {needed_h} hours of audio with no further "
            f"one, and this has {rate['hours'] if rate else 0:.1f}. `panthoot calibrate` does it on unlabelled audio."
        )
    return doubts
