"""Everything that `evaluate` finds, as one document that can be written as JSON."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from panthoot_edge.detect.card import state_false_alerts
from panthoot_edge.detect.clips import ClipRule
from panthoot_edge.detect.model import Model
from panthoot_trainer.data.examples import Dataset
from panthoot_trainer.data.seen import marks
from panthoot_trainer.evaluation.alerts import STUCK_SHARE, Verdicts, false_alert_rate
from panthoot_trainer.evaluation.figures import Resampler, classification, interval
from panthoot_trainer.evaluation.scoring import ScoredRecording

FORMAT = 1
MOST_RECORDERS = 200


def results_of(model: Model, dataset: Dataset, scored: Sequence[ScoredRecording]) -> dict[str, Any]:
    by_recorder = defaultdict[str, list[ScoredRecording]](list)
    for item in scored:
        by_recorder[item.recording.recorder or "unknown"].append(item)
    leaks = _also_trained_on(model, scored)
    warnings = list(dataset.warnings)
    if leaks["recordings"]:
        warnings.append(
            f"{len(leaks['recordings'])} of {len(scored)} recordings were also trained on, such as "
            f"{leaks['recordings'][0]}: these figures flatter the model"
        )
    if leaks["groups"]:
        warnings.append(
            f"other recordings of {len(leaks['groups'])} groups were trained on, such as {leaks['groups'][0]}: "
            "they may hold the same calls, so these figures may flatter the model"
        )
    overall = _figures(model, scored, detailed=True)
    if unmarked := overall["events"] and overall["events"]["unmarked"]:
        warnings.append(
            f"{unmarked} alerts lie in unmarked or unsure audio and count as neither right nor wrong; "
            "if every call is boxed, say so with --unmarked background"
        )
    if overall["events"] and (share := overall["events"]["share_in_false_alarm"] or 0) > STUCK_SHARE:
        warnings.append(
            f"the model is in false alarm for {share:.0%} of the audio without targets, so it finds calls by chance; "
            "train with that audio as background, or raise its thresholds"
        )
    card = model.card
    return {
        "format": FORMAT,
        "model": {"name": model.name, "id": model.id} | card.model_dump(mode="json", exclude={"seen", "format"}),
        "recordings": len(scored),
        "hours": round(sum(item.recording.duration_s for item in scored) / 3600, 3),
        **overall,
        "recorders": {
            name: _figures(model, items, detailed=False) for name, items in sorted(by_recorder.items())[:MOST_RECORDERS]
        },
        "also_trained_on": leaks,
        "warnings": warnings,
        "left_out": dataset.unreadable,
    }


def _figures(model: Model, scored: Sequence[ScoredRecording], *, detailed: bool) -> dict[str, Any]:
    figures: dict[str, Any] = {"files": None, "events": _events(model, scored) if model.card.can_detect else None}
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


def _events(model: Model, scored: Sequence[ScoredRecording]) -> dict[str, Any]:
    verdicts = Verdicts.joined(item.verdicts for item in scored)
    resampler = Resampler(np.unique([item.recording.group for item in scored], return_inverse=True)[1])
    counts = np.array([(len(item.verdicts.found), len(item.verdicts.missed)) for item in scored]).T
    found, missed = (resampler.tally(np.zeros(len(scored), np.int64), 1, count)[:, 0] for count in counts)
    rate = false_alert_rate(verdicts.false_in_quiet, verdicts.quiet_s)
    figures = verdicts.figures()
    return figures | {
        "share_in_false_alarm": round((figures["false_alarm_s"] or 0) / verdicts.quiet_s, 6) if rate else None,
        "share_found": interval(found / np.where(found + missed, found + missed, np.nan)),
        "false_alerts": rate and rate.model_dump() | {"per_day": round(rate.per_day, 2)},
        "false_alerts_in_words": state_false_alerts(rate, figures["false_alarm_s"]),
        "labels": {label: verdicts.figures(label) for label in model.card.targets},
    }


def _also_trained_on(model: Model, scored: Sequence[ScoredRecording]) -> dict[str, list[str]]:
    seen = {(kind, mark) for kind, hashes in model.card.seen.items() for mark in hashes}
    recordings, groups = [], set()
    for item in scored:
        shared = {kind for kind, _ in seen.intersection(marks(item.recording).items())}
        if shared - {"group"}:
            recordings.append(str(item.recording.path))
        elif shared:
            groups.add(item.recording.group)
    return {"recordings": recordings, "groups": sorted(groups)}
