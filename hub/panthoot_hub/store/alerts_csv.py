"""The alerts as CSV, quickly enough for a million.

SQLite picks each alert's cells out of its message as one JSON list. Where no text in a batch needs quotes or an
escape, that list is the CSV line but for its brackets, quotes and a few words, so nothing is parsed in Python.
"""

import csv
import io
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime, tzinfo
from functools import cache, lru_cache
from typing import Any

from panthoot_edge.common.text import cell
from panthoot_edge.protocol.messages import QUARTER_S
from panthoot_hub.places import Places
from panthoot_hub.store import events
from panthoot_hub.store.database import Store

OF_MESSAGE = (
    *("start", "end", "station", "label", "score", "verdict", "sonotype", "clock_synced", "model", "id", "replay"),
    "shadow",
)
COLUMNS = (*OF_MESSAGE, "local_time", "timezone", "site")
BATCH = 2000
_CELLS = "json_extract(iif(verdict IS NULL, message, json_set(message, '$.verdict', verdict)), {})".format(
    ", ".join(f"'$.{name}'" for name in OF_MESSAGE)
)
_BEGINS_ODDLY = re.compile(r'"[\s=+@-]')
_IN_THE_HOUR = [f"{second // 60:02}:{second % 60:02}" for second in range(3600)]


def alerts_csv(store: Store, chosen: events.Filter, places: Places) -> Iterator[str]:
    yield _csv([COLUMNS])
    hour_of, zone = _hours_in(places.zone), str(places.zone)
    ending = cache(lambda site: _csv([["", zone, site]]))
    fixed_ending = cache(lambda station: None if places.moves(station) else ending(places.of(station).name))
    with store.reading() as database:
        database.row_factory = None
        found = events.select_events(database, chosen, f"{_CELLS}, CAST(at AS INTEGER), station")
        while batch := found.fetchmany(BATCH):
            lists, times, stations = zip(*batch, strict=True)
            yield "".join(
                [
                    f"{line},{hour}{_IN_THE_HOUR[at - began]}"
                    f"{fixed_ending(station) or ending(places.of(station, at).name)}"
                    for line, at, station in zip(_lines(lists), times, stations, strict=True)
                    for hour, began in [hour_of(at // QUARTER_S)]
                ]
            )


def _csv(rows: Iterable[Iterable[Any]]) -> str:
    csv.writer(out := io.StringIO(), lineterminator="\n").writerows(map(cell, row) for row in rows)
    return out.getvalue()


def _lines(lists: Sequence[str]) -> list[str]:
    text = "\n".join(lists)
    if "\\" in text or text.count(",") != len(lists) * (len(OF_MESSAGE) - 1) or _BEGINS_ODDLY.search(text):
        return [_csv([json.loads(own)])[:-1] for own in lists]
    text = text.replace(",null", ",").replace(",true", ",True").replace(",false", ",False")
    return text.encode().translate(None, b'"').decode()[1:-1].split("]\n[")


def _hours_in(zone: tzinfo) -> Callable[[int], tuple[str, int]]:
    """For a quarter of an hour, in which no clock changes: its local hour as text, and the second when that began."""

    @lru_cache(maxsize=64)
    def hour_of(quarter: int) -> tuple[str, int]:
        local = datetime.fromtimestamp(quarter * QUARTER_S, zone)
        return local.isoformat(" ")[:14], quarter * QUARTER_S - 60 * (local.minute - local.minute % 15)

    return hour_of
