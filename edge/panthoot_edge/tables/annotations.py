"""Recordings with tables beside them: which table belongs to which file, and where each box lies in it."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import accumulate
from pathlib import Path, PureWindowsPath

from panthoot_edge.audio.file import AudioFile
from panthoot_edge.audio.finding import files_under, is_audio, is_hidden
from panthoot_edge.errors import PanthootError
from panthoot_edge.tables import audacity, raven
from panthoot_edge.tables.boxes import Box, Selection
from panthoot_edge.tables.table import table_text, tidy

TABLE_SUFFIXES = (".txt", ".csv", ".tsv")
_TABLE_WORD = re.compile(r"[_ -](labels?|annotations?|selections?|raven|audacity)$")
_RAVEN_WORDS = re.compile(r"begin.?time", re.IGNORECASE)
_OVERHANG_S = 0.1  # rounding, and lossy copies whose length differs a little


@dataclass
class Annotations:
    boxes: dict[Path, list[Box]] = field(default_factory=dict)
    """Every recording that has a table, even an empty one, with its boxes in order of time."""
    without_table: list[Path] = field(default_factory=list)
    without_audio: list[str] = field(default_factory=list)
    """A line for each table, or part of one, whose recording is not there."""


def read_selections(path: Path, label_column: str | None = None, *, need_labels: bool = True) -> list[Selection] | None:
    """A Raven or Audacity table's selections, or None if the file is neither."""
    text = table_text(path)
    if table := raven.find_raven(path, text):
        return raven.selections(table, label_column, need_labels=need_labels)
    return audacity.selections(path, text)


def find_annotations(data: Path, label_column: str | None = None, *, need_labels: bool = True) -> Annotations:
    """The annotations of a folder, of one table, or of one recording."""
    files = files_under(data) if data.is_dir() else _around(data)
    recordings = _Recordings(file for file in files if is_audio(file))
    tables = [file for file in files if file.suffix.lower() in TABLE_SUFFIXES]
    if not data.is_dir():
        tables = [t for t in tables if recordings.beside(t) == data] if is_audio(data) else [data]

    found, boxes = Annotations(), defaultdict[Path, dict[Box, None]](dict)
    for table in tables:
        own = recordings.beside(table)
        if (selections := _selections_of(table, own, label_column, need_labels)) is None:
            continue
        if not selections and own:
            boxes[own] |= {}
        by_file = defaultdict[Path, list[Selection]](list)
        names = dict.fromkeys(selection.file for selection in selections)
        paths = {name: (recordings.named(name, table) if name else None) for name in names}
        for selection in selections:
            if path := paths[selection.file] or (own if len(names) == 1 else None):
                by_file[path].append(selection)
        missing = [PureWindowsPath(name).name if name else "of that name" for name in names if not paths[name]]
        if missing and not (own and len(names) == 1):
            found.without_audio.append(f"{table}: there is no recording {', '.join(missing[:3])}")
        for path, placed in _place(by_file, recordings).items():
            boxes[path] |= dict.fromkeys(placed)

    found.boxes = {path: sorted(boxes[path], key=lambda box: (box.start_s, box.end_s)) for path in sorted(boxes)}
    found.without_table = [path for path in recordings.paths if path not in boxes] if data.is_dir() else []
    return found


def _around(file: Path) -> list[Path]:
    """The files beside a table or a recording, or if no recording is among them, those below as well."""
    beside = sorted(path for path in file.parent.iterdir() if path.is_file() and not is_hidden(path.name))
    return beside if any(map(is_audio, beside)) else files_under(file.parent)


def _selections_of(
    table: Path, own: Path | None, label_column: str | None, need_labels: bool
) -> list[Selection] | None:
    """None for notes, logs and manifests. What is named after a recording must be a table."""
    if own is None:
        try:
            text = table_text(table)
            if not _RAVEN_WORDS.search(text, endpos=10_000):  # any table of numbers looks like a label track
                return audacity.selections(table, text) if table.suffix.lower() == ".txt" else None
        except PanthootError:
            return None
    selections = read_selections(table, label_column, need_labels=need_labels)
    if selections is None and own and table.suffix.lower() == ".txt" and table_text(table).strip():
        raise PanthootError(f"{table} is named after {own.name} but is neither a Raven nor an Audacity table")
    return selections


class _Recordings:
    """Finds recordings by the names that tables know them by, which may have lost their folder or suffix."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self.paths = list(paths)
        self._by_stem = defaultdict[str, list[Path]](list)
        for path in self.paths:
            self._by_stem[tidy(path.stem).casefold()].append(path)

    def beside(self, table: Path) -> Path | None:
        """The recording that a table such as `dawn.Table.1.selections.txt` or `dawn_labels.txt` is named after."""
        parts = tidy(table.stem).casefold().split(".")
        stems = [".".join(parts[:count]) for count in range(len(parts), 0, -1)]
        stem = next((stem for stem in [*stems, _TABLE_WORD.sub("", stems[0])] if stem in self._by_stem), None)
        return self._likeliest(self._by_stem[stem], table, ()) if stem else None

    def named(self, name: str, table: Path) -> Path | None:
        written = PureWindowsPath(tidy(name).casefold())
        if written.stem in self._by_stem:
            return self._likeliest(self._by_stem[written.stem], table, written.parts)
        return Path(name) if Path(name).is_absolute() and Path(name).is_file() else None

    @staticmethod
    def _likeliest(paths: list[Path], table: Path, written: tuple[str, ...]) -> Path:
        """Recorders on one schedule write files of one name: the folders in the table, or its own, tell them apart."""

        def likeness(path: Path) -> tuple[int, bool, bool]:
            folders = zip(reversed(path.parts[:-1]), reversed(written[:-1]), strict=False)
            shared = sum(accumulate((tidy(a).casefold() == b for a, b in folders), min))
            return shared, path.parent == table.parent, path.name.casefold() in written[-1:]

        best, *others = sorted(paths, key=likeness, reverse=True)
        if others and likeness(others[0]) == likeness(best):
            raise PanthootError(f"{table} could belong to {best} or to {others[0]}; keep only one of them beside it")
        return best


def _place(by_file: dict[Path, list[Selection]], recordings: _Recordings) -> dict[Path, list[Box]]:
    """Boxes in their own files. Where times may run on across files, the one reading that fits the files is taken."""
    lengths = {path: _length_s(path) for path in by_file}
    readings = [dict.fromkeys(by_file, 0.0)]
    if any(selection.runs_on for selections in by_file.values() for selection in selections):
        named = sorted(by_file, key=lambda path: by_file[path][0].box.start_s)
        folder = [path for path in recordings.paths if path.parent == named[0].parent]
        series = [named]
        if len(named) > 1 and set(named) <= set(folder):  # files without selections are not named in the table
            series.append(folder[folder.index(named[0]) : max(map(folder.index, named)) + 1])
        for files in series:
            starts = dict(zip(files, accumulate(map(_length_s, files), initial=0.0), strict=False))
            if set(named) <= set(starts):
                readings.append({path: starts[path] for path in by_file})

    def misfit(reading: dict[Path, float]) -> Selection | None:
        outside = (
            selection
            for path, selections in by_file.items()
            for selection in selections
            if not -_OVERHANG_S <= selection.box.start_s - reading[path] < lengths[path]
        )
        return next(outside, None)

    fitting = [reading for reading in readings if misfit(reading) is None]
    if not fitting or any(reading != fitting[0] for reading in fitting):
        selection = misfit(readings[0]) or next(iter(by_file.values()))[0]
        path = next(path for path, selections in by_file.items() if selection in selections)
        raise selection.row.error(
            f"cannot tell where {selection.box.start_s:g} s lies in {path.name}, which lasts {lengths[path]:g} s; "
            "if the table covers several files, save it with the 'Begin File' and 'File Offset (s)' measurements"
        )
    return {
        path: [
            replace(box, start_s=max(0, box.start_s - shift_s), end_s=min(lengths[path], box.end_s - shift_s))
            for box in (selection.box for selection in by_file[path])
        ]
        for path, shift_s in fitting[0].items()
    }


def _length_s(path: Path) -> float:
    try:
        with AudioFile(path) as audio:
            return audio.duration_s
    except PanthootError:  # whoever reads the audio reports this, and goes on with the other files
        return float("inf")
