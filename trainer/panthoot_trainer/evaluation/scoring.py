"""Running a model over labelled recordings, exactly as `scan` and `predict` would."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np

from panthoot_edge.audio.file import AudioFile
from panthoot_edge.audio.listening import Deafness
from panthoot_edge.common.arrays import Floats
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.common.labels import UNSURE, is_background
from panthoot_edge.common.progress import progress
from panthoot_edge.detect.card import Rule
from panthoot_edge.detect.clips import ClipRule
from panthoot_edge.detect.events import Event, Tracker
from panthoot_edge.detect.model import Model
from panthoot_edge.detect.sonotypes.classifier import Classifier
from panthoot_edge.features.frontend import Timing
from panthoot_trainer.data.examples import Dataset, Example, Recording
from panthoot_trainer.evaluation.alerts import Span, Verdicts, judge


@dataclass(frozen=True)
class ScoredExample:
    example: Example
    truth: int
    guess: int
    means: Floats
    windows: Floats
    """The scores of the windows whose middle lies in the example."""


@dataclass(frozen=True)
class ScoredRecording:
    recording: Recording
    examples: list[ScoredExample]
    verdicts: Verdicts
    scores: dict[str, Floats] = field(default_factory=dict)
    """Of every window, for each label that the data has calls of."""
    judge: Callable[[Sequence[Event]], Verdicts] = lambda _: Verdicts()
    """What other alerts would come to in this recording."""


def in_the_models_terms(model: Model, dataset: Dataset) -> dict[str, str]:
    """The model's label for each of the data's. What the model has no name for is background to it."""
    own = {label.casefold(): label for label in model.labels}
    written = {example.label for example in dataset.examples}
    written |= {box.label for boxes in dataset.annotated.values() for box in boxes}
    if unknown := sorted(label for label in written - {UNSURE} if label.casefold() not in own):
        said = f"the model knows {', '.join(model.labels[:12])}, but not {', '.join(unknown[:12])}"
        if "background" not in own or not any(
            label.casefold() in own and not is_background(label) for label in written
        ):
            raise PanthootError(f"{said}; rename them with --label-map OLD=NEW, or leave them out with OLD=?")
        dataset.warnings.append(f"{said}: those count as background, unless --label-map renames them")
    return {label: own.get(label.casefold(), own.get("background", label)) for label in written} | {UNSURE: UNSURE}


def score_recordings(model: Model, dataset: Dataset, *, complete: bool) -> Iterator[ScoredRecording]:
    names, rule = in_the_models_terms(model, dataset), ClipRule.of(model)
    rules = model.card.rules if model.card.can_detect else {}
    by_recording = defaultdict[Recording, list[Example]](list, {recording: [] for recording in dataset.annotated})
    for example in dataset.examples:
        by_recording[example.recording].append(example)

    for recording, examples in progress(by_recording.items(), "scoring", len(by_recording)):
        try:
            if model.card.sonotypes:
                yield ScoredRecording(recording, _classified(model, recording, examples, names), Verdicts())
                continue
            timing, chunk_steps = model.card.front_end.timing, model.card.chunk_steps
            scores, deaf = scores_of(model, recording.path)
            has_own_chunks = any(example.is_clip for example in examples) and chunk_steps > 1
            chunks = scores_of(model, recording.path, chunks=True)[0] if has_own_chunks else scores
        except PanthootError as error:
            dataset.unreadable.append(str(error))
            continue
        scored = []
        for example in examples:
            label, windows = names[example.label], _within(scores, example, timing)
            if is_background(label) and any(not is_background(names[other]) for other in example.also):
                continue
            means = rule.mean(chunks if example.is_clip else windows[::chunk_steps])
            scored.append(ScoredExample(example, model.labels.index(label), rule.choose(means), means, windows))

        columns = dict(zip(model.labels, scores.T, strict=True))
        events = [
            e for label in rules for e in alerts_in(columns[label], label, rules[label], timing, recording.duration_s)
        ]
        boxes = dataset.annotated.get(recording, [example.box for example in examples])
        boxes = [replace(box, label=names[box.label]) for box in boxes]
        also = [names.get(other, other) for own in examples if is_background(own.label) for other in own.also]
        has_table = recording in dataset.annotated
        unknown = () if has_table else unknown_in(also, model.card.targets)
        judge_here = partial(
            judge,
            boxes=boxes,
            duration_s=recording.duration_s,
            complete=complete and has_table,
            timing=timing,
            deaf=deaf,
            unknown=unknown,
        )
        kept = {label: columns[label].copy() for label in rules.keys() & names.values()}
        yield ScoredRecording(recording, scored, judge_here(events), kept, judge_here)


def alerts_in(scores: Floats, label: str, rule: Rule, timing: Timing, duration_s: float) -> list[Event]:
    """As `events_in`, but it passes over stretches in which no score reaches the threshold, and so no average."""
    tracker, events = Tracker(label, rule, timing), list[Event]()
    firsts = range(0, len(scores), step := max(256, tracker.length))
    is_high = np.maximum.reduceat(scores, firsts) >= rule.threshold - 1e-6
    for first, is_due in zip(firsts, (is_high | np.append(False, is_high[:-1])).tolist(), strict=True):
        if is_due or tracker.is_open:
            tracker.catch_up(scores[max(0, first - tracker.length) : first].tolist(), (first - 1) * timing.step_s)
            events += (event for _, event in tracker.follow(scores[first : first + step].tolist(), 0, first))
    events += tracker.finish(math.inf)
    return [replace(event, alert_s=min(event.alert_s, duration_s)) for event in events if event.end_s is not None]


def _classified(
    model: Model, recording: Recording, examples: list[Example], names: dict[str, str]
) -> list[ScoredExample]:
    with AudioFile(recording.path) as audio:
        scores = [Classifier(model).of_box(audio, example.box).probabilities for example in examples]
    return [
        ScoredExample(example, model.labels.index(names[example.label]), int(own.argmax()), own, own[None])
        for example, own in zip(examples, scores, strict=True)
    ]


def scores_of(model: Model, path: Path, *, chunks: bool = False) -> tuple[Floats, list[Span]]:
    """With the stretches in which the microphone was dead."""
    with AudioFile(path) as audio:
        scores = model.score_file(audio, chunks=chunks, on_block=(deafness := Deafness(audio.rate)).hear)
        return scores, [] if audio.leaves_out_quiet else deafness.finish()


def unknown_in(also: Collection[str], targets: Collection[str]) -> set[str]:
    """The targets that background with these other labels may hold after all."""
    return set(targets) if UNSURE in also else set(also).intersection(targets)


def _within(scores: Floats, example: Example, timing: Timing) -> Floats:
    first, last = (
        (time_s - timing.window_s / 2) / timing.step_s for time_s in (example.box.start_s, example.box.end_s)
    )
    own = scores[max(0, math.ceil(first)) : max(0, math.floor(last) + 1)]
    nearest = int(np.clip(round((first + last) / 2), 0, len(scores) - 1))
    return own if len(own) else scores[nearest : nearest + 1]
