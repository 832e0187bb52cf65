"""A sender for each address under `notify`, and `hub --test-notices`, which tries them all."""

import sqlite3
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import TextIO

from panthoot_edge.common.errors import PanthootError, listed
from panthoot_hub.notify.earthranger import EarthRangerSender
from panthoot_hub.notify.faults import route_problems
from panthoot_hub.notify.notices import routes_by_key
from panthoot_hub.notify.sender import NotificationSender
from panthoot_hub.places import Places
from panthoot_hub.settings import HubSettings
from panthoot_hub.store import summaries
from panthoot_hub.store.database import Store


def senders(
    settings: HubSettings, store: Store, places: Places, ask_for_clip: Callable[[sqlite3.Row], None] | None = None
) -> list[EarthRangerSender | NotificationSender]:
    return [
        EarthRangerSender(route, settings, store, places, ask_for_clip)
        if route.is_earthranger
        else NotificationSender(route, settings, store, places)
        for route, *_ in routes_by_key(settings).values()
    ]


def try_every_route(settings: HubSettings, places: Places, out: TextIO) -> None:
    """The hub may be running meanwhile."""
    if not settings.notify:
        raise PanthootError("nobody is listed under `notify`; add an entry to hub.yaml, and name that file in --config")
    with closing(Store(settings.state_dir)) as store, store.reading() as database:
        stations, every = summaries.stations(database, time.time()), senders(settings, store, places)
    failed = []
    with ThreadPoolExecutor(8) as pool:
        for results in pool.map(lambda sender: list(sender.try_out()), every):
            for name, problem in results:
                outcome = f"NOT delivered. {problem[0].upper()}{problem[1:]}." if problem else "delivered."
                print(f"{name.capitalize()}: {outcome}", file=out, flush=True)
                failed += [name] if problem else []
    problems = [text for _, text in route_problems(settings, places, stations)]
    if not any(station["health"] for station in stations):
        print("No station has called this hub yet, so the labels of the entries could not be checked.", file=out)
    out.writelines(f"{text}\n" for text in problems)
    if failed:
        raise PanthootError(f"the test did not reach {listed(failed)}; put that right, and run this again")
    if problems:
        raise PanthootError("every test was delivered, but an entry waits for alerts that cannot come, as said above")
    print("Next, ask each person whether the test came, and start the hub without --test-notices.", file=out)
