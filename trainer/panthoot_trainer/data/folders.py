"""Folders as classes, also as BirdNET-Analyzer lays them out. A place or a recorder is never taken for one unasked."""

import logging
import re
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from panthoot_edge.audio.file import AudioFile
from panthoot_edge.audio.names import date_in_name
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.common.labels import BACKGROUND, is_background
from panthoot_edge.tables.table import column_key, tidy
from panthoot_trainer.data.manifest import Entry

log = logging.getLogger(__name__)
NO_CALLS = ("noise", "other", "silence")
_PLACE = re.compile(
    r"(audiomoth|moth|am|aru|s[m24]\w?\w?|songmeter|swift|rec|recorder|unit|card|sd|site|station|plot)\d+|[0-9a-f]{16}"
)
_LOOKED_AT = 12

Folders = Mapping[str, list[Path]]


def entries_in(folders: Folders, renamed: Collection[str]) -> list[Entry]:
    """`-saw` is not saw, and `saw,dog` is both. A name that the user has `renamed` is taken as it stands."""
    entries, read = [], []
    for folder, paths in folders.items():
        if folder.casefold() in renamed:
            present, absent = [folder], []
        else:
            parts = _parts(folder, folders)
            absent = [part[1:].strip() for part in parts if part.startswith("-") and part[1:]]
            present = [part for part in parts if not part.startswith("-") and not _is_quiet(part)]
        labels = present or [folder if is_background(folder) else BACKGROUND]
        only = frozenset(() if present else absent)
        entries += [Entry(path, label, absent=only) for path in paths for label in labels]
        if labels != [folder]:
            read.append(f"{folder!r} is {'not ' + ' or '.join(sorted(only)) if only else ' and '.join(labels)}")
    if read:
        log.info("The folders are read as in BirdNET-Analyzer: %s.", ", ".join(read))
    return entries


def doubt_about(folders: Folders, unused: list[str]) -> str | None:
    """Why these folders may be places or recorders, and not classes."""
    quiet = [folder for folder in folders if _is_quiet(folder)]
    if unused and not quiet:
        return f"beside the recordings, {unused[0]}"
    recorders = {folder: _recorders(paths) for folder, paths in folders.items()}
    named_alike = [folder for folder, own in recorders.items() if own and all(_alike(folder, name) for name in own)]
    # No recorder is called background, so there the files are named after their class.
    if named_alike and not set(named_alike) & set(quiet):
        return f"{named_alike[0]!r} is named like the recorder inside it"
    if places := [folder for folder in folders if _PLACE.fullmatch(column_key(folder)) or date_in_name(folder)]:
        return f"{places[0]!r} is named like a recorder, a site or a date"
    apart = {name for own in recorders.values() if len(own) == 1 for name in own if name}
    return "each holds one recorder of its own" if len(apart) == len(folders) > 1 and not quiet else None


def _is_quiet(name: str) -> bool:
    return is_background(name) or name.casefold() in NO_CALLS


def _parts(folder: str, folders: Iterable[str]) -> list[str]:
    """`Gibbon, female` is one name, unless each half has a folder."""
    parts = [tidy(part) for part in folder.split(",") if part.strip()]
    return parts if ", " not in folder or {part.lstrip("-") for part in parts} <= set(folders) else [folder]


def _recorders(paths: list[Path]) -> set[str | None]:
    found = set()
    for path in paths[:: -(-len(paths) // _LOOKED_AT)]:
        with suppress(PanthootError), AudioFile(path) as audio:
            found.add(audio.origin().recorder)
    return found


def _alike(folder: str, recorder: str | None) -> bool:
    words = {column_key(word) for word in (folder, *re.split(r"[\W_]+", folder))}
    return recorder is not None and column_key(recorder) in words
