"""CSV manifests: `file` and `label`, and whatever else is known about each row."""

from dataclasses import dataclass, replace
from pathlib import Path

from panthoot_edge.common.dates import DateOrder, read_dates
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.common.labels import UNSURE
from panthoot_edge.tables import columns
from panthoot_edge.tables.boxes import Box, Selection
from panthoot_edge.tables.formats import OWN_SUFFIXES
from panthoot_edge.tables.table import Table, file_named, find_table, table_text, tidy
from panthoot_edge.tables.times import Times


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
    where: str = ""
    absent: frozenset[str] = frozenset()
    """For background: the only labels that are known not to be in it."""


def find_manifest(path: Path) -> Table | None:
    if path.suffix.lower() in OWN_SUFFIXES:
        return None
    table = find_table(path, table_text(path), columns.names_files)
    return table if table and columns.is_manifest(table) else None


def entries_of(table: Table, label_column: str | None) -> list[Entry]:
    file, label = str(table.first_of(*columns.FILE_COLUMNS)), str(columns.label_column(table, label_column))
    times, entries = Times(table), []
    for row in table.rows:
        name, taxon = tidy(row[label]) or UNSURE * (label == "verdict"), tidy(row["taxon"])
        if not row[file] or not name:
            raise row.error(f"no {'label' if row[file] else 'file'}; fill it in or delete the row")
        box = Selection(Box(*span, name, *times.band(row), taxon), row.where).box if (span := times.span(row)) else None
        group, recorder, site = (tidy(row[column]) for column in ("group", "recorder", "site"))
        if (path := file_named(row[file], table.path.parent)) is None:
            raise row.error(f"there is no file {row[file]!r}; paths are absolute, or relative to the manifest")
        entries.append(Entry(path, name, box, group, recorder, site, taxon, row.where))
    return entries


def with_iso_groups(entries: list[Entry], order: DateOrder | None) -> list[Entry]:
    """A group that is a date is one group however it is spelt. Raises if the spellings leave the dates open."""
    try:
        days = read_dates((entry.group for entry in entries), order)
    except PanthootError as error:
        raise PanthootError(f"{entries[0].where.rpartition(' line ')[0]}: the group {error}") from None
    return [replace(entry, group=days[entry.group].isoformat()) if entry.group in days else entry for entry in entries]
