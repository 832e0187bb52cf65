"""From what the user gives as DATA to labelled examples."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import tzinfo
from itertools import pairwise
from pathlib import Path

import numpy as np

from panthoot_edge.archive.deployments import Deployments
from panthoot_edge.archive.placing import local_start, site_and_zone
from panthoot_edge.audio.file import AudioFile
from panthoot_edge.audio.metadata import Origin
from panthoot_edge.audio.names import date_in_name
from panthoot_edge.common.dates import DateOrder
from panthoot_edge.common.errors import PanthootError, nearest
from panthoot_edge.common.labels import BACKGROUND, UNSURE, is_background, is_unsure
from panthoot_edge.detect.settings import zone_named
from panthoot_edge.features.band import STEP_S, WINDOW_S
from panthoot_edge.tables.boxes import Box, fitted
from panthoot_edge.tables.table import tidy
from panthoot_trainer.data.examples import Dataset, Example, Recording
from panthoot_trainer.data.manifest import Entry
from panthoot_trainer.data.sources import read_source
from panthoot_trainer.settings import DataSettings

PIECE_S = 10
"""Unmarked audio is cut into examples of at most this length."""
MOST_NAMED = 20


class _Placing:
    """Gives recordings their sites and zones, and remembers those that fit no row of the deployments table, or two."""

    def __init__(self, settings: DataSettings) -> None:
        self._deployments = Deployments(settings.deployments, settings.date_order) if settings.deployments else None
        self._zone, self._misfits = zone_named(settings.timezone) if settings.timezone else None, list[str]()

    def of(self, path: Path, origin: Origin) -> tuple[str | None, tzinfo | None]:
        try:
            return site_and_zone(path, origin, self._deployments, self._zone)
        except PanthootError as error:
            self._misfits.append(str(error))
            return None, self._zone

    def warnings(self) -> list[str]:
        more = len(self._misfits) - MOST_NAMED
        return self._misfits[:MOST_NAMED] + [f"{more} more recordings get no site from that table"] * (more > 0)


def load_dataset(sources: Sequence[Path], settings: DataSettings) -> Dataset:
    dataset = Dataset()
    entries: list[Entry] = []
    tabled: dict[Path, list[Box]] = {}
    spellings: dict[Path, Path] = {}

    def spelt(path: Path) -> Path:
        """One source may name a recording by a relative path, and another by an absolute one."""
        return spellings.setdefault(path.parent.resolve() / path.name, path)

    for source in sources:
        found, boxes = read_source(source, settings, dataset)
        entries += [replace(entry, path=spelt(entry.path)) for entry in found]
        tabled |= {spelt(path): own for path, own in boxes.items()}
    groups = {entry.group for entry in entries}
    placing = _Placing(settings)

    written = [entry.label for entry in entries] + [box.label for boxes in tabled.values() for box in boxes]
    rename = _naming(
        [*written, *(label for entry in entries for label in entry.absent)], settings.label_map, dataset.warnings
    )
    listed = defaultdict[Path, list[Entry]](list)
    for entry in entries:
        listed[entry.path].append(entry)

    targets = {rename(label) for label in written if not is_background(rename(label))}
    for path in dict.fromkeys([*listed, *tabled]):
        own = listed[path]
        try:
            recording = describe(path, own[0] if own else None, settings.date_order, dataset.unreadable, placing)
        except PanthootError as error:
            dataset.unreadable.append(str(error))
            continue
        if recording.group == str(path) and str(path.resolve()) in groups:  # clips that were cut from it
            recording = replace(recording, group=str(path.resolve()))
        boxes_here = [box for entry in own if (box := _box_of(entry, recording, dataset))] + tabled.get(path, [])
        boxes_here = list(dict.fromkeys(replace(box, label=rename(box.label)) for box in boxes_here))
        if path in tabled:
            dataset.annotated[recording] = boxes_here
        absent = {rename(label) for entry in own for label in entry.absent}
        dataset.examples += _examples(recording, boxes_here, frozenset(targets - absent if absent else ()))
        if path in tabled and settings.unmarked == "background":
            gaps = _unmarked(boxes_here, 0, recording.duration_s, rename(BACKGROUND))
            dataset.examples += [Example(recording, gap) for gap in gaps]

    dataset.warnings += placing.warnings()
    if not dataset.examples:
        cause = (dataset.unreadable or dataset.warnings or ["no row, box or folder has a label that is sure"])[0]
        raise PanthootError(f"found no labelled audio in {', '.join(map(str, sources))}: {cause}")
    return dataset


def describe(
    path: Path,
    entry: Entry | None = None,
    order: DateOrder | None = None,
    damaged: list[str] | None = None,
    placing: _Placing | None = None,
) -> Recording:
    """Neighbouring recorders hear the same call, so without a given group, a day's recordings are one."""
    entry = entry or Entry(path, "")
    with AudioFile(path) as audio:
        (duration_s, damage), origin = audio.length, audio.origin(order)
    if not duration_s:
        raise PanthootError(damage or f"{path}: holds no audio")
    if damage and damaged is not None:
        damaged.append(damage)
    written = origin.start.written
    day = date_in_name(path.stem, order) or (written and written.date()) or date_in_name(entry.group)
    group = entry.group or (day.isoformat() if day else str(path))
    recorder = entry.recorder or origin.recorder
    site, zone = placing.of(path, replace(origin, recorder=recorder)) if placing else (None, None)
    clock = local_start(origin.start, zone)
    day = clock.date() if clock and zone else day
    return Recording(path, audio.rate, duration_s, group, recorder, day, site or entry.site or None, clock)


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

    names = {label: mapped(label) for label in {*written, BACKGROUND, UNSURE}}
    spelling: dict[str, str] = {}
    for label, _ in Counter(names[label] for label in written).most_common():
        if (usual := spelling.setdefault(label.casefold(), label)) != label:
            warnings.append(f"{label!r} is taken for {usual!r}; if they differ, rename one with --label-map")
    return lambda label: spelling.get(names[label].casefold(), names[label])


def _box_of(entry: Entry, recording: Recording, dataset: Dataset) -> Box | None:
    if entry.box is None:
        return Box(0, recording.duration_s, entry.label, taxon=entry.taxon)
    box, fault = fitted(entry.box, recording.rate, recording.duration_s)
    dataset.warnings += [f"{entry.where}: {fault}"] if fault else []
    return box


def _examples(recording: Recording, boxes: list[Box], unknown: frozenset[str]) -> Iterator[Example]:
    """Labels that are `unknown` may be anywhere in it."""
    calls = [box for box in boxes if not is_background(box.label)]
    starts, ends = np.array([[box.start_s, box.end_s] for box in calls]).reshape(-1, 2).T
    for box in boxes:
        overlapping = [calls[index] for index in np.flatnonzero((starts < box.end_s) & (ends > box.start_s))]
        if is_background(box.label) and overlapping:
            yield from (Example(recording, gap) for gap in _unmarked(overlapping, box.start_s, box.end_s, box.label))
        elif box.label != UNSURE:
            yield Example(recording, box, unknown.union(other.label for other in overlapping) - {box.label})


def _unmarked(boxes: Iterable[Box], start_s: float, end_s: float, label: str) -> Iterator[Box]:
    """The stretches that no box comes near: people draw boxes tightly, and calls echo past them."""
    spans = [*sorted((box.start_s - STEP_S, box.end_s + STEP_S) for box in boxes), (end_s, end_s)]
    for marked_from_s, marked_to_s in spans:
        if (length_s := min(marked_from_s, end_s) - start_s) >= WINDOW_S + STEP_S:
            cuts = np.linspace(start_s, start_s + length_s, math.ceil(length_s / PIECE_S) + 1).tolist()
            yield from (Box(first_s, last_s, label) for first_s, last_s in pairwise(cuts))
        start_s = max(start_s, marked_to_s)
