"""A source's labels, and which of them to keep under what names."""

import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from pathlib import Path

from panthoot_edge.common.errors import PanthootError, listed
from panthoot_edge.common.labels import LONGEST, is_background, is_unsure
from panthoot_edge.tables.table import DELIMITERS, find_table, table_text, tidy
from panthoot_export.importing.settings import ImportSettings

_NAME_COLUMNS = ("displayname", "label", "labels", "class", "classes", "name", "species", "scientificname")
_NUMBER_COLUMNS = ("index", "number")


def label_file_beside(source: Path, kind: str) -> Path | None:
    """BirdNET's own list is named without the model's `_Model_FP32`, and a custom classifier's with all its name."""
    stems = [source.stem, re.sub(r"_Model_\w+$", "", source.stem)]
    names = [f"{stem}_{word}.txt" for stem in stems for word in ("Labels", "labels")]
    names += ["yamnet_class_map.csv", "assets/yamnet_class_map.csv", "yamnet_label_list.txt"] * (kind == "yamnet")
    return next(filter(Path.is_file, (source.parent / name for name in names)), None)


def labels_inside(source: Path) -> list[str]:
    """A TFLite file with metadata is also a zip file, which holds its list."""
    try:
        with zipfile.ZipFile(source) as packed:
            names = [own for own in packed.infolist() if "label" in own.filename.lower() and own.file_size < 2**24]
            return _lines(packed.read(names[0]).decode()) if len(names) == 1 else []
    except (zipfile.BadZipFile, UnicodeError):
        return []


def read_labels(path: Path, count: int | None = None) -> list[str]:
    """One a line, or a table's column of names. A CSV file with a line more than `count` begins with a title."""
    lines = _lines(text := table_text(path))
    table = len(lines) != count and find_table(path, text, lambda keys: not keys.isdisjoint(_NAME_COLUMNS))
    if not table:
        is_csv = path.suffix.lower() in (".csv", ".tsv")
        if is_csv and lines and any(all(mark in line for line in lines) for mark in DELIMITERS):
            raise PanthootError(f"{path} has several columns; give it a header in which one is called 'label'")
        return lines[is_csv and len(lines) - 1 == count :]
    rows, column = table.rows, table.first_of(*_NAME_COLUMNS) or ""
    if number := table.first_of(*_NUMBER_COLUMNS):  # a spreadsheet may have sorted them by name
        numbers = table.numbers(number)
        rows = sorted(rows, key=lambda row: numbers.read(row, number))
    return [tidy(row[column]) for row in rows]


def _lines(text: str) -> list[str]:
    lines = (tidy(line.lstrip("\ufeff")) for line in text.splitlines())
    return [re.sub(r'^"(.*)"$', r"\1", line) for line in lines if line]


def choose_labels(labels: Sequence[str], settings: ImportSettings) -> dict[str, list[int]]:
    """The outputs behind each label that is kept. Without any choice, that is all but background."""
    finder = _Finder(labels)
    renamed = [(column, tidy(new)) for old, new in settings.label_map for column in finder.columns(old)]
    names = [name for text in settings.labels for name in finder.names_in(text)]
    if settings.species_list:
        names += read_labels(settings.species_list)
    taken = {column for column, _ in renamed}
    columns = [column for name in names for column in finder.columns(name) if column not in taken]
    if not (settings.labels or settings.label_map or settings.species_list):
        columns = list(range(len(labels)))
    kept = defaultdict[str, list[int]](list)
    for column, name in dict.fromkeys([(column, labels[column]) for column in columns] + renamed):
        if is_unsure(name) or len(name) > LONGEST:
            raise PanthootError(
                f"{name!r:.80} cannot be a label, which has up to {LONGEST} characters and no '?' at either end; "
                f"rename it with --label-map {column}=NAME"
            )
        if not is_background(name):
            kept[name].append(column)
    if not kept:
        raise PanthootError("no label is left but background; name those to keep with --labels")
    return dict(kept)


class _Finder:
    """Finds a label by its own spelling, in any case, by either half of BirdNET's `Scientific_Common`, or by number."""

    def __init__(self, labels: Sequence[str]) -> None:
        self._labels = labels
        self._exact, self._whole, self._half = (defaultdict[str, list[int]](list) for _ in range(3))
        for column, label in enumerate(labels):
            self._exact[label].append(column)
            self._whole[_key(label)].append(column)
            for half in {*map(_key, label.split("_", 1))}:
                self._half[half].append(column)

    def columns(self, name: str) -> list[int]:
        if not (found := self._find(name)):
            if name.isdecimal() or self._labels[-1] == str(len(self._labels) - 1):
                raise PanthootError(
                    f"the source has no label {name!r}; its numbers run from 0 to {len(self._labels) - 1}"
                    + ", and names need its list as --label-file" * (not name.isdecimal())
                )
            close = get_close_matches(_key(name), self._half, n=1, cutoff=0.7)
            raise PanthootError(
                f"the source has no label {name!r}; "
                + (
                    f"did you mean {self._labels[self._half[close[0]][0]]!r}?"
                    if close
                    else f"it has {listed(map(repr, self._labels), 5)}"
                )
            )
        if len(meant := {self._labels[column]: None for column in found}) > 1:
            raise PanthootError(f"{name!r} may mean {listed(map(repr, meant))}; give one of them in full")
        return found

    def names_in(self, text: str) -> Iterator[str]:
        """Between commas, but for those within a label such as `Gunshot, gunfire`."""
        parts = [part for part in text.split(",") if part.strip()]
        while parts:
            length = next((n for n in range(min(len(parts), 8), 1, -1) if self._find(",".join(parts[:n]))), 1)
            yield ",".join(parts[:length]).strip()
            del parts[:length]

    def _find(self, name: str) -> list[int]:
        found = self._exact.get(tidy(name)) or self._whole.get(_key(name))
        if not found and name.isdecimal() and len(name) < 9:
            return [int(name)] * (int(name) < len(self._labels))
        return found or self._half.get(_key(name), [])


def _key(name: str) -> str:
    return re.sub(r"\s*,\s*|\s+", " ", tidy(name).casefold().replace("\u2019", "'"))
