import csv
import json
import sqlite3
import time
from datetime import UTC, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from panthoot_edge.mqtt.link import Received
from panthoot_hub.intake.messages import Intake
from panthoot_hub.service import running_hub
from panthoot_hub.settings import HubSettings
from panthoot_hub.store import detections, events, summaries
from panthoot_hub.store.activity import activity
from panthoot_hub.store.database import Store
from tests.support.hub import Site, numbered, publish, received
from tests.support.messages import DAWN, effort, health
from tests.support.processes import free_port, until
from tests.support.stations import APES, FOREST, GIBBON, Script, station

HOUR = DAWN.replace(minute=0)


@given(st.lists(st.integers(1, 30), max_size=60), st.uuids())
def test_any_order_and_any_repeats_store_each_message_once_and_leave_the_right_gaps(tmp_path, order, name):
    store = Store(tmp_path / f"{name}-{time.monotonic_ns()}")
    ends = {"phase": "end", "end": DAWN + timedelta(seconds=9)}
    messages = [
        effort(n, HOUR, 36) if n > 20 else numbered(n, id=f"s-{(n + 1) // 2}", **{} if n % 2 else ends) for n in order
    ]
    Intake(store).take(list(map(received, messages)))
    with store.reading() as database:
        stored = {row["id"]: row["ended"] for row in events.select_events(database, events.Filter())}
        gaps = {
            seq for first, last in database.execute("SELECT first, last FROM gaps") for seq in range(first, last + 1)
        }
        hour = activity(database, events.Filter(), UTC)["by_hour"][5]
    assert stored == {f"s-{(n + 1) // 2}": n + n % 2 in order for n in order if n <= 20}
    assert gaps == set(range(1, max(order, default=0))) - set(order)
    assert (hour["calls"], hour["listened_h"]) == (len(stored), len({n for n in order if n > 20}) / 100)
    store.close()


def test_what_comes_while_the_hub_is_dead_is_there_when_it_returns(open_hub, stations):
    open_hub().running.kill()
    for seq in range(1, 151):
        publish(stations, numbered(seq, start=DAWN + timedelta(seconds=seq)))
    hub = open_hub()
    newest = until(lambda: (found := hub.events()) and found[0]["id"] == "s-150" and found)
    assert [event["seq"] for event in newest + hub.events(f"before={newest[-1]['n']}")] == list(range(150, 0, -1))


def test_a_message_is_acknowledged_only_once_it_is_stored(broker, stations, tmp_path, monkeypatch):
    add, attempts = detections.add_detection, []

    def fail_once(*arguments, **options):
        attempts.append(1)
        if len(attempts) == 1:
            raise sqlite3.OperationalError("database or disk is full")
        return add(*arguments, **options)

    monkeypatch.setattr(detections, "add_detection", fail_once)
    with (
        running_hub(HubSettings(broker=broker.url, state_dir=tmp_path / "hub")) as hub,
        hub.store.reading() as database,
    ):
        hub.subscriber.subscribed.wait(10)
        publish(stations, numbered(1))
        assert until(lambda: database.execute("SELECT count(*) FROM events").fetchone()[0]) == 1


def test_a_gap_is_asked_for_again_from_the_real_station(open_hub, broker, subscribe, apes, tmp_path):
    reader, hubs = subscribe(broker), []
    delivered_to_another = lambda: until(lambda: len(reader.detections()) == 4)  # noqa: E731
    recovered = lambda: until(lambda: [event["phase"] for event in hubs[0].events()] == ["end"] * 3)  # noqa: E731
    script = Script(GIBBON, GIBBON, delivered_to_another, lambda: hubs.append(open_hub()), GIBBON, FOREST, recovered)
    station([apes], tmp_path, script, broker=broker.url).run()
    assert until(lambda: hubs[0].get("stations")["stations"][0]["state"] == "offline")
    assert hubs[0].get("stations")["stations"][0]["missing_messages"] == 0


def test_bad_messages_are_counted_and_skipped_and_none_speaks_for_another_station(hub, stations):
    good = json.loads(numbered(1).payload())
    changes = [
        {"station": "valley"},
        {"score": "high"},
        {"seq": 2**70},
        {"start": "0001-01-01T00:00Z"},
        {"v": 2},
        {"label": "x" * 70000},
    ]
    for payload in [
        "{",
        b"\xff\x00",
        "[" * 9999,
        json.dumps(good | {"score": float("nan")}),
        *(json.dumps(good | c) for c in changes),
    ]:
        stations.publish("panthoot/ridge/detection", payload)
    for kind in ("status", "health", "effort", "reply", "clip/s-1"):
        stations.publish(f"panthoot/ridge/{kind}", "nonsense")
    publish(stations, numbered(1))
    assert [event["id"] for event in until(hub.events)] == ["s-1"]
    until(lambda: hub.get("about")["skipped_messages"] == 15)
    assert [own["name"] for own in hub.get("stations")["stations"]] == ["ridge"]


@pytest.mark.parametrize(
    ("status", "changes", "after_s", "state", "reason"),
    [
        ("online", {}, 600, "listening", ""),
        ("online", {}, 700, "late", "one is due every 5 min"),
        ("online", {"listening": False, "input": "silent", "problems": ["no signal"]}, 0, "deaf", "no signal"),
        ("online", {"input": "muffled", "problems": ["dull"]}, 0, "deaf", "dull"),
        ("online", {"listening": False, "input": "resting"}, 0, "resting", "schedule"),
        ("offline", {}, 0, "offline", "connection broke"),
        ("offline", {"stopped": True, "sleeps": True}, 0, "offline", "was stopped"),
        ("offline", {"sleeps": True, "interval_s": 3600}, 7000, "listening", ""),
        ("offline", {"sleeps": True, "interval_s": 3600}, 8000, "late", "no word"),
    ],
)
def test_a_stations_state_and_its_reason(tmp_path, status, changes, after_s, state, reason):
    store = Store(tmp_path / "hub")
    Intake(store).take([received(health(**changes)), Received("panthoot/ridge/status", status.encode(), False, 0, 1)])
    with store.reading() as database:
        (found,) = summaries.stations(database, time.time() + after_s)
    assert found["state"] == state
    assert reason in found["reason"]


def test_calls_are_set_against_the_hours_listened_and_no_effort_is_na(open_hub, stations):
    hub, day = open_hub("--timezone", "Asia/Kuching"), HOUR - timedelta(days=9)
    for message in [
        *(effort(1, day, 1800), numbered(2, start=day), numbered(3, start=day), numbered(4, start=day)),
        *(effort(5, day + timedelta(days=1), 0), effort(6, day + timedelta(days=2)), effort(1, day, station="river")),
        numbered(7, start=day, clock_synced=False),
    ]:
        publish(stations, message)
    until(lambda: len(hub.events()) == 4)
    for event, verdict in zip(hub.events()[1:], ["gibbon", "Background"], strict=False):
        hub.get(f"events/{event['n']}/verdict", "PUT", {"verdict": verdict})
    hours = hub.get("activity?station=ridge&label=gibbon")["by_hour"]
    assert hours[13] == {"hour": 13, "calls": 2, "calls_awaiting_effort": 0, "listened_h": 1.5, "calls_per_h": 1.333}
    assert hours[12]["calls_per_h"] is None
    assert [row[3:] for row in csv.reader(hub.text("occupancy.csv").splitlines())][1:] == [
        *(["0.5", "3", "1", "1"], ["NA"] * 4, ["1.0", "0", "0", "0"]),
        *(["1.0", "0", "0", "0"], ["NA"] * 4, ["NA"] * 4),
    ]
    assert [len(hub.events(f"verdict={verdict}")) for verdict in ("confirmed", "rejected", "unreviewed")] == [1, 1, 2]


def test_without_a_broker_the_hub_starts_one_on_loopback(start, cli, scene):
    hub = Site(start("hub", "--port", 0, env={"PANTHOOT_EMBEDDED_PORT": str(port := free_port())})).connected()
    cli("listen", APES, "--input", scene, "--broker", f"127.0.0.1:{port}")
    assert until(lambda: len(hub.events()) == 4)
    assert hub.running.stop() == 0
