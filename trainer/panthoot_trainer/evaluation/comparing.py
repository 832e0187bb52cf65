"""`compare`: two models on the same audio, at equal false alerts."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np

from panthoot_edge.common.errors import PanthootError, listed
from panthoot_edge.common.wording import counted
from panthoot_edge.detect.detector import rules_for
from panthoot_edge.detect.model import Model
from panthoot_trainer.evaluation.alerts import USUAL_FALSE_ALERT_S
from panthoot_trainer.evaluation.evaluating import data_to_test_on, scored_by, write_report
from panthoot_trainer.evaluation.mistakes import SHOWN, Mistake
from panthoot_trainer.evaluation.results import also_trained_on
from panthoot_trainer.evaluation.scoring import ScoredRecording
from panthoot_trainer.evaluation.sweep import Call, Outcome, calls_of, outcome_at, sweep
from panthoot_trainer.settings import DataSettings

FORMAT = 1
SIDES = ("old", "new")
CHANCE = 0.05
ENOUGH_GROUPS = 6
"""With fewer days than this, not even a difference on every one of them would be more than chance."""


def compare(
    old: Model, new: Model, sources: Sequence[Path], settings: DataSettings, out: Path | None
) -> dict[str, Any]:
    """Each label is allowed the false alerts that the old model raises, and each model its best threshold for that."""
    models, dataset = (old, new), data_to_test_on(sources, settings)
    names = [{label.casefold(): label for label in rules_for(model)} for model in models]
    called = {example.label.casefold() for example in dataset.examples}
    if not (shared := sorted(called.intersection(*names))):
        raise PanthootError(
            f"the models and the data have no label in common: {old.name} has {listed(names[0].values())}, "
            f"{new.name} has {listed(names[1].values())}, and the data has {listed(sorted(called))}"
        )
    both = [scored_by(model, dataset, settings) for model in models]
    heard = set.intersection(*({item.recording for item in scored} for scored in both))
    both = [[item for item in scored if item.recording in heard] for scored in both]

    labels, differences = {}, []
    for key in shared:
        own = [side[key] for side in names]
        labels[own[0]], only = _of_one_label(models, both, own)
        differences.append(only)
    warnings = list(dict.fromkeys(dataset.warnings))
    warnings += [
        f"{model.name} was trained on some of this audio or its days, which flatters it"
        for model, scored in zip(models, both, strict=True)
        if any(also_trained_on(model, scored).values())
    ]
    results = {
        "format": FORMAT,
        **{side: {"name": model.name, "id": model.id} for side, model in zip(SIDES, models, strict=True)},
        "recordings": len(heard),
        "hours": round(sum(recording.duration_s for recording in heard) / 3600, 3),
        "labels": labels,
        "warnings": warnings,
        "left_out": list(dict.fromkeys(dataset.unreadable)),
    }
    if out:
        from panthoot_trainer.evaluation.report import comparison_html

        played = [_spread([only[side] for only in differences]) for side in range(2)]
        write_report(out, json.dumps(results, indent=1), comparison_html(models, results, played))
    return results


def summary(results: dict[str, Any]) -> Iterator[str]:
    yield f"Both models heard {counted(results['recordings'], 'recording')}, {results['hours']:.2f} h in all."
    for label, own in results["labels"].items():
        calls, allowed = counted(own["calls"], "call"), counted(own["false_allowed"], "false alert")
        yield f"For the {calls} of {label}, each model is allowed {allowed}."
        for side in SIDES:
            equal, as_set = own[side], own[side]["as_set"]
            yield (
                f"  {results[side]['name']} finds {equal['found']} at a threshold of {equal['threshold']:g}, of which "
                f"the other misses {equal['alone']}. At its own threshold it finds {as_set['found']}, "
                f"with {counted(as_set['false'], 'false alert')}."
            )
        yield f"  {own['in_words']}"


def chance_of(differences: Sequence[int]) -> float:
    """How often the sum would be this far from 0 if each difference were as likely to favour either model."""
    sums = np.ones(1)
    for size in map(abs, filter(None, differences)):
        sums = (np.pad(sums, (0, 2 * size)) + np.pad(sums, (2 * size, 0))) / 2
    return min(1.0, float(sums[np.abs(np.arange(len(sums)) - len(sums) // 2) >= abs(sum(differences))].sum()))


def _of_one_label(
    models: Sequence[Model], both: Sequence[Sequence[ScoredRecording]], labels: Sequence[str]
) -> tuple[dict[str, Any], list[list[Mistake]]]:
    sides = list(zip(models, both, labels, strict=True))
    as_set = [outcome_at(model, scored, label, model.card.rules[label].threshold) for model, scored, label in sides]
    equal = [_best_within(as_set[0], *side) for side in sides]
    found = [{_place(call): call for call in outcome.found} for outcome in equal]
    alone = [[call for place, call in own.items() if place not in other] for own, other in (found, found[::-1])]

    # A day's calls are not independent, so whole days are tossed where there are enough of them.
    calls, gains = calls_of(both[0], labels[0]), Counter[object]()
    by_group = len({recording.group for recording, _ in calls}) >= ENOUGH_GROUPS
    for sign, own in zip((-1, 1), alone, strict=True):
        for call in own:
            gains[call[0].group if by_group else _place(call)] += sign
    chance, lead = chance_of(list(gains.values())), len(alone[1]) - len(alone[0])
    better = SIDES[lead > 0] if chance < CHANCE else None

    figures: dict[str, Any] = {"calls": len(calls), "false_allowed": as_set[0].false}
    for side, best, now, only in zip(SIDES, equal, as_set, alone, strict=True):
        figures[side] = _figures(best) | {"alone": len(only), "as_set": _figures(now)}
    words = (
        f"{models[lead > 0].name} is better, by more than chance (p = {chance:.2g})."
        + " So few days cannot show that this holds on others." * (not by_group)
        if better
        else f"A difference of {abs(lead)} could be chance (p = {chance:.2g})."
        if lead
        else "They find as many."
    )
    played = [
        [Mistake(recording, box.start_s, box.end_s, box.label, 0) for recording, box in sorted(own, key=_place)]
        for own in alone
    ]
    return figures | {"p": round(chance, 6), "better": better, "in_words": words}, played


def _best_within(allowed: Outcome, model: Model, scored: Sequence[ScoredRecording], label: str) -> Outcome:
    """One endless false alert is not as good as one short one."""
    longest_s = max(allowed.false_alarm_s, USUAL_FALSE_ALERT_S * allowed.false)
    near = takewhile(lambda outcome: outcome.false <= 2 * allowed.false + 5, sweep(model, scored, label, 0.25))
    within = [outcome for outcome in near if outcome.false <= allowed.false and outcome.false_alarm_s <= longest_s]
    return max(within, key=lambda outcome: len(outcome.found), default=Outcome(1, frozenset(), 0, 0, 0))


def _figures(outcome: Outcome) -> dict[str, float]:
    return {"threshold": outcome.threshold, "found": len(outcome.found), "false": outcome.false}


def _place(call: Call) -> tuple[Path, float, float]:
    return call[0].path, call[1].start_s, call[1].end_s


def _spread(by_label: list[list[Mistake]]) -> list[Mistake]:
    each = max(1, SHOWN // max(1, sum(map(bool, by_label))))
    return [mistake for own in by_label for mistake in own[:: -(-len(own) // each) or 1]][:SHOWN]
