"""The hub under load, and with a large store: `make faults`."""

import random
import sqlite3
import time
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta

import psutil
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from benchmarks.common import print_machine, print_table
from benchmarks.faults import Rig
from panthoot_edge.mqtt.link import Received
from panthoot_hub.intake.messages import Intake
from panthoot_hub.store import events
from panthoot_hub.store.database import Store
from panthoot_hub.store.detections import add_detection
from panthoot_hub.store.effort import add_effort
from tests.support.hub import Site, numbered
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


def fill(folder, count=1_000_000, stations=50, days=365):
    """Events spread over a year, and each station's effort in each of its hours."""
    rng, store, end = random.Random(0), Store(folder), datetime.now(UTC).replace(minute=0, second=0, microsecond=0)
    Intake(store).take(
        [
            Received(f"panthoot/s{n}/health", health(station=f"s{n}").payload().encode(), False, 0, 1)
            for n in range(1000)
        ]
    )
    template, hourly = numbered(1), effort(1, end)
    with store.writing() as database:
        database.execute("PRAGMA cache_size = -1000000")
        for number in range(count):
            start = end - timedelta(days=days * (1 - number / count))
            label = rng.choices(["gibbon", "chimpanzee", "chainsaw"], [80, 19.99, 0.01])[0]
            changes = {"station": f"s{rng.randrange(stations)}", "id": str(number), "label": label, "start": start}
            add_detection(database, template.model_copy(update=changes), 0)
        for hour in range(24 * days):
            span = {"start": end - timedelta(hours=hour + 1), "end": end - timedelta(hours=hour)}
            for number in range(stations):
                add_effort(database, hourly.model_copy(update=span | {"station": f"s{number}", "period": str(hour)}))
        for n in rng.sample(range(1, count), count // 200):
            events.set_verdict(database, events.find_event(database, n), rng.choice(["gibbon", "background"]))
    store.close()


def answers():
    """The slowest of five requests to each address."""
    year = (datetime.now(UTC) - timedelta(days=365)).strftime("since=%Y-%m-%dT00:00Z")
    paths = ["about", "stations", "events", "events?before=1000", "events?station=s7", "events?label=chainsaw"]
    paths += ["events?station=s7&label=chainsaw", "events?verdict=unreviewed", "events?verdict=rejected&label=chainsaw"]
    paths += ["activity", f"activity?{year}", f"activity?station=s7&label=gibbon&{year}", "events/500000"]
    with Rig() as rig:
        fill(rig.folder / "hub")
        hub = open_hub(rig)

        def milliseconds(path):
            began = time.monotonic()
            assert hub.request(path)[0] == 200
            return 1000 * (time.monotonic() - began)

        rows = [
            (f"`{path}`", f"{max(map(milliseconds, [path] * 5)):.0f}") for path in ["/", *(f"/api/{p}" for p in paths)]
        ]
        return rows + [
            (f"`/api/{name}.csv` (a download)", f"{milliseconds(f'/api/{name}.csv'):.0f}")
            for name in ("occupancy", "events")
        ]


if __name__ == "__main__":
    print_machine()
    print(flood(), end="\n\n", flush=True)
    print_table(["With a million events", "ms"], answers())
