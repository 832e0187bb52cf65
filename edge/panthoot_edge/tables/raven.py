"""Raven selection tables."""

import re
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from typing import TextIO

from panthoot_edge.audio.metadata import time_in_name
from panthoot_edge.errors import PanthootError, nearest
from panthoot_edge.report.text import cell, printable
from panthoot_edge.tables.boxes import Box, Selection, band_of
from panthoot_edge.tables.table import Row, Table, column_key, find_table, tidy

LABEL_COLUMNS = ("annotation", "species", "class", "calltype", "soundtype", "sonotype", "label", "commonname")
_BEGIN, _END = ("begintimes", "begintime"), ("endtimes", "endtime")
_DAY_S = 86400


def find_raven(path: Path, text: str) -> Table | None:
    return find_table(path, text, lambda keys: not keys.isdisjoint(_BEGIN))


def selections(table: Table, label_column: str | None = None, *, need_labels: bool = True) -> list[Selection]:
    """Each selection once, although Raven writes a row for each of its views."""
    begin, end, length = table.first_of(*_BEGIN), table.first_of(*_END), table.first_of("deltatimes", "deltatime")
    if begin is None or not (end or length):
        raise PanthootError(f"{table.path} needs the columns 'Begin Time (s)' and 'End Time (s)'")
    low, high = table.first_of("lowfreqhz", "lowfreq"), table.first_of("highfreqhz", "highfreq")
    offset = table.first_of("fileoffsets", "fileoffset")
    label = _label_column(table, label_column, need_labels)
    numbers = table.numbers(begin, end or length, low, high, offset)

    found: dict[tuple[object, ...], Selection] = {}
    for row in table.rows:
        begin_s = numbers.read(row, begin)
        length_s = numbers.read(row, end) - begin_s if end else numbers.read(row, str(length))
        file = row["beginpath"] or row["beginfile"] or None
        own_s = numbers.read(row, offset) if offset and row[offset] else _offset_by_clock(row, file)
        start_s = begin_s if own_s is None else own_s
        band = band_of(numbers.read(row, low), numbers.read(row, high)) if low and high and row[low] else (None, None)
        box = Box(start_s, round(start_s + length_s, 9), tidy(row[label]) if label else "", *band, tidy(row["group"]))
        key = (row["selection"] or band, file, begin_s, length_s, box.label)
        if key not in found or row["view"].casefold().startswith("spectrogram"):
            found[key] = Selection(box, row, file, runs_on=bool(file) and own_s is None)
    return list(found.values())


def _label_column(table: Table, chosen: str | None, needed: bool) -> str | None:
    names = ", ".join(repr(name) for name in table.columns.values())
    if chosen:
        if column_key(chosen) not in table.columns:
            guess = nearest(chosen, table.columns.values())
            raise PanthootError(f"{table.path} has no column {chosen!r}; did you mean {guess!r}?")
        return column_key(chosen)
    filled = {key: cells for key in LABEL_COLUMNS if any(cells := tuple(row[key] for row in table.rows))}
    if needed and len(set(filled.values())) > 1:
        choices = " and ".join(repr(table.columns[key]) for key in filled)
        raise PanthootError(f"{table.path}: both {choices} could hold the label; pick one with --label-column")
    if needed and table.rows and not table.first_of(*LABEL_COLUMNS):
        raise PanthootError(f"{table.path}: no column looks like the label; pick one of {names} with --label-column")
    return next(iter(filled), None)


def _offset_by_clock(row: Row, file: str | None) -> float | None:
    """A selection's place in its file, from its time of day and the one in the file's name."""
    clock = re.fullmatch(r"(\d\d?):(\d\d):(\d\d(?:[.,]\d+)?)", row["beginclocktime"])
    started = time_in_name(PureWindowsPath(file).stem) if file else None
    if not (clock and started):
        return None
    hours, minutes, seconds = (float(part.replace(",", ".")) for part in clock.groups())
    return round(
        ((hours - started.hour) * 3600 + (minutes - started.minute) * 60 + seconds - started.second) % _DAY_S, 6
    )


class RavenWriter:
    """One table for any number of recordings.

    Raven opens the files that a table names as one series, so `Begin Time` runs on across those files alone.
    """

    HEADER = (
        *("Selection", "View", "Channel", "Begin Time (s)", "End Time (s)", "Low Freq (Hz)", "High Freq (Hz)"),
        *("Begin Path", "Begin File", "File Offset (s)", "Annotation"),
    )

    def __init__(self, out: TextIO, more_columns: Sequence[str] = ()) -> None:
        self._out, self._selections, self._before_s = out, 0, 0.0
        self._write([*self.HEADER, *more_columns])

    def add(self, path: Path, duration_s: float, boxes: Sequence[tuple[Box, Sequence[str]]]) -> None:
        """A recording's boxes, each with its cells for the further columns."""
        for box, more in boxes:
            self._selections += 1
            times = [f"{self._before_s + time_s:.6f}" for time_s in (box.start_s, box.end_s)]
            band = [f"{box.low_hz or 0:.1f}", f"{box.high_hz or 0:.1f}"]
            place = [str(path.absolute()), path.name, f"{box.start_s:.6f}"]
            self._write([str(self._selections), "Spectrogram 1", "1", *times, *band, *place, box.label, *more])
        self._before_s += duration_s if boxes else 0

    def _write(self, cells: Sequence[str]) -> None:
        self._out.write("\t".join(str(cell(printable(text))) for text in cells) + "\n")
