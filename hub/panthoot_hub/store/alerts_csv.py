"""The alerts as CSV: the line that each keeps, and its local time and site, which depend on the hub's settings."""

from collections.abc import Iterator
from datetime import datetime
from functools import cache

from panthoot_edge.protocol.messages import QUARTER_S
from panthoot_hub.places import Places
from panthoot_hub.store import csv_lines, events
from panthoot_hub.store.database import Store

COLUMNS = (*csv_lines.COLUMNS, "local_date", "local_time", "site")
BATCH = 10_000
_IN_THE_HOUR = [f"{second // 60:02}:{second % 60:02}" for second in range(3600)]


def alerts_csv(store: Store, chosen: events.Filter, places: Places) -> Iterator[str]:
    """The zone is asked once for each quarter of an hour, within which no clock changes."""
    yield csv_lines.joined(COLUMNS) + "\n"
    ending_of = cache(lambda site: csv_lines.joined(["", site]) + "\n")
    endings: dict[str, str] = {}
    """Of the stations that never move."""

    def ending(station: str, at: int) -> str:
        own = ending_of(places.of(station, at).name)
        return own if places.moves(station) else endings.setdefault(station, own)

    with store.reading() as database:
        database.row_factory = None
        found, quarter_at = events.select_events(database, chosen, "csv_line, CAST(at AS INTEGER), station"), 2**62
        while batch := found.fetchmany(BATCH):
            lines = []
            for line, at, station in batch:
                if at < quarter_at:  # they come newest first
                    local = datetime.fromtimestamp(quarter_at := at - at % QUARTER_S, places.zone)
                    text, hour_at = local.isoformat(), quarter_at - 60 * (local.minute - local.minute % 15)
                    hour, offset = f",{text[:10]},{text[:14]}", text[19:]
                lines.append(
                    f"{line}{hour}{_IN_THE_HOUR[at - hour_at]}{offset}{endings.get(station) or ending(station, at)}"
                )
            yield "".join(lines)
