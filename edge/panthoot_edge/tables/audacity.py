"""Audacity label tracks: start, end and text, each optionally followed by a line with its band."""

import re
from dataclasses import replace
from pathlib import Path

from panthoot_edge.tables.boxes import Box, Selection, band_of
from panthoot_edge.tables.table import Numbers, Row, split_lines, tidy

_FIRST_ROW = re.compile(
    r'^[ "]*\d[\d.,]*[ "]*([\t;])[ "]*\d[\d.,]*[ "]*(\1|\r|$)|^[ "]*\d[\d.]*[ "]*,[ "]*\d[\d.]*[ "]*,', re.M
)


def selections(path: Path, text: str) -> list[Selection] | None:
    """The labels in a file's text, or None if it is no label track."""
    first = _FIRST_ROW.search(text[:1000])
    if first is None:
        return None
    title_lines = len(text[: first.start()].splitlines())
    rows = [
        Row(path, line, dict(zip(("a", "b", "c"), cells, strict=False)))
        for line, cells in split_lines(path, text, first[1] or ",")
        if line > title_lines
    ]
    numbers = Numbers([row[key] for row in rows for key in ("bc" if row["a"] == "\\" else "ab")])
    found: list[Selection] = []
    for row in rows:
        if row["a"] == "\\" and found:
            low_hz, high_hz = band_of(numbers.read(row, "b"), numbers.read(row, "c"))
            found[-1] = replace(found[-1], box=replace(found[-1].box, low_hz=low_hz, high_hz=high_hz))
        else:
            found.append(Selection(Box(numbers.read(row, "a"), numbers.read(row, "b"), tidy(row["c"])), row))
    return found
