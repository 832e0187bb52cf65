"""What a data set holds, and what will go wrong with it."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from panthoot_edge.audio.file import AudioFile
from panthoot_edge.common.errors import PanthootError, listed
from panthoot_edge.common.labels import UNSURE, is_background
from panthoot_edge.common.progress import progress
from panthoot_edge.common.wording import counted
from panthoot_trainer.data.band import choose_front_end
from panthoot_trainer.data.examples import Dataset, Example, labels_of
from panthoot_trainer.data.seen import marks
from panthoot_trainer.settings import TrainSettings

FEW = 10
LISTENED_S = 30


def inspection(dataset: Dataset) -> Iterator[str]:
    examples = dataset.examples
    labels, recordings = labels_of(examples), {example.recording for example in examples}
    by_label = {label: [example for example in examples if example.label == label] for label in labels}
    width = max(5, *map(len, labels))
    yield f"{'class':<{width}}  examples  minutes  shortest  median  longest  files  groups"
    for label, own in by_label.items():
        lengths = [example.duration_s for example in own]
        files, groups = {e.recording for e in own}, {e.recording.group for e in own}
        yield (
            f"{label:<{width}}  {len(own):8}  {sum(lengths) / 60:7.1f}  {min(lengths):6.2f} s  "
            f"{statistics.median(lengths):4.1f} s  {max(lengths):5.1f} s  {len(files):5}  {len(groups):6}"
        )

    yield ""
    rates, front = Counter(recording.rate for recording in recordings), choose_front_end(examples, TrainSettings())
    in_groups = counted(len({recording.group for recording in recordings}), "group")
    yield f"The examples come from {counted(len(recordings), 'recording')} in {in_groups}. A group is usually one day."
    at_rates = ", ".join(f"{rate} Hz ({counted(count, 'file')})" for rate, count in sorted(rates.items()))
    yield f"They were recorded at {at_rates}."
    if recorders := sorted({recording.recorder for recording in recordings if recording.recorder}):
        yield f"Their recorders are {listed(recorders, 20)}."
    if sites := sorted({recording.site for recording in recordings if recording.site}):
        yield f"Their sites are {listed(sites, 20)}."
    if days := sorted(recording.day for recording in recordings if recording.day):
        yield f"Their dates run from {days[0]} to {days[-1]}."
    yield f"A model would hear {front.low_hz:g}-{front.high_hz:g} Hz, unless you give `train` another --band."
    if unsure := sum(box.label == UNSURE for boxes in dataset.annotated.values() for box in boxes):
        yield f"It does not use {counted(unsure, 'marked sound')} whose label is empty or unsure."

    problems = [*dataset.warnings, *_class_problems(dataset, by_label), *_audio_problems(dataset)]
    yield ""
    yield from (f"Problem: {problem.removesuffix('.')}." for problem in problems)
    if not problems and not dataset.unreadable:
        yield "No problems were found."


def _class_problems(dataset: Dataset, by_label: dict[str, list[Example]]) -> Iterator[str]:
    if len(by_label) < 2:
        yield "there is only one label, and a model needs two to tell apart"
    if not any(map(is_background, by_label)):
        remedy = (
            "; if you marked every call, add --unmarked background" if dataset.annotated else ", which a detector needs"
        )
        yield f"there is no background{remedy}"
    for label, own in by_label.items():
        recorders = {example.recording.recorder for example in own}
        others = {e.recording.recorder for other, examples in by_label.items() if other != label for e in examples}
        if len(own) < FEW:
            yield f"{label} has only {counted(len(own), 'example')}"
        if len({example.recording.group for example in own}) == 1:
            yield f"{label} is all in one group, so no other day is left to check a model on"
        if None not in recorders and others and not recorders & others:
            yield f"{label} shares no recorder with another label, so a model may learn the place and not the sound"


def _audio_problems(dataset: Dataset) -> Iterator[str]:
    found, copies = defaultdict[str, list[str]](list), defaultdict[str, set[str]](set)
    for example in progress(dataset.examples, "listening"):
        box = example.box
        try:
            with AudioFile(example.recording.path) as audio:
                samples = audio.read(box.start_s, box.start_s + min(max(example.duration_s, 0.1), LISTENED_S))
        except PanthootError as error:
            dataset.unreadable.append(str(error))
            continue
        copies[marks(example.recording)["content"]].add(str(example.recording.path))
        if not np.ptp(samples, axis=0).any():
            found["are silent"].append(str(example))
        elif (np.abs(samples) > 0.999).mean() > 0.01:
            found["are clipped (too loud for the recorder)"].append(str(example))
    found["have an identical copy"] = [" = ".join(sorted(paths)) for paths in copies.values() if len(paths) > 1]
    yield from (f"{len(names)} examples {fault}, such as {names[0]}" for fault, names in found.items() if names)
