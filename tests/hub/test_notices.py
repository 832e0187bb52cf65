import json
import sqlite3
import time
from contextlib import ExitStack, closing
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import jinja2
import pytest

from panthoot_edge.audio.source import Lost, pause
from panthoot_hub import service
from panthoot_hub.notify import sender
from panthoot_hub.settings import HubSettings
from tests.support.hub import Phone, numbered, publish
from tests.support.messages import health
from tests.support.processes import free_port, until
from tests.support.stations import CHAINSAW, GIBBON, Script, in_background, station

PLACES = "name;place;latitude;longitude\nridge;East ridge;4,96;117,8\nspur;;4,965;117,8\nriver;River camp;5,2;117,8\n"


@pytest.fixture
def run_hub(broker, tmp_path, monkeypatch):
    monkeypatch.setattr(sender, "DIGEST_QUIET_S", 1)
    monkeypatch.setattr(service, "STATIONS_EVERY_S", 0)
    (tmp_path / "places.csv").write_text(PLACES)
    with ExitStack() as stack:

        def launch(*routes, **more):
            stack.close()
            where = {"state_dir": tmp_path / "hub", "places": tmp_path / "places.csv", "timezone": "Asia/Kuching"}
            settings = HubSettings(broker=broker.url, notify=routes, fault_grace_s=0.5, **where, **more)
            stack.enter_context(service.running_hub(settings)).subscriber.subscribed.wait(10)

        yield launch


class Waiting:
    def items(self):
        yield Lost("it is unplugged")
        yield from pause(60)


def ago(**span):
    return datetime.now(UTC) - timedelta(**span)


def test_alerts_are_routed_and_say_the_place_the_local_time_and_their_age(run_hub, stations):
    rangers, river = Phone(), Phone()
    run_hub({"url": rangers.url, "labels": ["Chainsaw"]}, {"url": river.url, "stations": ["river"]})
    publish(stations, numbered(1))
    publish(stations, numbered(2, label="chainsaw", start=(start := ago(minutes=3))))
    publish(stations, numbered(1, station="river", start=ago(seconds=5)))
    until(lambda: rangers.rings and river.rings)
    local = start.astimezone(ZoneInfo("Asia/Kuching"))
    assert rangers.rings == [
        f"chainsaw at East ridge (ridge): {local:%H:%M} +08 on {local.day} {local:%b}, 3 min ago. Score 0.90."
    ]
    assert [ring.partition(":")[0] for ring in river.rings] == ["gibbon at River camp (river)"]


def test_one_chorus_among_neighbours_rings_once(run_hub, stations):
    run_hub({"url": (phone := Phone()).url})
    for name in ("ridge", "spur", "river", "unplaced"):
        publish(stations, numbered(1, station=name, start=ago(seconds=9)))
    publish(stations, numbered(2, station="spur", label="chainsaw", start=ago(seconds=9)))
    until(lambda: phone.rings and "chainsaw" in phone.rings[-1])
    assert [ring.partition(":")[0].split()[-1] for ring in phone.rings] == ["(ridge)", "(river)", "unplaced", "spur"]


def test_a_late_backlog_is_one_digest_behind_the_new_alert(run_hub, stations):
    run_hub({"url": (phone := Phone()).url})
    for seq in range(1, 41):
        publish(stations, numbered(seq, start=ago(hours=3 + seq)))
    publish(stations, numbered(41, label="chainsaw", start=ago(seconds=1)))
    until(lambda: len(phone.rings) == 2)
    assert phone.rings[0].startswith("chainsaw at")
    assert phone.rings[1].startswith("40 x gibbon at East ridge (ridge), last at")
    assert phone.rings[1].endswith("4 h ago")


def test_a_hub_that_comes_late_fetches_old_news_quietly_but_tells_what_a_dead_link_held_up(
    run_hub, apes, broker, subscribe, cleanup, tmp_path
):
    watch = subscribe(broker, topic="panthoot/+/detection")
    station([apes], tmp_path, Script(GIBBON), broker=broker.url, start_time=ago(hours=3)).run()
    until(lambda: watch.detections("end"))
    dead_link = f"mqtt://127.0.0.1:{free_port()}"
    station([apes], tmp_path, Script(CHAINSAW), broker=dead_link, start_time=ago(seconds=0)).run()

    run_hub({"url": (phone := Phone()).url}, late_s=0.001)
    in_background(station([apes], tmp_path, Waiting(), broker=broker.url), cleanup)
    with closing(sqlite3.connect(tmp_path / "hub/hub.sqlite")) as store:
        judged = "SELECT label FROM events WHERE n <= (SELECT value FROM meta WHERE key = 'notified')"
        until(lambda: sorted(store.execute(judged)) == [("chainsaw",), ("gibbon",)])
        until(lambda: not store.execute("SELECT * FROM notices").fetchall())
    assert [ring.split()[0] for ring in phone.rings] == ["chainsaw"]


def test_a_notice_is_tried_again_and_survives_a_restart(run_hub, stations):
    run_hub(route := {"url": (phone := Phone(failures=2)).url})
    publish(stations, numbered(1, start=ago(seconds=1)))
    until(lambda: phone.failures == 1)
    run_hub(route)
    until(lambda: phone.rings)
    time.sleep(0.6)
    assert len(phone.rings) == 1


def test_the_technician_hears_once_of_a_deaf_station_and_of_its_recovery(run_hub, stations):
    run_hub({"url": (phone := Phone()).url, "technician": True})
    publish(stations, health(listening=False, input="silent", problems=["the input gives no signal"]))
    publish(stations, numbered(1, start=ago(seconds=1)))
    until(lambda: phone.rings)
    time.sleep(0.6)
    publish(stations, health())
    until(lambda: len(phone.rings) == 2)
    assert phone.rings == [
        "East ridge (ridge) is deaf: the input gives no signal",
        "East ridge (ridge) is listening again",
    ]


@pytest.mark.parametrize("entry", ["url: nonsense://hunter2", "{url: 'json://hunter2', lables: x}", "json://hunter2"])
def test_a_wrong_address_is_refused_without_showing_it(refused, tmp_path, stopped_broker, entry):
    (tmp_path / "hub.yaml").write_text(f"broker: {stopped_broker.url}\nnotify:\n  - {entry}\n")
    assert "hunter2" not in refused("hub", "--config", "hub.yaml")


def test_home_assistant_discovers_a_sensor_for_each_label(apes, broker, subscribe, tmp_path):
    home = subscribe(broker, topic="#")
    station([apes], tmp_path, Script(GIBBON), broker=broker.url, home_assistant=True).run()
    until(lambda: b"offline" in home.payloads("status"))
    sensors = {sensor["name"]: sensor for sensor in map(json.loads, home.payloads("config"))}
    assert sorted(sensors) == ["Listening", "chainsaw", "chimpanzee", "gibbon"]
    states = {
        name: [jinja2.Template(sensors[name]["value_template"]).render(value_json=m) for m in home.detections()]
        for name in ("gibbon", "chainsaw")
    }
    assert states == {"gibbon": ["ON", "OFF"], "chainsaw": ["", ""]}
