"""`train PROJECT`: two networks judge each other's half of the lessons, and then one learns them all."""

import logging
import statistics
from collections.abc import Sequence

import numpy as np

from panthoot_edge.archive.search_loop import Report
from panthoot_edge.common.arrays import Floats
from panthoot_edge.common.labels import BACKGROUND
from panthoot_edge.features.band import STEP_FRAMES, STEP_S, WINDOW_S
from panthoot_trainer.data.examples import Example
from panthoot_trainer.data.loading import require_every_label, store_all, whole_files
from panthoot_trainer.data.store import Store, Stored
from panthoot_trainer.fitting.checkpoint import write_tensors
from panthoot_trainer.fitting.resampling import Taught, fit_by_resampling
from panthoot_trainer.fitting.stretches import scores_of
from panthoot_trainer.fitting.validation import save_validation
from panthoot_trainer.run import Heard, RunFolder, RunRecord
from panthoot_trainer.search.lessons import Lessons
from panthoot_trainer.settings import TrainSettings

log = logging.getLogger(__name__)
READING_SHARE = 0.1
KEPT_CLIPS = 40
"""Of each label, for `export` to check its graph on."""


def train_project(
    lessons: Lessons,
    report: Report,
    run: RunFolder,
    record: RunRecord,
    settings: TrainSettings,
    examples: list[Example],
    unreadable: list[str],
) -> RunRecord:
    report("reading the audio", 0)
    store, labels = Store(run.cache, record.band, with_frames=False), record.labels
    about = {item: lessons.about[item.example] for item in store_all(store, examples, unreadable)}
    require_every_label(labels, (item.example for item in about), unreadable)
    noises = store_all(store, whole_files(settings.noise, BACKGROUND, unreadable), unreadable) if settings.noise else []
    taught = [Taught(item, own.source == "verdict", (own.day, own.recording)) for item, own in about.items()]
    sure = [own.item for own in taught if own.is_sure]
    log.info("Of these, %d are examples and verdicts. The search labelled the rest.", len(sure))

    def tell(what: str, done: float) -> None:
        report(what, READING_SHARE + done * (1 - READING_SHARE))

    network, unlearnt = fit_by_resampling(taught, labels, settings, noises, tell)
    write_tensors(run.weights, network.state_dict())

    calls = [item for item in sure if item.example.label != BACKGROUND]
    loud = {item: _loud(item, scores_of(network, item)[:, labels.index(item.example.label)]) for item in calls}
    heard = []
    for item, scores in unlearnt.items():
        if about[item].source != "guess":
            own = scores[loud[item][0] if item in loud else _own(item).start : _own(item).stop]
            heard.append(Heard(item.example.label, (), own, len(own) * STEP_S))
    run.write_resampled(heard)
    kept = [item for label in labels for item in [own for own in about if own.example.label == label][:KEPT_CLIPS]]
    guessed_minutes = sum(own.item.example.duration_s for own in taught if not own.is_sure) / 60
    update = {
        "is_resampled": True,
        "validation": save_validation(run, kept),
        "call_s": record.call_s | {label: _usual_s(label, loud) for label in labels[1:]},
        "training": record.training | {"verdicts": len(sure), "model_labelled_minutes": round(guessed_minutes, 1)},
    }
    return record.model_copy(update=update)


def _own(item: Stored) -> slice:
    """The windows of a stretch, without those of its lead-in."""
    first, last = item.starts
    return slice(first // STEP_FRAMES, last // STEP_FRAMES + 1)


def _loud(item: Stored, scores: Floats) -> Sequence[int]:
    """The windows of a stretch in which its call lies."""
    own = scores[_own(item)]
    windows: list[int] = (_own(item).start + np.flatnonzero(own >= own.max() / 2)).tolist()
    return windows


def _usual_s(label: str, loud: dict[Stored, Sequence[int]]) -> float:
    """How long the call lasts within a stretch."""
    lengths_s = [len(windows) * STEP_S for item, windows in loud.items() if item.example.label == label]
    return max(WINDOW_S, statistics.median(lengths_s))
