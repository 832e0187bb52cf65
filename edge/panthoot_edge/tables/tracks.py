"""Tables without a header: Audacity's label tracks, BirdNET's in the same form, and DCASE's lists of events."""

import re
from dataclasses import replace
from pathlib import Path

from panthoot_edge.audio.finding import is_audio
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.tables.boxes import Box, Selection, band_of
from panthoot_edge.tables.table import Numbers, Row, split_lines, tidy

_TIME = r'[ "]*\d[\d.,]*(?:[eE][+-]?\d+)?[ "]*'
_FILE = r"(?:[^\t\r\n]+\.\w{3,4}\t(?:[^\t\r\n\d]+\t)?)?"
"""DCASE may put the recording, and its scene, before the times."""
_FIRST_ROW = re.compile(rf"(?:^|\r)(?:{_FILE}{_TIME}([\t;]){_TIME}(?:\1|\r|$)|{_TIME},{_TIME},)", re.MULTILINE)
_HEADER = "give it a header, such as start_s,end_s,low_hz,high_hz,label"


def selections(path: Path, text: str) -> list[Selection] | None:
    """The labels in a file's text, or None if it is no such table."""
    first = _FIRST_ROW.search(text[:1000])
    if first is None:
        return None
    lines = list(split_lines(path, text, first[1] or ","))
    # A title holds no time. A row that holds one and is wrong must not pass for a title.
    body = next((n for n, (_, cells) in enumerate(lines) if _has_file(cells) or any(map(_is_time, cells[:2]))), 0)
    if body and len(names := list(filter(None, lines[body - 1][1]))) >= max(3, sum(map(bool, lines[body][1]))):
        raise PanthootError(f"{path}: the columns {', '.join(map(repr, names)):.200} are not known; {_HEADER}")
    rows = [_row(path, line, cells) for line, cells in lines[body:]]
    numbers = Numbers([row[key] for row in rows for key in ("bc" if row["a"] == "\\" else "ab")])
    by_model = ".birdnet." in path.name.casefold()
    found: list[Selection] = []
    for row in rows:
        if row["a"] == "\\" and found and found[-1].box:
            low_hz, high_hz = band_of(numbers.read(row, "b"), numbers.read(row, "c"))
            found[-1] = replace(found[-1], box=replace(found[-1].box, low_hz=low_hz, high_hz=high_hz))
        elif row["file"] and not row["b"]:
            found.append(Selection(None, row.where, row["file"]))
        elif row["d"] and _is_time(row["c"]):
            raise row.error(f"without a header, nothing says what the numbers in a row mean; {_HEADER}")
        else:
            label = re.split("_|, ", row["c"], maxsplit=1)[-1] if by_model else row["c"]  # after the scientific name
            box = Box(numbers.read(row, "a"), numbers.read(row, "b"), tidy(label))
            found.append(Selection(box, row.where, row["file"] or None, by_model=by_model))
    return found


def _is_time(cell: str) -> bool:
    return bool(re.fullmatch(_TIME, cell))


def _has_file(cells: list[str]) -> bool:
    return is_audio(Path(cells[0]))


def _row(path: Path, line: int, cells: list[str]) -> Row:
    if not _has_file(cells):
        return Row(path, line, dict(zip("abcd", cells, strict=False)))
    rest = cells[1:] if any(map(_is_time, cells[1:2])) else cells[2:]
    return Row(path, line, dict(zip("abc", rest, strict=False)) | {"file": cells[0]})
