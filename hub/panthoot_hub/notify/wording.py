"""What a ranger reads: what, where, when by the local clock, and how long ago."""

import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, tzinfo

from panthoot_edge.common.text import lasting, printable
from panthoot_hub.places import Place

DIGEST_LINES = 20
Events = Sequence[sqlite3.Row]


@dataclass(frozen=True)
class Text:
    title: str
    body: str
    about: Sequence[sqlite3.Row]


def station_name(station: str, places: dict[str, Place]) -> str:
    name = places.get(station, Place()).name
    return printable(f"{name} ({station})" if name else station)


@dataclass(frozen=True)
class Wording:
    places: dict[str, Place]
    zone: tzinfo

    def alert(self, event: sqlite3.Row, now: float) -> Text:
        title = f"{printable(event['label'])} at {station_name(event['station'], self.places)}"
        return Text(title, f"{title}: {self._when(event, now)}. Score {event['score']:.2f}.", [event])

    def digest(self, events: Events, now: float, fits: Callable[[str, str], bool]) -> Text:
        """One message that fits, with a line for each label and station, and the rarest label first.

        If that is too long, the commonest labels get one line each. Labels that still find no room are left for the
        next message, so that a night of gibbons never hides a chainsaw.
        """
        labels = sorted(_grouped(sorted(events, key=lambda event: -event["at"]), "label"), key=len)[:DIGEST_LINES]
        brief = [self._line(own, now) for own in labels]
        full = [[self._line(at_one, now) for at_one in _grouped(own, "station")] for own in labels]
        for count in range(len(labels), 0, -1):
            about = [event for own in labels[:count] for event in own]
            if len(about) == 1:
                return self.alert(about[0], now)
            for in_full in range(count, -1, -1):
                lines = [*(line for own in full[:in_full] for line in own), *brief[in_full:count]]
                text = Text(f"{len(about)} late alerts", "\n".join(lines), about)
                if len(lines) <= DIGEST_LINES and fits(text.title, text.body):
                    return text
        return text  # a single line, which Apprise splits

    def _line(self, newest_first: Events, now: float) -> str:
        newest, stations = newest_first[0], len({event["station"] for event in newest_first})
        name = station_name(newest["station"], self.places)
        where = f"{name}, last at" if stations == 1 else f"{stations} stations, last at {name},"
        return f"{len(newest_first)} x {printable(newest['label'])} at {where} {self._when(newest, now)}"

    def _when(self, event: sqlite3.Row, now: float) -> str:
        local = datetime.fromtimestamp(event["at"], self.places.get(event["station"], Place()).zone or self.zone)
        time = f"{local:%H:%M} {local.tzname()} on {local.day} {local:%b}, {lasting(now - event['at'])} ago"
        return time if event["synced"] else f"{time} or earlier (its clock is not set)"


def _grouped(events: Iterable[sqlite3.Row], column: str) -> Iterable[Events]:
    groups = defaultdict[str, list[sqlite3.Row]](list)
    for event in events:
        groups[event[column]].append(event)
    return groups.values()
