"""Raven selection tables."""

import re
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from typing import TextIO

from panthoot_edge.audio.names import start_in_name
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.common.text import cell, printable
from panthoot_edge.tables import columns
from panthoot_edge.tables.boxes import Box, Selection, band_of
from panthoot_edge.tables.table import Row, Table, find_table, tidy

_BEGIN, _END = ("begintimes", "begintime"), ("endtimes", "endtime")
_DAY_S = 86400


def find_raven(path: Path, text: str) -> Table | None:
    def is_header(keys: set[str]) -> bool:
        return not keys.isdisjoint(_BEGIN) and ("selection" in keys or keys.isdisjoint(columns.FILE_COLUMNS))

    return find_table(path, text, is_header)


def selections(table: Table, label_column: str | None = None, *, need_labels: bool = True) -> list[Selection]:
    """Each selection once, although Raven writes a row for each of its views."""
    begin, end, length = table.first_of(*_BEGIN), table.first_of(*_END), table.first_of("deltatimes", "deltatime")
    if begin is None or not (end or length):
        raise PanthootError(f"{table.path} needs the columns 'Begin Time (s)' and 'End Time (s)'")
    low, high = table.first_of("lowfreqhz", "lowfreq"), table.first_of("highfreqhz", "highfreq")
    offset = table.first_of("fileoffsets", "fileoffset")
    label = columns.label_column(table, label_column, needed=need_labels)
    numbers, by_model = table.numbers(begin, end or length, low, high, offset), columns.is_birdnets(table)
    label_of, is_verdict = columns.label_reader(table, label), columns.has_verdicts(table)

    found: dict[tuple[object, ...], Selection] = {}
    for row in table.rows:
        begin_s = numbers.read(row, begin)
        length_s = numbers.read(row, end) - begin_s if end else numbers.read(row, str(length))
        file = row["beginpath"] or row["beginfile"] or None
        own_s = numbers.read(row, offset) if offset and row[offset] else _offset_by_clock(row, file)
        start_s = begin_s if own_s is None else own_s
        has_band = low and high and row[low] and not by_model  # BirdNET gives all that it listens to
        band = band_of(numbers.read(row, str(low)), numbers.read(row, str(high))) if has_band else (None, None)
        box = Box(start_s, round(start_s + length_s, 9), label_of(row), *band, tidy(row["group"]))
        key = (row["selection"] or band, file, begin_s, length_s, box.label)
        if key not in found or row["view"].casefold().startswith("spectrogram"):
            is_empty, runs_on = by_model and row["commonname"] == "nocall", bool(file) and own_s is None
            found[key] = Selection(
                None if is_empty else box, row.where, file, runs_on, by_model and not is_verdict, is_verdict
            )
    return list(found.values())


def _offset_by_clock(row: Row, file: str | None) -> float | None:
    """A selection's place in its file, from its time of day and the one in the file's name."""
    clock = re.fullmatch(r"(\d\d?):(\d\d):(\d\d(?:[.,]\d+)?)", row["beginclocktime"])
    started = start_in_name(PureWindowsPath(file).stem).written if file else None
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
