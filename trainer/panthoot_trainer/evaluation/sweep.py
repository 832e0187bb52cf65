"""What one label's alerts would be at other thresholds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from panthoot_edge.detect.model import Model
from panthoot_edge.tables.boxes import Box
from panthoot_trainer.data.examples import Recording
from panthoot_trainer.evaluation.alerts import STUCK_SHARE, Verdicts
from panthoot_trainer.evaluation.scoring import ScoredRecording, alerts_in

Call = tuple[Recording, Box]


@dataclass(frozen=True)
class Outcome:
    threshold: float
    found: frozenset[Call]
    false: int
    false_in_quiet: int
    false_alarm_s: float


def calls_of(scored: Sequence[ScoredRecording], label: str) -> list[Call]:
    return [
        (item.recording, box)
        for item in scored
        for box in (*(box for box, _ in item.verdicts.found), *item.verdicts.missed)
        if box.label == label
    ]


def outcome_at(model: Model, scored: Sequence[ScoredRecording], label: str, threshold: float) -> Outcome:
    rule, timing = model.card.rules[label].model_copy(update={"threshold": threshold}), model.card.front_end.timing
    judged = {
        item.recording: item.judge(events)
        for item in scored
        if (events := alerts_in(item.scores[label], label, rule, timing, item.recording.duration_s))
    }
    whole = Verdicts.joined(judged.values())
    found = frozenset((recording, box) for recording, own in judged.items() for box, _ in own.found)
    return Outcome(threshold, found, len(whole.false), whole.false_in_quiet, whole.figures(label)["false_alarm_s"] or 0)


def sweep(model: Model, scored: Sequence[ScoredRecording], label: str, step: float = 0.5) -> Iterator[Outcome]:
    """From the highest threshold down, by `step` in log odds, until the detector would find calls by being stuck on."""
    quiet_s = sum(item.verdicts.quiet_s for item in scored)
    ladder = {*expit(np.arange(-6, 9, step)).round(4).tolist(), model.card.rules[label].threshold}
    for threshold in sorted(ladder, reverse=True):
        outcome = outcome_at(model, scored, label, threshold)
        if outcome.false_alarm_s > STUCK_SHARE * quiet_s and threshold < model.card.rules[label].threshold:
            return
        yield outcome
