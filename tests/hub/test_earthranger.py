import io
import shutil
import threading

import pytest
import soundfile

from panthoot_edge.audio.excerpt import flac_of
from panthoot_hub.notify import earthranger_site
from panthoot_hub.store import clips, incidents
from tests.support.earthranger import TOKEN
from tests.support.processes import until
from tests.support.stations import CHAINSAW, RATE


def deliver(hub):
    def fetch_clip(event):
        with hub.store.writing() as database:
            clips.keep(hub.store, database, event["station"], event["id"], flac_of(CHAINSAW[:, None], RATE, RATE))

    return hub.deliver(fetch_clip)


def settle(hub):
    until(lambda: not hub.rows("SELECT * FROM earthranger WHERE due OR NOT clip_done"))


def test_an_incident_is_one_event_with_place_time_and_clip_and_follows_what_rangers_do(patrol, earthranger):
    deliver(hub := patrol({"url": earthranger.url}))
    first = hub.hear(ago_s=9, level_db=-40)
    hub.hear("spur", ago_s=4, level_db=-20), hub.hear(label="gibbon")
    settle(hub)
    (event,) = earthranger.events
    assert (event["title"], event["state"], event["priority"]) == ("chainsaw at East ridge (ridge)", "new", 300)
    assert event["location"] == {"latitude": 4.96, "longitude": 117.8}
    assert event["time"] == first.model_dump(mode="json")["start"]
    assert [line.split(", ")[-1] for line in event["message"].splitlines()[:2]] == [
        "first. Score 0.90.",
        "loudest. Score 0.90.",
    ]
    assert soundfile.info(io.BytesIO(event["files"][0]["content"])).duration == 5

    event["priority"] = 100  # somebody there changed it
    hub.do(incidents.take, 1, "Ana", hub.now), settle(hub)
    assert event["state"] == "active"
    hub.do(incidents.close, 1, "found", hub.now, by="Ana", note="Two stumps"), settle(hub)
    assert (event["state"], event["priority"], len(earthranger.events)) == ("resolved", 100, 1)
    assert "Closed by Ana: found chainsaw. Two stumps" in event["message"]


@pytest.mark.parametrize("trouble", ["lost", 502, 401])
def test_each_thing_arrives_once_though_every_request_fails_once_and_the_hub_restarts(
    patrol, earthranger, trouble, caplog
):
    tried = set()
    earthranger.trouble = lambda *request: None if request in tried else tried.add(request) or trouble
    stop = deliver(hub := patrol({"url": earthranger.url}))
    hub.hear()
    until(lambda: ("POST", "events") in tried)
    stop()
    hub.do(incidents.close, 1, "false_alarm", hub.now, by="Ana")
    deliver(hub), settle(hub)
    (event,) = earthranger.events
    assert (len(earthranger.providers), len(earthranger.sources), len(event["files"])) == (1, 1, 1)
    assert (event["state"], 409 in earthranger.statuses) == ("resolved", trouble == "lost")
    assert "its events wait" in caplog.text
    assert TOKEN not in caplog.text


def test_a_hub_that_lost_its_store_makes_no_second_event(patrol, earthranger):
    hub = patrol({"url": earthranger.url, "clips": False})
    message, stop = hub.hear(), deliver(hub)
    settle(hub), stop(), hub.close(), shutil.rmtree("hub")
    deliver(hub := patrol({"url": earthranger.url, "clips": False}))
    hub.take(message), hub.wait(0), settle(hub)
    assert (len(earthranger.events), earthranger.statuses.count(409), earthranger.events[0]["files"]) == (1, 1, [])


def test_a_site_that_hangs_or_refuses_a_clip_holds_up_no_event(patrol, earthranger, monkeypatch, cleanup):
    monkeypatch.setattr(earthranger_site, "PATIENCE_S", 0.5)
    cleanup((released := threading.Event()).set)
    hangs = [True]

    def trouble(method, path):
        if hangs and hangs.pop():
            return released.wait(60) and "lost"
        return 400 if method == "POST" and path.endswith("files/") else None

    earthranger.trouble = trouble
    deliver(hub := patrol({"url": earthranger.url, "labels": "gibbon"}))
    hub.hear("unplaced", "gibbon"), hub.hear("river", "gibbon"), settle(hub)
    assert sorted(("location" in event, event["files"]) for event in earthranger.events) == [(False, []), (True, [])]
