"""CSV manifests: `file` and `label`, and whatever else is known about each row."""

import unicodedata
from dataclasses import dataclass
from pathlib import Path

from panthoot_edge.errors import PanthootError
from panthoot_edge.tables.boxes import Box, Selection, band_of
from panthoot_edge.tables.table import Row, Table, column_key, find_table, table_text, tidy

FILE_COLUMNS = ("file", "filename", "filepath", "path")


@dataclass(frozen=True)
class Entry:
    """One labelled file, or with `box` a part of it."""

    path: Path
    label: str
    box: Box | None = None
    group: str = ""
    recorder: str = ""
    site: str = ""
    taxon: str = ""


def find_manifest(path: Path) -> Table | None:
    return find_table(path, table_text(path), lambda keys: len(keys) > 1 and not keys.isdisjoint(FILE_COLUMNS))


def entries_of(table: Table, label_column: str | None) -> list[Entry]:
    file, label = str(table.first_of(*FILE_COLUMNS)), column_key(label_column or "label")
    if label not in table.columns:
        raise PanthootError(
            f"{table.path} has no column {label_column or 'label'!r}: it has {', '.join(table.columns.values())}; "
            "name the one with the labels in --label-column"
        )
    numbers = table.numbers("starts", "ends", "lowhz", "highhz")
    entries = []
    for row in table.rows:
        if not row[file] or not row[label]:
            raise row.error(f"no {'label' if row[file] else 'file'}; fill it in or delete the row")
        name, taxon, box = tidy(row[label]), tidy(row["taxon"]), None
        if row["starts"] or row["ends"]:
            low, high = (
                band_of(numbers.read(row, "lowhz"), numbers.read(row, "highhz")) if row["highhz"] else (None, None)
            )
            box = Selection(
                Box(numbers.read(row, "starts"), numbers.read(row, "ends"), name, low, high, taxon), row
            ).box
        group, recorder, site = (tidy(row[column]) for column in ("group", "recorder", "site"))
        entries.append(Entry(_existing(row, row[file]), name, box, group, recorder, site, taxon))
    return entries


def _existing(row: Row, name: str) -> Path:
    """The file that a row means, although Windows writes backslashes and a Mac composes accents differently."""
    spellings = [name, *(unicodedata.normalize(form, name.replace("\\", "/")) for form in ("NFC", "NFD"))]
    for spelling in spellings:
        if "\0" not in spelling and (path := row.path.parent / spelling).is_file():
            return path
    raise row.error(f"there is no file {name!r}; paths are absolute, or relative to the manifest")
