"""What one DATA argument holds: a manifest, recordings with tables, or folders of classes."""

import logging
from collections import defaultdict
from pathlib import Path

from panthoot_edge.archive.search_loop import is_project
from panthoot_edge.audio.finding import files_under, is_audio
from panthoot_edge.common.errors import PanthootError, listed
from panthoot_edge.common.labels import is_background
from panthoot_edge.tables.annotations import Annotations, find_annotations
from panthoot_edge.tables.boxes import Box
from panthoot_edge.tables.table import Table, tidy
from panthoot_edge.tables.times import has_times
from panthoot_trainer.data import folders
from panthoot_trainer.data.examples import Dataset
from panthoot_trainer.data.manifest import Entry, entries_of, files_of, find_manifest, tell_of_unknown, with_iso_groups
from panthoot_trainer.data.packed import is_packed, unpacked_manifest
from panthoot_trainer.data.split import is_of_dates
from panthoot_trainer.settings import DataSettings

log = logging.getLogger(__name__)


def read_source(source: Path, settings: DataSettings, dataset: Dataset) -> tuple[list[Entry], dict[Path, list[Box]]]:
    """Labelled files, and the boxes of those with tables. What is not used is noted in `dataset`."""
    if not source.exists():
        raise PanthootError(f"{source}: no such file or folder")
    if is_project(source):
        raise PanthootError(f"{source} is a search project; only `panthoot train` takes one, and by itself")
    source = unpacked_manifest(source) if is_packed(source) else source
    if source.is_file() and not is_audio(source) and (manifest := find_manifest(source)):
        return _listed_in(manifest, settings, dataset), {}

    found = find_annotations(source, settings.label_column, as_truth=True)
    if source.is_file() and not found.boxes and not found.without_audio:
        raise PanthootError((found.unused or [f"{source} has no table beside it, so nothing says what it holds"])[0])
    dataset.unreadable += found.without_audio
    dataset.warnings += [*(f"not used: {line}" for line in found.unused), *found.wrong_boxes]
    packed = filter(is_packed, files_under(source)) if source.is_dir() else ()
    dataset.warnings += [f"not used: {path} is a zip; give it by name to use it" for path in packed]
    entries = _of_files_without_tables(source, found, settings, dataset)
    labelled = {entry.path for entry in entries}
    if unlabelled := [path for path in found.without_table if path not in labelled]:
        reason = "no table" if found.boxes else "no table, class folder or row in a manifest"
        dataset.warnings.append(f"recordings with {reason} are left out: {listed(unlabelled, 3)}")
    judged = [Entry(path, box.label, box) for path in sorted(found.partly_heard) for box in found.boxes.pop(path)]
    tell_of_unknown(source, [entry.label for entry in judged])
    return entries + judged, found.boxes


def _of_files_without_tables(source: Path, found: Annotations, settings: DataSettings, dataset: Dataset) -> list[Entry]:
    """Beside tables, a folder's name is more likely a site than a class. Only `background` is taken at its word."""
    annotated = bool(found.boxes or found.without_audio)
    classes = defaultdict[str, list[Path]](list)
    for path in found.without_table:
        folder, *below = path.relative_to(source).parts
        if below and (not annotated or is_background(folder) or settings.folders_are_classes):
            classes[tidy(folder)].append(path)

    manifests = [table for path in found.manifests if (table := find_manifest(path))]
    is_open = not (annotated or settings.folders_are_classes)
    names = {name.casefold() for name in classes}
    if is_open and manifests and not any(names & _cells_of(table) for table in manifests):
        entries = [entry for manifest in manifests for entry in _listed_in(manifest, settings, dataset)]
        log.info("The labels are those in %s.", listed(found.manifests))
        return entries
    entries = []
    for table in manifests:
        if own := _folders_of(table, source, found.without_table):
            entries += _listed_in(table, settings, dataset)
            classes = defaultdict(list, {name: paths for name, paths in classes.items() if name not in own})
            log.info("The labels of %s are those in %s.", listed(own), table.path)
        else:
            dataset.warnings.append(f"not used: {table.path} is a manifest; give it by name to use it")
    if is_open and classes and (doubt := folders.doubt_about(classes, found.unused)):
        raise PanthootError(
            f"are the folders {listed(classes, 4)} in {source} kinds of sound? They may not be: {doubt}. If they "
            "are, add --folders-are-classes; otherwise give a manifest, or put a table beside each recording"
        )
    return entries + folders.entries_in(classes, {tidy(old).casefold() for old in settings.label_map})


def _folders_of(table: Table, source: Path, recordings: list[Path]) -> set[str]:
    """Where a manifest of stretches keeps its audio, as in a download that was unpacked among other data."""
    if not has_times(set(table.columns)):
        return set()
    named, cells = {path.resolve() for path in files_of(table).values() if path}, _cells_of(table)
    listed_in, others = set[str](), set[str]()
    for path in recordings:
        folder, *below = path.relative_to(source).parts
        (listed_in if below and path.resolve() in named else others).add(tidy(folder))
    return {folder for folder in listed_in - others if folder.casefold() not in cells}


def _cells_of(table: Table) -> set[str]:
    """All that could be a label. A manifest that has a folder's name among them only repeats the folders."""
    columns = [key for key in table.columns if key not in ("site", "recorder", "group", "folder")]
    return {tidy(row[key]).casefold() for row in table.rows for key in columns}


def _listed_in(manifest: Table, settings: DataSettings, dataset: Dataset) -> list[Entry]:
    """Groups whose dates are open still keep their rows together. They only cannot be held out by date."""
    entries = entries_of(manifest, settings.label_column, dataset.warnings)
    try:
        return with_iso_groups(entries, settings.date_order)
    except PanthootError as error:
        if any(map(is_of_dates, settings.hold_out)):
            raise
        dataset.warnings.append(str(error))
        return entries
