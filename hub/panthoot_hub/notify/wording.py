"""What a ranger reads: what, where, when by the local clock, and how long ago."""

import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from panthoot_edge.common.text import lasting, printable
from panthoot_hub.notify.notices import route_key, routes_by_key
from panthoot_hub.places import Places
from panthoot_hub.settings import HubSettings, Route
from panthoot_hub.store.hearing import OUTCOMES

DIGEST_LINES = 20
UNSET = " or earlier (its clock is not set)"
Events = Sequence[sqlite3.Row]


@dataclass(frozen=True)
class Text:
    title: str
    body: str
    about: Sequence[sqlite3.Row]


class Wording:
    """For the entries of `notify` that have one address."""

    def __init__(self, route: Route, settings: HubSettings, places: Places) -> None:
        self._routes, self._settings, self._places = routes_by_key(settings)[route_key(route)], settings, places

    def title(self, event: sqlite3.Row) -> str:
        return f"{printable(event['label'])} at {self._places.title_of(event['station'], event['at'])}"

    def alert(self, event: sqlite3.Row, now: float) -> Text:
        title, since = self.title(event), event["untaken_since"]
        body = f"{title}: {self._when(event, now)}. Score {event['score']:.2f}."
        if since is not None:
            title, body = f"Not taken: {title}", f"Not taken: {body} Nobody has taken it in {lasting(now - since)}."
        if coordinates := self._coordinates(event):
            body += f" The station is at {coordinates}."
        link = self._link(event["incident"]) if any(route.link for route in self._wanting(event)) else ""
        return Text(title, f"{body} {link}".strip(), [event])

    def account(self, incident: dict[str, Any]) -> Iterator[str]:
        """The lines that tell all that is known of an incident, as `hearing.describe` gives it."""
        for own in incident["stations"]:
            at, name = datetime.fromisoformat(own["first_at"]).timestamp(), own["name"]
            ranks = "".join(f", {rank}" for rank in ("first", "loudest", "clearest") if incident[rank] == name)
            time = self._clock(name, at) + ("" if own["clock_synced"] else UNSET)
            yield f"Heard at {self._places.title_of(name, at)}: {time}{ranks}. Score {own['score']:.2f}."
        yield "The position is that of a station. The sound may be some way from it."
        if incident["taken_by"]:
            yield printable(f"Taken by {incident['taken_by']}.")
        if incident["closed_by"]:
            outcome = OUTCOMES[incident["outcome"]] + (f" {incident['verdict']}" * (incident["outcome"] == "found"))
            yield printable(
                f"Closed by {incident['closed_by']}: {outcome}. {' '.join(incident['note'].split())}".strip()
            )
        elif incident["state"] == "rejected":
            yield "Somebody has listened to it, and it was only background."
        if any(route.link for route in self._routes):
            yield self._link(incident["n"])

    def digest(self, events: Events, now: float, fits: Callable[[str, str], bool]) -> Text:
        """One message that fits, with a line for each label and station, and the rarest label first.

        If that is too long, the commonest labels get one line each. Labels that still find no room are left for the
        next message, so that a night of gibbons never hides a chainsaw.
        """
        labels = sorted(_grouped(sorted(events, key=lambda event: -event["at"]), "label"), key=len)[:DIGEST_LINES]
        link = [self._link(None)] if any(route.link for event in events for route in self._wanting(event)) else []
        brief = [self._line(own, now) for own in labels]
        full = [[self._line(at_one, now) for at_one in _grouped(own, "station")] for own in labels]
        for count in range(len(labels), 0, -1):
            about = [event for own in labels[:count] for event in own]
            if len(about) == 1:
                return self.alert(about[0], now)
            for in_full in range(count, -1, -1):
                lines = [*(line for own in full[:in_full] for line in own), *brief[in_full:count]]
                text = Text(f"{len(about)} late alerts", "\n".join([*lines, *link]), about)
                if len(lines) <= DIGEST_LINES and fits(text.title, text.body):
                    return text
        return text  # a single line, which Apprise splits

    def _line(self, newest_first: Events, now: float) -> str:
        newest, stations = newest_first[0], len({event["station"] for event in newest_first})
        name = self._places.title_of(newest["station"], newest["at"])
        name += f" [{coordinates}]" if (coordinates := self._coordinates(newest)) else ""
        where = f"{name}, last at" if stations == 1 else f"{stations} stations, last at {name},"
        return f"{len(newest_first)} x {printable(newest['label'])} at {where} {self._when(newest, now)}"

    def _when(self, event: sqlite3.Row, now: float) -> str:
        time = f"{self._clock(event['station'], event['at'])}, {lasting(now - event['at'])} ago"
        return time if event["synced"] else time + UNSET

    def _clock(self, station: str, at: float) -> str:
        local = datetime.fromtimestamp(at, self._places.of(station, at).zone or self._places.zone)
        return f"{local:%H:%M} {local.tzname()} on {local.day} {local:%b}"

    def _wanting(self, event: sqlite3.Row) -> list[Route]:
        """One chat may get the coordinates of chainsaws, and not those of apes."""
        return [route for route in self._routes if self._settings.wants(route, event["station"], event["label"])]

    def _coordinates(self, event: sqlite3.Row) -> str:
        position = self._places.of(event["station"], event["at"]).position
        is_wanted = any(route.coordinates for route in self._wanting(event))
        return f"{position[0]:.5f}, {position[1]:.5f}" if position and is_wanted else ""

    def _link(self, incident: int | None) -> str:
        return f"{(self._settings.page_url or '').rstrip('/')}/" + (f"?incident={incident}" if incident else "")


def _grouped(events: Iterable[sqlite3.Row], column: str) -> Iterable[Events]:
    groups = defaultdict[str, list[sqlite3.Row]](list)
    for event in events:
        groups[event[column]].append(event)
    return groups.values()
