"""Recordings with tables beside them: which table belongs to which file, and where each box lies in it."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import accumulate
from pathlib import Path, PureWindowsPath

from panthoot_edge.audio.file import AudioFile
from panthoot_edge.audio.finding import files_under, is_audio, is_hidden, sound_among
from panthoot_edge.common.errors import PanthootError, listed
from panthoot_edge.tables.boxes import OVERHANG_S, Box, Selection, fitted
from panthoot_edge.tables.formats import (
    SUFFIXES,
    IsManifest,
    NotUsed,
    holds_annotations,
    read_selections,
    refuse_results,
)
from panthoot_edge.tables.table import tidy

_TABLE_WORD = re.compile(r"[_ -](labels?|annotations?|selections?|raven|audacity)$")


@dataclass
class Annotations:
    boxes: dict[Path, list[Box]] = field(default_factory=dict)
    """Every recording that has a table, even an empty one, with its boxes in order of time."""
    partly_heard: set[Path] = field(default_factory=set)
    """Those of them with nothing but verdicts, which say nothing about the rest of a recording."""
    without_table: list[Path] = field(default_factory=list)
    without_audio: list[str] = field(default_factory=list)
    """A line for each table, or part of one, whose recording is not there."""
    unused: list[str] = field(default_factory=list)
    """A line for each other file that looks like annotations and was not used."""
    manifests: list[Path] = field(default_factory=list)
    wrong_boxes: list[str] = field(default_factory=list)


def find_annotations(
    data: Path, label_column: str | None = None, *, need_labels: bool = True, as_truth: bool = False
) -> Annotations:
    """The annotations of a folder, of one table, or of one recording. `as_truth` leaves out what `scan` found."""
    files = files_under(data) if data.is_dir() else _around(data)
    recordings = _Recordings(sound_among(files) if data.is_dir() else filter(is_audio, files))
    tables = [file for file in files if file.suffix.lower() in SUFFIXES]
    if not data.is_dir():
        tables = [t for t in tables if recordings.beside(t) == data] if is_audio(data) else [data]

    found, read = Annotations(), dict[Path, dict[Path, list[Selection]]]()
    for table in tables:
        own = recordings.beside(table)
        try:
            if own or table == data or holds_annotations(table, label_column):
                if as_truth:
                    refuse_results(table, label_column)
                selections = read_selections(table, label_column, need_labels=need_labels)
                read[table] = _by_recording(table, own, selections, recordings, found)
        except IsManifest:
            found.manifests.append(table)
        except NotUsed as error:
            found.unused.append(str(error))

    boxes = defaultdict[Path, dict[Box, None]](dict)
    for by_file in _without_overruled_guesses(read, found).values():
        for path, placed in _place(by_file, recordings, found.wrong_boxes).items():
            boxes[path] |= dict.fromkeys(placed)
    found.boxes = {path: sorted(boxes[path], key=lambda box: (box.start_s, box.end_s)) for path in sorted(boxes)}
    gone_through = {
        path for by_file in read.values() for path, own in by_file.items() if not any(s.is_verdict for s in own)
    }
    found.partly_heard = found.boxes.keys() - gone_through
    found.without_table = [path for path in recordings.paths if path not in boxes] if data.is_dir() else []
    return found


def _around(file: Path) -> list[Path]:
    """The files beside a table or a recording, or if no recording is among them, those below as well."""
    beside = sorted(path for path in file.parent.iterdir() if path.is_file() and not is_hidden(path.name))
    return beside if any(map(is_audio, beside)) else files_under(file.parent)


def _by_recording(
    table: Path, own: Path | None, selections: list[Selection] | None, recordings: "_Recordings", found: Annotations
) -> dict[Path, list[Selection]]:
    """`own` is the recording that the table is named after."""
    if selections is None:
        message = f"{table} is no table of a known kind; give it a header, such as start_s,end_s,label"
        raise (PanthootError if own and table.suffix.lower() == ".txt" else NotUsed)(message)
    by_file = defaultdict[Path, list[Selection]](list, {own: []} if own and not selections else {})
    paths = {name: name and recordings.named(name, table) for name in dict.fromkeys(s.file for s in selections)}
    for selection in selections:
        if path := paths[selection.file] or (own if len(paths) == 1 else None):
            by_file[path].append(selection)
    missing = [PureWindowsPath(name).name if name else "of that name" for name, path in paths.items() if not path]
    if missing and not (own and len(paths) == 1):
        found.without_audio.append(f"{table}: there is no recording {listed(missing, 3)}")
    return by_file


def _without_overruled_guesses(
    read: dict[Path, dict[Path, list[Selection]]], found: Annotations
) -> dict[Path, dict[Path, list[Selection]]]:
    """BirdNET's results count only for recordings that no person has gone through."""
    guessed = {table for table, by_file in read.items() if any(s.by_model for own in by_file.values() for s in own)}
    by_people = {
        path
        for table, by_file in read.items()
        for path, own in by_file.items()
        if table not in guessed and (own or ".birdnet." not in table.name.casefold())
    }
    for table in sorted(guessed):
        if overruled := [path for path in read[table] if path in by_people]:
            found.unused.append(f"{table} holds BirdNET's guesses, and a person's table has {listed(overruled, 3)}")
            read[table] = {path: own for path, own in read[table].items() if path not in by_people}
    return read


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


def _place(by_file: dict[Path, list[Selection]], recordings: _Recordings, wrong: list[str]) -> dict[Path, list[Box]]:
    """Boxes in their own files."""
    extents = {path: _extent(path) for path in by_file}
    boxed = {path: [(s, s.box) for s in own if s.box] for path, own in by_file.items() if any(s.box for s in own)}
    shifts_s = _shifts_s(boxed, {path: extents[path][1] for path in boxed}, recordings) if boxed else {}
    placed: dict[Path, list[Box]] = {path: [] for path in by_file}
    for path, shift_s in shifts_s.items():
        for selection, box in boxed[path]:
            kept, fault = fitted(replace(box, start_s=box.start_s - shift_s, end_s=box.end_s - shift_s), *extents[path])
            placed[path] += [kept] if kept else []
            wrong += [f"{selection.where}: {fault}"] if fault else []
    return placed


def _shifts_s(
    boxed: dict[Path, list[tuple[Selection, Box]]], lengths: dict[Path, float], recordings: _Recordings
) -> dict[Path, float]:
    """Where each file starts in the table's time. If times may run on across files, one reading must fit them all."""
    readings = [dict.fromkeys(boxed, 0.0)]
    if len(boxed) > 1 and any(selection.runs_on for own in boxed.values() for selection, _ in own):
        named = sorted(boxed, key=lambda path: boxed[path][0][1].start_s)
        folder = [path for path in recordings.paths if path.parent == named[0].parent]
        series = [named]
        if set(named) <= set(folder):  # files without selections are not named in the table
            series.append(folder[folder.index(named[0]) : max(map(folder.index, named)) + 1])
        for files in series:
            starts = dict(zip(files, accumulate((_extent(path)[1] for path in files), initial=0.0), strict=False))
            if set(named) <= set(starts):
                readings.append({path: starts[path] for path in boxed})

    every = [(path, selection, box) for path, own in boxed.items() for selection, box in own]

    def misfits(reading: dict[Path, float]) -> list[tuple[Path, Selection, Box]]:
        return [one for one in every if not -OVERHANG_S <= one[2].start_s - reading[one[0]] < lengths[one[0]]]

    # A few boxes past the end are slips. Where most are, the table has another clock or another recording.
    allowed = len(every) / 2 if len(readings) == 1 else 0
    fitting = [reading for reading in readings if len(misfits(reading)) <= allowed]
    if not fitting or any(reading != fitting[0] for reading in fitting):
        path, selection, box = (misfits(readings[0]) or every)[0]
        raise PanthootError(
            f"{selection.where}: cannot tell where {box.start_s:g} s lies in {path.name}, whose end is at "
            f"{lengths[path]:g} s; give times in seconds, and save a Raven table of several files with the "
            "'Begin File' and 'File Offset (s)' measurements"
        )
    return fitting[0]


def _extent(path: Path) -> tuple[float, float]:
    """Its rate and length."""
    try:
        with AudioFile(path) as audio:
            return audio.rate, audio.duration_s or math.inf
    except PanthootError:  # whoever reads the audio reports this, and goes on with the other files
        return math.inf, math.inf
