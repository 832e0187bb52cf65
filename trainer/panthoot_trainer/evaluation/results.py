"""Everything that `evaluate` finds, as one document that can be written as JSON."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from panthoot_edge.detect.clips import ClipRule
from panthoot_edge.detect.model import Model
from panthoot_edge.detect.summary import state_false_alerts
from panthoot_trainer.data.examples import Dataset
from panthoot_trainer.data.seen import marks
from panthoot_trainer.evaluation.alerts import STUCK_SHARE, Verdicts, false_alert_rate
from panthoot_trainer.evaluation.figures import Resampler, classification, interval, share
from panthoot_trainer.evaluation.readiness import readiness
from panthoot_trainer.evaluation.recorders import recorders_of
from panthoot_trainer.evaluation.scoring import ScoredRecording
from panthoot_trainer.evaluation.sweep import sweep

FORMAT = 1
MOST_RECORDERS = 200


def results_of(
    model: Model, dataset: Dataset, scored: Sequence[ScoredRecording], allowed_per_day: float
) -> dict[str, Any]:
    by_recorder, by_site = (defaultdict[str, list[ScoredRecording]](list) for _ in range(2))
    recorders = recorders_of(dataset, [item.recording for item in scored])
    for item in scored:
        by_recorder[recorders[item.recording]].append(item)
        if item.recording.site:
            by_site[item.recording.site].append(item)
    leaks = also_trained_on(model, scored)
    warnings = list(dataset.warnings)
    if leaks["recordings"]:
        warnings.append(
            f"{len(leaks['recordings'])} of {len(scored)} recordings were also trained on, such as "
            f"{leaks['recordings'][0]}: these figures flatter the model"
        )
    if leaks["groups"]:
        warnings.append(
            f"other recordings of {len(leaks['groups'])} days or groups were trained on, such as "
            f"{leaks['groups'][0]}: they may hold the same calls, so these figures may flatter the model"
        )
    overall = _figures(model, scored, detailed=True)
    if unmarked := overall["events"] and overall["events"]["unmarked"]:
        warnings.append(
            f"{unmarked} alerts lie in unmarked or unsure audio and count as neither right nor wrong; "
            "if you marked every call, say so with --unmarked background"
        )
    if overall["events"] and (stuck := overall["events"]["share_in_false_alarm"] or 0) > STUCK_SHARE:
        warnings.append(
            f"the model is in false alarm for {stuck:.0%} of the sound without calls, so it finds calls by chance; "
            "train with that audio as background, or raise its thresholds"
        )
    card, groups = model.card, len({item.recording.group for item in scored})
    return {
        "format": FORMAT,
        "model": {"name": model.name, "id": model.id} | card.model_dump(mode="json", exclude={"seen", "format"}),
        "recordings": len(scored),
        "hours": round(sum(item.recording.duration_s for item in scored) / 3600, 3),
        **overall,
        "readiness": overall["events"]
        and readiness(overall["events"], groups, has_leaks=any(leaks.values()), allowed_per_day=allowed_per_day),
        "sites": _figures_of_each(model, by_site),
        "recorders": _figures_of_each(model, by_recorder),
        "also_trained_on": leaks,
        "warnings": warnings,
        "left_out": dataset.unreadable,
    }


def _figures_of_each(model: Model, parts: dict[str, list[ScoredRecording]]) -> dict[str, Any]:
    return {name: _figures(model, items, detailed=False) for name, items in sorted(parts.items())[:MOST_RECORDERS]}


def _figures(model: Model, scored: Sequence[ScoredRecording], *, detailed: bool) -> dict[str, Any]:
    figures: dict[str, Any] = {
        "files": None,
        "events": _events(model, scored, curves=detailed) if model.card.can_detect else None,
    }
    if examples := [example for item in scored for example in item.examples]:
        groups = np.unique([example.example.recording.group for example in examples], return_inverse=True)[1]
        truth, guesses = np.array([(example.truth, example.guess) for example in examples]).T
        means = np.array([example.means for example in examples])
        figures["files"] = classification(model.labels, truth, guesses, means, groups, curves=detailed)
        if detailed and model.card.sonotypes and model.card.sonotypes.taxa:
            taxa, wider = np.unique(
                [model.card.sonotypes.taxa.get(label, label) for label in model.labels], return_inverse=True
            )
            summed = means @ np.eye(len(taxa), dtype=np.float32)[wider]
            figures["taxa"] = classification(taxa.tolist(), wider[truth], wider[guesses], summed, groups)
        elif detailed and not model.card.sonotypes:
            windows, counts = np.concatenate([e.windows for e in examples]), [len(e.windows) for e in examples]
            guesses = ClipRule.of(model).choose_each(windows)
            figures["windows"] = classification(
                model.labels, truth.repeat(counts), guesses, windows, groups.repeat(counts)
            )
    return figures


def _events(model: Model, scored: Sequence[ScoredRecording], *, curves: bool) -> dict[str, Any]:
    verdicts = Verdicts.joined(item.verdicts for item in scored)
    resampler = Resampler(np.unique([item.recording.group for item in scored], return_inverse=True)[1])
    rate, met = false_alert_rate(verdicts.false_in_quiet, verdicts.quiet_s), _labels_in(verdicts)

    def figures_of(label: str | None) -> dict[str, Any]:
        if label is not None and label not in met:
            return Verdicts().figures() | dict.fromkeys(("share_found", "precision"), interval(np.full(1, np.nan)))
        own = [item.verdicts.figures(label) for item in scored]
        calls, found, right, false = (
            resampler.tally(np.zeros(len(scored), np.int64), 1, np.array([one[name] for one in own]))[:, 0]
            for name in ("calls", "found", "right", "false")
        )
        figures = verdicts.figures(label) | {
            "share_found": share(found, calls),
            "precision": share(right, right + false),
        }
        return figures | (
            {"curve": _curve(model, scored, label, verdicts.quiet_s)} if curves and label and calls[0] else {}
        )

    figures = figures_of(None)
    return figures | {
        "share_in_false_alarm": round(figures["false_alarm_s"] / verdicts.quiet_s, 6) if rate else None,
        "false_alerts": rate and rate.model_dump() | {"per_day": round(rate.per_day, 2)},
        "false_alerts_in_words": state_false_alerts(rate, figures["false_alarm_s"]),
        "labels": {label: figures_of(label) for label in model.card.targets},
    }


def _labels_in(verdicts: Verdicts) -> set[str]:
    calls = [*(box for box, _ in verdicts.found), *verdicts.missed]
    return {box.label for box in calls} | {event.label for event in (*verdicts.false, *verdicts.unmarked)}


def _curve(model: Model, scored: Sequence[ScoredRecording], label: str, quiet_s: float) -> dict[str, list[float]]:
    outcomes = list(sweep(model, scored, label))
    return {
        "threshold": [outcome.threshold for outcome in outcomes],
        "found": [len(outcome.found) for outcome in outcomes],
        "false": [outcome.false for outcome in outcomes],
        "false_per_day": [round(outcome.false_in_quiet * 86400 / quiet_s, 2) for outcome in outcomes]
        if quiet_s
        else [],
    }


def also_trained_on(model: Model, scored: Sequence[ScoredRecording]) -> dict[str, list[str]]:
    seen = {(kind, mark) for kind, hashes in model.card.seen.items() for mark in hashes}
    recordings, groups = [], set()
    for item in scored:
        shared = {kind for kind, _ in seen.intersection(marks(item.recording).items())}
        if shared - {"group"}:
            recordings.append(str(item.recording.path))
        elif shared:
            groups.add(item.recording.group)
    return {"recordings": recordings, "groups": sorted(groups)}
