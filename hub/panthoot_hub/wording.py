"""What a ranger reads: what, where, when by the local clock, and how long ago."""

import sqlite3
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, tzinfo

from panthoot_edge.report.text import lasting, printable
from panthoot_hub.places import Place

DIGEST_LINES = 20


def station_name(station: str, places: dict[str, Place]) -> str:
    name = places.get(station, Place()).name
    return printable(f"{name} ({station})" if name else station)


def alert_text(events: Sequence[sqlite3.Row], places: dict[str, Place], zone: tzinfo, now: float) -> tuple[str, str]:
    """The title and the body, for one alert or for a digest of several."""

    def when(event: sqlite3.Row) -> str:
        local = datetime.fromtimestamp(event["at"], places.get(event["station"], Place()).zone or zone)
        time = f"{local:%H:%M} {local.tzname()} on {local.day} {local:%b}, {lasting(now - event['at'])} ago"
        return time if event["synced"] else f"{time} or earlier (its clock is not set)"

    if len(events) == 1:
        title = f"{printable(events[0]['label'])} at {station_name(events[0]['station'], places)}"
        return title, f"{title}: {when(events[0])}. Score {events[0]['score']:.2f}."
    kinds = defaultdict[tuple[str, str], list[sqlite3.Row]](list)
    for event in sorted(events, key=lambda event: -event["at"]):
        kinds[event["label"], event["station"]].append(event)
    lines = [
        f"{len(own)} x {printable(label)} at {station_name(station, places)}, last at {when(own[0])}"
        for (label, station), own in kinds.items()
    ]
    more = [f"and {len(lines) - DIGEST_LINES} more lines on the hub's page"] if len(lines) > DIGEST_LINES else []
    return f"{len(events)} late alerts", "\n".join([*lines[:DIGEST_LINES], *more])
