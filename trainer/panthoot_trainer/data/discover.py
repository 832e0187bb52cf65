"""From what the user gives as DATA to labelled examples."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import date
from itertools import pairwise
from pathlib import Path

import numpy as np

from panthoot_edge.audio.file import AudioFile
from panthoot_edge.audio.finding import is_audio
from panthoot_edge.audio.metadata import date_in_name
from panthoot_edge.errors import PanthootError, nearest
from panthoot_edge.features.frontend import STEP_S, WINDOW_S
from panthoot_edge.labels import BACKGROUND, UNSURE, is_background, is_unsure
from panthoot_edge.tables.annotations import find_annotations
from panthoot_edge.tables.boxes import Box
from panthoot_edge.tables.raven import find_raven
from panthoot_edge.tables.table import table_text, tidy
from panthoot_trainer.data.examples import Dataset, Example, Recording
from panthoot_trainer.data.manifest import Entry, entries_of, find_manifest
from panthoot_trainer.settings import DataSettings

PIECE_S = 10
"""Unmarked audio is cut into examples of at most this length."""


def load_dataset(sources: Sequence[Path], settings: DataSettings) -> Dataset:
    dataset = Dataset()
    entries: list[Entry] = []
    tabled: dict[Path, list[Box]] = {}
    for source in sources:
        found, boxes = _read(source, settings, dataset)
        entries += found
        tabled |= boxes

    written = [entry.label for entry in entries] + [box.label for boxes in tabled.values() for box in boxes]
    rename = _naming(written, settings.label_map, dataset.warnings)
    listed = defaultdict[Path, list[Entry]](list)
    for entry in entries:
        listed[entry.path].append(entry)

    for path in dict.fromkeys([*listed, *tabled]):
        try:
            recording = describe(path, listed[path][0] if listed[path] else None)
        except PanthootError as error:
            dataset.unreadable.append(str(error))
            continue
        boxes_here = [_box_of(entry, recording) for entry in listed[path]] + tabled.get(path, [])
        boxes_here = list(dict.fromkeys(replace(box, label=rename(box.label)) for box in boxes_here))
        if path in tabled:
            dataset.annotated[recording] = boxes_here
        dataset.examples += _examples(recording, boxes_here)
        if path in tabled and settings.unmarked == "background":
            gaps = _unmarked(boxes_here, 0, recording.duration_s, rename(BACKGROUND))
            dataset.examples += [Example(recording, gap) for gap in gaps]

    if not dataset.examples:
        cause = (dataset.unreadable or dataset.warnings or ["no row, box or class folder holds any"])[0]
        raise PanthootError(f"found no labelled audio in {', '.join(map(str, sources))}: {cause}")
    return dataset


def describe(path: Path, entry: Entry | None = None) -> Recording:
    """Neighbouring recorders hear the same call, so without a given group, a day's recordings are one."""
    entry = entry or Entry(path, "")
    with AudioFile(path) as audio:
        if not audio.duration_s:
            raise PanthootError(f"{path}: holds no audio")
        started = audio.start_time()
        day: date | None = date_in_name(path.stem) or (started and started.date()) or date_in_name(entry.group)
        group = entry.group or (day.isoformat() if day else str(path))
        recorder = entry.recorder or audio.recorder
        return Recording(path, audio.rate, audio.duration_s, group, recorder, day, entry.site or None)


def _read(source: Path, settings: DataSettings, dataset: Dataset) -> tuple[list[Entry], dict[Path, list[Box]]]:
    if not source.exists():
        raise PanthootError(f"{source}: no such file or folder")
    if source.is_file() and not is_audio(source) and not find_raven(source, table_text(source)):
        if manifest := find_manifest(source):
            return entries_of(manifest, settings.label_column), {}
        if source.suffix.lower() != ".txt":
            raise PanthootError(f"{source} needs a header row with the columns 'file' and 'label'")

    found = find_annotations(source, settings.label_column)
    dataset.unreadable += found.without_audio
    if source.is_file() and not found.boxes and not found.without_audio:
        raise PanthootError(f"{source} is not a manifest, a table, or a recording with a table beside it")
    # Beside tables, a folder's name is more likely a site than a class. Only `background` is taken at its word.
    annotated = bool(found.boxes or found.without_audio)
    entries, unlabelled = [], []
    for path in found.without_table:
        folder, *below = path.relative_to(source).parts
        if below and (not annotated or is_background(folder)):
            entries.append(Entry(path, tidy(folder)))
        else:
            unlabelled.append(path)
    if unlabelled:
        reason = "no table" if annotated else "neither a table nor a class folder"
        dataset.warnings.append(f"{len(unlabelled)} recordings with {reason} are left out, such as {unlabelled[0]}")
    return entries, found.boxes


def _naming(written: list[str], label_map: dict[str, str], warnings: list[str]) -> Callable[[str], str]:
    """Applies the label map, then spells labels that differ only in letter case in their commonest way."""
    folded = {tidy(source).casefold(): tidy(target) for source, target in label_map.items()}
    known = {label.casefold(): label for label in written}
    warnings += [
        f"the label map names {source!r}, but the data has only {nearest(source, written)!r} like it"
        for source in label_map
        if known and source != "*" and tidy(source).casefold() not in known
    ]

    def mapped(label: str) -> str:
        if (target := label_map.get(label, folded.get(label.casefold()))) is not None:
            return UNSURE if is_unsure(target) else tidy(target)
        if is_unsure(label):
            return UNSURE
        picked = is_background(label) or label.casefold() in {target.casefold() for target in folded.values()}
        return label if picked else folded.get("*", label)

    names = {label: mapped(label) for label in {*written, BACKGROUND}}
    spelling: dict[str, str] = {}
    for label, _ in Counter(names[label] for label in written).most_common():
        if (usual := spelling.setdefault(label.casefold(), label)) != label:
            warnings.append(f"{label!r} is taken for {usual!r}; if they differ, rename one with --label-map")
    return lambda label: spelling.get(names[label].casefold(), names[label])


def _box_of(entry: Entry, recording: Recording) -> Box:
    if entry.box is None:
        return Box(0, recording.duration_s, entry.label, taxon=entry.taxon)
    if entry.box.start_s >= recording.duration_s:
        raise PanthootError(
            f"{entry.path} lasts {recording.duration_s:g} s, so nothing starts at {entry.box.start_s:g} s"
        )
    return replace(entry.box, end_s=min(entry.box.end_s, recording.duration_s))


def _examples(recording: Recording, boxes: list[Box]) -> Iterator[Example]:
    calls = [box for box in boxes if not is_background(box.label)]
    starts, ends = np.array([[box.start_s, box.end_s] for box in calls]).reshape(-1, 2).T
    for box in boxes:
        overlapping = [calls[index] for index in np.flatnonzero((starts < box.end_s) & (ends > box.start_s))]
        if is_background(box.label) and overlapping:
            yield from (Example(recording, gap) for gap in _unmarked(overlapping, box.start_s, box.end_s, box.label))
        elif box.label != UNSURE:
            yield Example(recording, box, frozenset(other.label for other in overlapping) - {box.label})


def _unmarked(boxes: Iterable[Box], start_s: float, end_s: float, label: str) -> Iterator[Box]:
    """The stretches that no box comes near: people draw boxes tightly, and calls echo past them."""
    spans = [*sorted((box.start_s - STEP_S, box.end_s + STEP_S) for box in boxes), (end_s, end_s)]
    for marked_from_s, marked_to_s in spans:
        if (length_s := min(marked_from_s, end_s) - start_s) >= WINDOW_S + STEP_S:
            cuts = np.linspace(start_s, start_s + length_s, math.ceil(length_s / PIECE_S) + 1).tolist()
            yield from (Box(first_s, last_s, label) for first_s, last_s in pairwise(cuts))
        start_s = max(start_s, marked_to_s)
