"""The table of stations that `provision` reads."""

import logging
import re
import sys
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from panthoot_edge.common.errors import PanthootError
from panthoot_edge.common.files import DEVICE_NAME
from panthoot_edge.common.settings import BUNDLED_MODELS, first_problem
from panthoot_edge.detect.model import Model, load_model
from panthoot_edge.station.active_models import ActiveModels
from panthoot_edge.station.settings import StationSettings
from panthoot_edge.tables.table import Numbers, Row, Table, column_key, find_table, table_text, tidy

log = logging.getLogger(__name__)
READERS = ("hub", "watch")
"""Logins that are not stations."""
_NOT_BY_TABLE = {
    "station",
    "models",
    "username",
    "password",
    "ca_file",
    "cert_file",
    "key_file",
    "broker",
    "sonotypes",
    "confirm",
    "command_key",
}
SETTINGS = {column_key(name): name for name in StationSettings.model_fields if name not in _NOT_BY_TABLE}
_NUMERIC = [
    key
    for key, own in SETTINGS.items()
    if key != "thresholds" and "float" in str(StationSettings.model_fields[own].annotation)
]
_OTHER_COLUMNS = ("name", "station", "model", "models", "place", "notes")


@dataclass(frozen=True)
class Entry:
    name: str
    place: str
    models: list[Model]
    settings: dict[str, Any]


def read_roster(path: Path, default_model: str | None) -> list[Entry]:
    """Every row is checked as its station will check it, so that a mistake shows here and not in the forest."""
    table = find_table(path, table_text(path), lambda keys: bool(keys & {"name", "station"}))
    if table is None or not table.rows:
        raise PanthootError(f"{path} needs a header row with the column 'name', and a row for each station")
    for key, written in table.columns.items():
        if key not in SETTINGS and key not in _OTHER_COLUMNS:
            if close := get_close_matches(key, [*SETTINGS, *_OTHER_COLUMNS], n=1, cutoff=0.75):
                raise PanthootError(
                    f"{path}: there is no column {written!r}; did you mean {SETTINGS.get(close[0], close[0])!r}?"
                )
            log.warning("%s: the column %r is no setting that a table can give, and is passed over", path, written)
    entries: dict[str, Entry] = {}
    loaded: dict[str, Model] = {}
    numbers = table.numbers(*_NUMERIC)
    for row in table.rows:
        try:
            entry = _entry(table, numbers, row, default_model, loaded)
        except ValidationError as error:
            raise row.error(first_problem(error)) from None
        except PanthootError as error:
            raise error if str(error).startswith(f"{path} line") else row.error(str(error)) from None
        if entries.setdefault(entry.name.casefold(), entry) is not entry:
            raise row.error(f"there is another station named {entry.name!r}")
    return list(entries.values())


def _entry(table: Table, numbers: Numbers, row: Row, default_model: str | None, loaded: dict[str, Model]) -> Entry:
    name = tidy(row["name"] or row["station"])
    if not re.fullmatch(r"\w[\w.-]{0,63}", name) or name.casefold() in READERS:
        raise row.error(
            f"{name!r} cannot be a station's name: use letters, digits, - and _, and not {' or '.join(READERS)}"
        )
    if sys.platform == "win32" and (DEVICE_NAME.match(name) or name.endswith(".")):
        raise row.error(f"Windows cannot make a folder named {name!r}; give this station another name")
    written = [
        part.strip().replace("\\", "/") for part in re.split("[,;]", row["model"] or row["models"]) if part.strip()
    ]
    paths = [own.lower() if own.lower() in BUNDLED_MODELS else str(table.path.parent / own) for own in written]
    if not paths:
        if default_model is None:
            raise row.error("no model: add a 'model' column, or give --model")
        paths = [default_model]
    models = [loaded.get(path) or loaded.setdefault(path, load_model(path)) for path in paths]

    settings = {
        own: numbers.read(row, key) if key in _NUMERIC else tidy(row[key]) for key, own in SETTINGS.items() if row[key]
    }
    ActiveModels(models, StationSettings.model_validate(settings | {"station": name}))
    return Entry(name, tidy(row["place"]), models, settings)
