"""CSV manifests: `file` and `label`, and whatever else is known about each row."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

from panthoot_edge.common.dates import DateOrder, read_dates
from panthoot_edge.common.errors import PanthootError, listed
from panthoot_edge.common.labels import is_unsure
from panthoot_edge.tables import columns
from panthoot_edge.tables.boxes import Box, Selection
from panthoot_edge.tables.formats import OWN_SUFFIXES
from panthoot_edge.tables.moved import find_moved
from panthoot_edge.tables.table import Table, file_named, find_table, table_text, tidy
from panthoot_edge.tables.times import Times

log = logging.getLogger(__name__)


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


def files_of(table: Table) -> dict[str, Path | None]:
    """By what its cells call them. Where a row tells a recording's content, a file with another is not taken for it."""
    column = str(table.first_of(*columns.FILE_COLUMNS))
    # `scan` writes paths as they were given to it.
    folders = [table.path.parent, *[Path()] * columns.has_verdicts(table)]
    ids = {row[column]: row["recordingid"] for row in table.rows if row[column]}
    return {name: find_moved(name, own, folders) if own else file_named(name, *folders) for name, own in ids.items()}


def entries_of(table: Table, label_column: str | None, warnings: list[str]) -> list[Entry]:
    if why := columns.why_no_labels(table, label_column):
        raise PanthootError(why)
    file, label = str(table.first_of(*columns.FILE_COLUMNS)), str(columns.label_column(table, label_column))
    times, paths, label_of = Times(table), files_of(table), columns.label_reader(table, label)
    entries, without_audio = [], []
    for row in table.rows:
        name, taxon = label_of(row), tidy(row["taxon"])
        if row["noaudio"] and not row[file]:
            without_audio.append(row["noaudio"])
            continue
        if not row[file] or not name:
            raise row.error(f"no {'label' if row[file] else 'file'}; fill it in or delete the row")
        span = times.judged_span(row)
        box = Selection(Box(*span, name, *times.band(row), taxon), row.where).box if span else None
        group, recorder, site = (tidy(row[column]) for column in ("group", "recorder", "site"))
        if path := paths[row[file]]:
            entries.append(Entry(path, name, box, group, recorder, site, taxon, row.where))
        elif not row["recordingid"]:
            raise row.error(f"there is no file {row[file]!r}; paths are absolute, or relative to the manifest")
        elif not is_unsure(name):
            without_audio.append(f"{row[file]} is not there, or is another recording now")
    if without_audio:
        reasons = listed(dict.fromkeys(without_audio), 3)
        warnings.append(f"{table.path}: {len(without_audio)} verdicts have no audio, and are left out: {reasons}")
    tell_of_unknown(table.path, [entry.label for entry in entries])
    return entries


def tell_of_unknown(source: Path, labels: list[str]) -> None:
    if unknown := sum(map(is_unsure, labels)):
        log.info("In %s, %d of %d rows are unsure or have no verdict, and are not used.", source, unknown, len(labels))


def with_iso_groups(entries: list[Entry], order: DateOrder | None) -> list[Entry]:
    """A group that is a date is one group however it is spelt. Raises if the spellings leave the dates open."""
    try:
        days = read_dates((entry.group for entry in entries), order)
    except PanthootError as error:
        raise PanthootError(f"{entries[0].where.rpartition(' line ')[0]}: the group {error}") from None
    return [replace(entry, group=days[entry.group].isoformat()) if entry.group in days else entry for entry in entries]
