"""The one reader of delimited text, and of JSON lines."""

import csv
import io
import json
import os
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

from panthoot_edge.common.errors import PanthootError
from panthoot_edge.common.files import read_text

LIMIT_MB = 64
DELIMITERS = "\t,;|"
SPREADSHEETS = (".xlsx", ".xls", ".ods", ".numbers")
MISSING = ("", "NA")
_TITLE_LINES = 30
_FIGURE = re.compile(r"[-+.,\u2212]?\d")
_ESCAPE = re.compile(r"^'(?=[=+@-])")  # what keeps a spreadsheet from taking text for a formula
_JSON = re.compile(r'\s*\{\s*"')
_SPACES = " \u00a0\u202f'\u2019"
_NUMBER = {
    mark: re.compile(
        rf"[+-]?(\d{{1,3}}([{re.escape(other + _SPACES)}]\d{{3}})+|\d*)([{mark}]\d*)?([eE][+-]?\d{{1,2}})?"
    )
    for mark, other in (".,", ",.")
}


def column_key(name: str) -> str:
    """`Begin Time (s)`, `begin_time_s` and `Begin.Time..s.` are one column."""
    return re.sub(r"[\W_]+", "", name.casefold())


def tidy(text: str) -> str:
    """A Mac spells `é` as two characters where other systems use one."""
    return unicodedata.normalize("NFC", text).strip()


@dataclass(frozen=True)
class Row:
    path: Path
    line: int
    cells: dict[str, str]

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")

    @property
    def where(self) -> str:
        return f"{self.path} line {self.line}"

    def error(self, message: str) -> PanthootError:
        return PanthootError(f"{self.where}: {message}")


@dataclass(frozen=True)
class Table:
    path: Path
    columns: dict[str, str]
    """Each column's name as written, by its key."""
    rows: list[Row]

    def first_of(self, *keys: str) -> str | None:
        return next((key for key in keys if key in self.columns), None)

    def is_filled(self, key: str) -> bool:
        return any(row[key] not in MISSING for row in self.rows)

    def has_figures(self, key: str) -> bool:
        """Whether a column holds numbers or times. One with # before its name is a remark."""
        return not self.columns[key].startswith("#") and any(_FIGURE.match(row[key]) for row in self.rows)

    def numbers(self, *columns: str | None) -> "Numbers":
        return Numbers([row[column] for row in self.rows for column in columns if column])


def _plain(number: str) -> str:
    return number if number.isascii() else unicodedata.normalize("NFKC", number).replace("\u2212", "-")


class Numbers:
    """Reads one table's numbers. Whether `1,234` has decimals follows from how the others are written."""

    def __init__(self, cells: list[str]) -> None:
        self._cells = list(map(_plain, cells))

    @cached_property
    def _mark(self) -> str:
        marked = [cell for cell in self._cells if "," in cell or "." in cell]
        for mark, other in (",.", ".,"):
            if any(_NUMBER[mark].fullmatch(cell) and not _NUMBER[other].fullmatch(cell) for cell in marked):
                return mark
        return "." if any("." in cell for cell in marked) else ","

    def read(self, row: Row, column: str) -> float:
        cell = _plain(row[column])
        if not (_NUMBER[self._mark].fullmatch(cell) and re.search(r"\d", cell.casefold().partition("e")[0])):
            mixed = any(pattern.fullmatch(cell) for pattern in _NUMBER.values()) and cell.strip("+-.,")
            raise row.error(
                f"{cell!r} does not use {self._mark!r} for decimals as other rows do; use one style throughout"
                if mixed
                else f"expected a number, but found {cell!r:.60}"
            )
        return float(re.sub(rf"[^\d{self._mark}eE+-]", "", cell).replace(",", "."))

    def position(self, row: Row, latitude: str, longitude: str) -> tuple[float, float] | None:
        if row[latitude] in MISSING and row[longitude] in MISSING:
            return None
        north, east = self.read(row, latitude), self.read(row, longitude)
        if abs(north) > 90 or abs(east) > 180:
            raise row.error(f"{north:g}, {east:g} is nowhere on Earth; give latitude and longitude in decimal degrees")
        return north, east


def split_lines(path: Path, text: str, delimiter: str, *, quoted: bool = True) -> Iterator[tuple[int, list[str]]]:
    """The cells of each line that is not empty, with its number."""
    reader = csv.reader(
        io.StringIO(text, newline=None),
        delimiter=delimiter,
        skipinitialspace=True,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
    )
    line = 1
    try:
        for cells in reader:
            if any(cells := [_ESCAPE.sub("", cell.strip()) for cell in cells]) and cells != ["```"]:
                if any(delimiter in cell and "\n" in cell and cell.count(delimiter) > 1 for cell in cells):
                    raise PanthootError(f'{path} line {line}: a quote (") opens here and swallows the next rows')
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise PanthootError(f'{path} line {line}: {error}; look for a quote (") that is never closed') from None


def table_text(path: Path) -> str:
    if path.suffix.lower() in SPREADSHEETS:
        raise PanthootError(f"{path} is a spreadsheet; save it as CSV")
    return read_text(path, limit_mb=LIMIT_MB)


def find_table(path: Path, text: str, is_header: Callable[[set[str]], bool]) -> Table | None:
    """The table under the first line that passes for its header, whichever delimiter makes it so."""
    if _JSON.match(text):
        return table if is_header(set((table := _json_table(path, text)).columns)) else None
    head = "".join(islice(io.StringIO(text[: 2**17], newline=None), _TITLE_LINES))
    found = [
        (-len(cells), line, delimiter)
        for delimiter in DELIMITERS
        for line, cells in split_lines(path, head, delimiter, quoted=False)
        if is_header({column_key(cell) for cell in cells})
    ]
    if not found:
        return None
    _, header_line, delimiter = min(found, key=lambda candidate: (candidate[1], candidate[0]))
    lines = ((line, cells) for line, cells in split_lines(path, text, delimiter) if line >= header_line)
    _, header = next(lines, (0, []))
    keys = _distinct_keys(header)
    rows = []
    for line, cells in lines:
        if cells == header:  # tables pasted one under another
            continue
        rows.append(row := Row(path, line, dict(zip(keys, cells, strict=False))))
        if any(cells[len(keys) :]):
            raise row.error(f"{len(cells)} cells under {len(keys)} columns; quote any cell that holds {delimiter!r}")
    return Table(path, {key: name for key, name in zip(keys, header, strict=True) if name}, rows)


def _json_table(path: Path, text: str) -> Table:
    keys, rows = dict[str, str](), []
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        try:
            fields = json.loads(line).items()
        except (ValueError, AttributeError, RecursionError):
            raise PanthootError(f"{path} line {number} is not a row of `panthoot scan --format jsonl`") from None
        keys |= {name: column_key(name) for name, _ in fields if name not in keys}
        rows.append(Row(path, number, {keys[name]: "" if value is None else str(value) for name, value in fields}))
    return Table(path, {key: name for name, key in keys.items()}, rows)


def read_table(path: Path, required: Sequence[str]) -> Table:
    if table := find_table(path, table_text(path), set(map(column_key, required)).issubset):
        return table
    raise PanthootError(f"{path} needs a header row with {', '.join(map(repr, required))}")


def file_named(name: str, *folders: Path) -> Path | None:
    """The file that a cell means, although Windows writes backslashes and a Mac composes accents differently."""
    spellings = [name, *(unicodedata.normalize(form, name.replace("\\", "/")) for form in ("NFC", "NFD"))]
    paths = (folder / spelling for folder in folders for spelling in spellings)
    return next(filter(os.path.isfile, paths), None)


def _distinct_keys(header: list[str]) -> list[str]:
    """Of two columns with one name, such as Raven's `Channel` and R's `channel`, the first keeps it."""
    keys: dict[str, None] = {}
    for index, name in enumerate(header):
        key = column_key(name)
        keys[f"{key}#{index}" if key in keys or not key else key] = None
    return list(keys)
