"""Audacity label tracks: start, end and text, each optionally followed by a line with its band."""

import re
from dataclasses import replace
from itertools import dropwhile
from pathlib import Path

from panthoot_edge.tables.boxes import Box, Selection, band_of
from panthoot_edge.tables.table import Numbers, Row, split_lines, tidy

_TIME = r'[ "]*\d[\d.,]*(?:[eE][+-]?\d+)?[ "]*'
_FIRST_ROW = re.compile(rf"^{_TIME}([\t;]){_TIME}(?:\1|\r|$)|^{_TIME},{_TIME},", re.MULTILINE)


def selections(path: Path, text: str) -> list[Selection] | None:
    """The labels in a file's text, or None if it is no label track."""
    first = _FIRST_ROW.search(text[:1000])
    if first is None:
        return None
    lines = split_lines(path, text, first[1] or ",")
    # A title or a header holds no time. A row that holds one and is wrong must not pass for either.
    body = dropwhile(lambda line: not any(re.fullmatch(_TIME, cell) for cell in line[1][:2]), lines)
    rows = [Row(path, line, dict(zip("abc", cells, strict=False))) for line, cells in body]
    numbers = Numbers([row[key] for row in rows for key in ("bc" if row["a"] == "\\" else "ab")])
    found: list[Selection] = []
    for row in rows:
        if row["a"] == "\\" and found:
            low_hz, high_hz = band_of(numbers.read(row, "b"), numbers.read(row, "c"))
            found[-1] = replace(found[-1], box=replace(found[-1].box, low_hz=low_hz, high_hz=high_hz))
        else:
            found.append(Selection(Box(numbers.read(row, "a"), numbers.read(row, "b"), tidy(row["c"])), row))
    return found
