"""The hub under load, and with a large store: `make faults`.

With a folder as its argument, it times only the answers, and keeps the store there for the next run.
"""

import random
import sqlite3
import sys
import time
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import psutil
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from benchmarks.common import print_machine, print_table
from benchmarks.faults import Rig
from panthoot_hub.intake.messages import Intake
from panthoot_hub.notify.notices import Dispatcher
from panthoot_hub.places import read_places
from panthoot_hub.settings import HubSettings
from panthoot_hub.store import events
from panthoot_hub.store.database import Store
from panthoot_hub.store.detections import add_detection
from panthoot_hub.store.effort import add_effort
from tests.support.hub import Site, numbered, received
from tests.support.messages import effort, health
from tests.support.processes import until


def open_hub(rig):
    return Site(
        rig.start("hub", "--broker", rig.broker.url, "--port", 0, "--state-dir", rig.folder / "hub")
    ).connected()


def stored(rig, query):
    with closing(sqlite3.connect(rig.folder / "hub/hub.sqlite")) as database:
        return database.execute(query).fetchone()[0]


def flood(stations=1000, seconds=60):
    """Each station has its own connection, and sends a message a second. Half way, the hub is killed and restarted."""
    with Rig() as rig:
        hub, clients = open_hub(rig), [Client(CallbackAPIVersion.VERSION2) for _ in range(stations)]
        for client in clients:
            client.max_inflight_messages_set(0)
            client.connect("127.0.0.1", rig.broker.port, keepalive=0)
        began, template = time.monotonic(), numbered(123456789, station="NAME").payload()
        for second in range(seconds):
            for number, client in enumerate(clients):
                time.sleep(max(0, began + second + number / stations - time.monotonic()))
                client.loop_read(3)
                client.publish(
                    f"panthoot/s{number}/detection",
                    template.replace("NAME", f"s{number}").replace("123456789", str(second + 1)),
                    1,
                )
            if second == seconds // 2:
                hub.running.kill()
                restarted = rig.start("hub", "--broker", rig.broker.url, "--port", 0, "--state-dir", rig.folder / "hub")
        sent_s, total = time.monotonic() - began, stations * seconds
        with suppress(AssertionError):
            until(lambda: stored(rig, "SELECT count(*) FROM events") >= total, 60)
        behind_s, cpu_s = time.monotonic() - began - sent_s, sum(psutil.Process(restarted.process.pid).cpu_times()[:2])
        counted = stored(
            rig, "SELECT total(calls_0 + calls_1 + calls_2 + calls_3) FROM hours WHERE station = '' AND label = ''"
        )
        distinct = stored(rig, "SELECT count(*) FROM events")
    return (
        f"{total:,} messages in {sent_s:.1f} s: {total - distinct} lost, {counted - distinct:.0f} counted twice; "
        f"all stored {behind_s:.2f} s after the last was sent; the hub used {cpu_s / (seconds / 2):.0%} of a core"
    )


def fill(folder, count=1_000_000, stations=1000, days=365, listening=50):
    """Events spread over a year and the stations, and the effort of the first stations in each of its hours.

    One in a hundred is a chainsaw whose incident nobody has closed, and one in twenty is from a model in shadow.
    """
    rng, store, end = random.Random(0), Store(folder), datetime.now(UTC).replace(minute=0, second=0, microsecond=0)
    rows = (f"s{n},Site {n},{4.5 + n // 32 / 70:.5f},{117.5 + n % 32 / 70:.5f},Asia/Kuching" for n in range(stations))
    (folder / "places.csv").write_text("\n".join(["name,place,latitude,longitude,timezone", *rows]))
    Intake(store).take([received(health(station=f"s{n}", interval_s=86400)) for n in range(stations)])
    template, hourly = numbered(1, phase="end", level_db=-40), effort(1, end)
    with store.writing() as database:
        database.execute("PRAGMA cache_size = -1000000")
        for number in range(count):
            start = end - timedelta(days=days * (1 - number / count))
            label = rng.choices(["gibbon", "chimpanzee", "chainsaw"], [80, 19, 1])[0]
            changes = {"station": f"s{rng.randrange(stations)}", "id": str(number), "label": label}
            changes |= {"start": start, "end": start + timedelta(seconds=9), "shadow": rng.random() < 0.05 or None}
            add_detection(database, template.model_copy(update=changes), 0)
        for hour in range(24 * days):
            span = {"start": end - timedelta(hours=hour + 1), "end": end - timedelta(hours=hour)}
            for number in range(listening):
                add_effort(database, hourly.model_copy(update=span | {"station": f"s{number}", "period": str(hour)}))
        for n in rng.sample(range(1, count), count // 200):
            events.set_verdict(database, events.find_event(database, n), rng.choice(["gibbon", "background"]))
        Dispatcher(HubSettings(), read_places(folder / "places.csv")).note_events(database, time.time())
    store.close()


def answers(folder=None):
    """The slowest of five requests to each address, and the hub's mean CPU time for one. `folder` keeps the store."""
    year = (datetime.now(UTC) - timedelta(days=365)).strftime("since=%Y-%m-%dT00:00Z")
    paths = ["about", "stations", "stations?brief=true", "threats", "incidents", "judged-clips", "events/500000"]
    paths += ["events?before=1000", "events?limit=1000"]
    filters = ["station=s7", "label=chainsaw", "station=s7&label=chainsaw", "verdict=unreviewed", "label=gibbon"]
    filters += ["verdict=rejected&label=chainsaw", "shadow=only", "shadow=beside&label=gibbon&verdict=unreviewed"]
    paths += [f"{part}?{own}" for part in ("events", "count") for own in ("", *filters)]
    paths += ["activity", *(f"activity?{year}&{own}" for own in ("", *filters))]
    with Rig() as rig:
        if not (store := Path(folder or rig.folder / "hub").absolute()).exists():
            fill(store)
        options = ("--broker", rig.broker.url, "--port", 0, "--state-dir", store)
        hub = Site(rig.start("hub", *options, env={"PANTHOOT_PLACES": str(store / "places.csv")})).connected()
        process = psutil.Process(hub.running.process.pid)

        def row(path, times):
            cpu_s, spans_s = sum(process.cpu_times()[:2]), []
            for _ in range(times):
                began = time.monotonic()
                assert hub.request(path)[0] == 200
                spans_s.append(time.monotonic() - began)
            cpu_s = (sum(process.cpu_times()[:2]) - cpu_s) / times
            return f"`{path}`", f"{1000 * max(spans_s):.0f}", f"{1000 * cpu_s:.0f}"

        rows = [row(path, 5) for path in ["/", *(f"/api/{own}" for own in paths)]]
        return rows + [
            row(f"/api/{name}.csv", times) for name, times in (("events", 3), ("incidents", 1), ("occupancy", 1))
        ]


if __name__ == "__main__":
    print_machine()
    if len(sys.argv) == 1:
        print(flood(), end="\n\n", flush=True)
    print_table(["With a million events and 1,000 stations", "ms", "ms of CPU"], answers(*sys.argv[1:]))
