"""Filling the store."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np

from panthoot_edge.archive.executors import cores
from panthoot_edge.audio.file import AudioFile
from panthoot_edge.audio.finding import find_audio
from panthoot_edge.common.arrays import Floats
from panthoot_edge.common.errors import PanthootError, listed
from panthoot_edge.common.labels import BACKGROUND, is_background
from panthoot_edge.common.progress import progress
from panthoot_edge.detect.model import Model
from panthoot_edge.features.band import STEP_S, WINDOW_S
from panthoot_edge.tables.boxes import Box
from panthoot_trainer.data.discover import describe
from panthoot_trainer.data.examples import Example
from panthoot_trainer.data.split import held_out
from panthoot_trainer.data.store import Store, Stored

UNLABELLED = "(unlabelled)"


class Parts(NamedTuple):
    """What a model is fitted to."""

    store: Store
    training: Sequence[Stored]
    validation: Sequence[Stored]
    unreadable: list[str]


def store_all(store: Store, examples: Sequence[Example], unreadable: list[str]) -> list[Stored]:
    """Decoding leaves Python's lock free, so threads use every core."""

    def get(example: Example) -> Stored | str:
        try:
            return store.get(example)
        except PanthootError as error:
            return str(error)

    with ThreadPoolExecutor(min(8, cores())) as pool:
        results = list(progress(pool.map(get, examples), "reading audio", len(examples)))
    unreadable += dict.fromkeys(result for result in results if isinstance(result, str))
    return [result for result in results if isinstance(result, Stored)]


def require_every_label(labels: Sequence[str], read: Iterable[Example], unreadable: list[str]) -> None:
    if lost := set(labels) - {example.label for example in read}:
        raise PanthootError(f"no example of {min(lost)!r} can be read: {unreadable[-1]}")


def whole_files(folder: Path, label: str, unreadable: list[str], hold_out: Sequence[str] = ()) -> list[Example]:
    """Every recording below a folder that is not held out, as one example each."""
    if not folder.exists():
        raise PanthootError(f"{folder}: no such file or folder")
    examples = []
    for path in find_audio([folder]):
        try:
            recording = describe(path, damaged=unreadable)
            examples.append(Example(recording, Box(0, recording.duration_s, label)))
        except PanthootError as error:
            unreadable.append(str(error))
    if not examples:
        raise PanthootError(f"no recording in {folder} can be read: {unreadable[-1]}")
    held = held_out([example.recording for example in examples], hold_out, must_match=False)
    if len(held) == len(examples):
        raise PanthootError(f"--hold-out leaves nothing of {folder}")
    return [example for example in examples if example.recording not in held]


def teacher_columns(teacher: Model, labels: Sequence[str]) -> dict[int, int]:
    """For each of the student's labels that the teacher knows, the teacher's column."""
    if teacher.card.sonotypes:
        raise PanthootError(f"{teacher.name} names boxes and scores no windows, so it cannot be a teacher")
    known = {label.casefold(): index for index, label in enumerate(teacher.labels)}
    columns = {index: known[label.casefold()] for index, label in enumerate(labels) if label.casefold() in known}
    if all(is_background(labels[index]) for index in columns):
        raise PanthootError(
            f"the teacher knows {listed(teacher.labels) or 'no label'}, but the data has {', '.join(labels)}; "
            "make their names agree with --label-map"
        )
    return columns


def taught_scores(teacher: Model, item: Stored, labels: Sequence[str]) -> Floats:
    """What the teacher makes of a recording every 0.25 s, under the student's labels. NaN where it cannot say."""
    with AudioFile(item.example.recording.path) as audio:
        scores = teacher.score_file(audio)
    window_s, step_s, _ = teacher.card.front_end.timing
    middles_s = np.arange(0, (len(scores) - 1) * step_s + window_s - STEP_S, STEP_S) + WINDOW_S / 2
    scores = scores[np.rint((middles_s - window_s / 2) / step_s).astype(int).clip(0, len(scores) - 1)]
    taught, columns = np.full((len(scores), len(labels)), np.nan, np.float32), teacher_columns(teacher, labels)
    targets = [index for index in columns if not is_background(labels[index])]
    taught[:, targets] = scores[:, [columns[index] for index in targets]]
    if labels[0].casefold() == BACKGROUND:  # what only the teacher has a name for is background to the student
        heard = taught[:, targets]
        taught[:, 0] = 1 - (heard.sum(axis=1) if teacher.card.activation == "softmax" else heard.max(axis=1))
    return taught.clip(0, 1)
