"""From alerts to incidents, and who is rung for them when."""

from pathlib import Path

import pytest

from panthoot_edge.common.errors import PanthootError
from panthoot_edge.protocol.messages import ModelInUse
from panthoot_hub.notify.notices import Dispatcher
from panthoot_hub.store import events, incidents
from tests.support.hub import Phone
from tests.support.messages import health
from tests.support.processes import free_port, until

RANGERS, WARDEN = {"url": "json://127.0.0.1/rangers"}, {"url": "json://127.0.0.1/warden", "escalate_after_s": 1200}


def hearers(hub):
    return [[station["name"] for station in incident["stations"]] for incident in hub.incidents()]


def test_neighbours_make_one_incident_that_does_not_spread_across_the_park(patrol):
    hub = patrol(RANGERS)
    for ago_s, name in zip((9, 8, 7, 6, 5, 4), ("ridge", "spur", "knoll", "peak", "river", "unplaced"), strict=True):
        hub.hear(name, ago_s=ago_s)
    hub.hear("spur", "gibbon")
    assert hearers(hub) == [["ridge", "spur", "knoll"], ["peak"], ["river"], ["unplaced"], ["spur"]]
    assert hub.rings() == ["!" * 5]


def test_a_threat_goes_on_while_it_is_heard_and_a_chorus_does_not(patrol):
    hub = patrol()
    for pause_s in (0, 100, 1700, 1900):
        hub.wait(pause_s)
        hub.hear(label="Chainsaw"), hub.hear(label="gibbon")
    counts = [(own["label"], own["threat"], own["stations"][0]["alerts"]) for own in hub.incidents()]
    assert sorted(counts) == [("Chainsaw", True, 1), ("Chainsaw", True, 3), *[("gibbon", False, n) for n in (1, 1, 2)]]


@pytest.mark.parametrize(
    ("ridge", "spur", "leaders"),
    [
        ({"ago_s": 9, "level_db": -40}, {"ago_s": 5, "level_db": -30}, ("ridge", "spur", None)),
        ({"ago_s": 6, "level_db": -31}, {"ago_s": 5, "level_db": -30}, (None, None, None)),
        ({"ago_s": 9, "score": 0.99}, {"clock_synced": False, "level_db": -9}, (None, None, "ridge")),
    ],
)
def test_first_and_loudest_are_named_only_where_clocks_and_levels_can_tell(patrol, ridge, spur, leaders):
    (hub := patrol()).hear("spur", **spur), hub.hear("ridge", **ridge)
    (incident,) = hub.incidents()
    assert (incident["first"], incident["loudest"], incident["clearest"]) == leaders
    assert "position" not in incident


def test_a_replay_and_a_model_in_shadow_make_no_incident_and_ring_nobody(patrol):
    hub = patrol(RANGERS)
    hub.hear(replay=True), hub.hear(shadow=True)
    assert (hub.incidents(), hub.rings()) == ([], [""])
    assert [len(hub.events(shadow=kind)) for kind in (None, "only", "beside")] == [1, 1, 2]


def test_a_threat_that_nobody_takes_rings_again_and_then_rings_someone_else_once_each(patrol):
    hub, rings = patrol(RANGERS, WARDEN), []
    hub.hear(), hub.hear(label="gibbon")
    for _ in range(6):
        hub.wait(301)
        hub.dispatcher = Dispatcher(hub.settings, hub.places)  # a restart
        rings.append(hub.rings())
    assert rings == [["!!", ""], ["!!?", ""], ["!!?", ""], ["!!?", "?"], ["!!?", "?"], ["!!?", "?"]]


@pytest.mark.parametrize("answer", ["taken", "closed", "rejected"])
def test_a_threat_that_somebody_has_answered_rings_no_more(patrol, answer):
    (hub := patrol(RANGERS, WARDEN)).hear()
    {
        "taken": lambda: hub.do(incidents.take, 1, "Ana", hub.now),
        "closed": lambda: hub.do(incidents.close, 1, "found", hub.now, by="Ana"),
        "rejected": lambda: hub.do(lambda store, _: events.set_verdict(store, hub.events()[0], "background"), 1),
    }[answer]()
    hub.wait(1300)
    assert (hub.rings(), hub.incidents()[0]["state"]) == (["!", ""], answer)
    hub.hear()
    assert (hub.rings(), len(hub.incidents())) == ((["!", ""], 1) if answer == "taken" else (["!!", ""], 2))


def test_the_second_ranger_is_told_of_the_first_and_what_is_given_back_rings_again(patrol):
    (hub := patrol(RANGERS)).hear()
    hub.do(incidents.take, 1, "Ana", hub.now), hub.do(incidents.take, 1, "Ana", hub.now)
    with pytest.raises(PanthootError, match="Ana has already taken"):
        hub.do(incidents.take, 1, "Ben", hub.now)
    hub.do(incidents.take, 1, "Ben", hub.now, over=True)
    hub.wait(7200)
    hub.do(incidents.give_back, 1, hub.now)
    hub.wait(601)
    assert hub.rings() == ["!?"]


def test_an_old_backlog_and_a_hub_that_was_off_all_night_send_no_reminders(patrol):
    hub = patrol(RANGERS, WARDEN)
    hub.hear(ago_s=86400)
    hub.wait(1300)
    hub.hear("river")
    hub.wait(8 * 3600)
    assert hub.rings() == ["!!", ""]


@pytest.mark.parametrize(
    ("outcome", "label", "verdict"),
    [
        ("found", None, "chainsaw"),
        ("found", "boat", "boat"),
        ("nothing_found", None, "?"),
        ("false_alarm", None, "background"),
    ],
)
def test_the_outcome_is_the_verdict_of_each_alert_that_nobody_has_judged_until_it_is_reopened(
    patrol, outcome, label, verdict
):
    (hub := patrol()).hear(ago_s=9), hub.hear("spur", ago_s=8)
    hub.do(lambda store, _: events.set_verdict(store, events.find_event(store, 1), "chainsaw"), 1)
    for _ in "12":
        hub.do(incidents.close, 1, outcome, hub.now, by="Ana", label=label)
    with pytest.raises(PanthootError, match="Ana has already closed"):
        hub.do(incidents.close, 1, outcome, hub.now, by="Ben")
    hub.hear("knoll", ago_s=7)
    assert hub.rows("SELECT verdict FROM events") == [("chainsaw",), (verdict,), (verdict,)]
    hub.do(incidents.reopen, 1)
    assert hub.rows("SELECT verdict FROM events") == [("chainsaw",), (None,), (None,)]
    assert hub.incidents()[0]["state"] == "open"


def test_a_route_waits_for_its_least_score_and_duration(patrol):
    hub = patrol(RANGERS | {"min_score": 0.95}, {"url": "json://127.0.0.1/long", "min_duration_s": 30})
    hub.end(hub.hear(ago_s=8, score=0.8), 8, score=0.9)
    hub.wait(60)
    assert hub.rings() == ["", ""]
    hub.end(hub.hear(ago_s=8, score=0.8), 8, score=0.97)
    hub.hear("river")
    hub.wait(30)
    assert hub.rings() == ["!", ""]
    hub.wait(9)
    assert hub.rings() == ["!", "!"]
    hub.end(hub.hear("peak", ago_s=7200), 5)  # from a backlog, in which the end follows the start at once
    hub.wait(9)
    assert hub.rings() == ["!", "!"]


def test_coordinates_and_a_link_go_only_where_they_are_asked_for_and_a_needless_reminder_nowhere(patrol):
    plain, full = Phone(), Phone()
    asking = {"url": full.url, "labels": "chainsaw", "coordinates": True, "link": True}
    hub = patrol({"url": plain.url}, asking, {"url": full.url}, page_url="https://hub.example.org/")
    hub.hear(), hub.hear(label="gibbon"), hub.hear("river")
    hub.wait(601)
    hub.do(incidents.take, 3, "Ana", hub.now)
    hub.deliver()
    until(lambda: not hub.rows("SELECT * FROM notices"))
    assert [ring.partition(" at ")[0] for ring in full.rings] == [
        "chainsaw",
        "gibbon",
        "chainsaw",
        "Not taken: chainsaw",
    ]
    assert full.rings[0].endswith("The station is at 4.96000, 117.80000. https://hub.example.org/?incident=1")
    assert [ring for ring in (*plain.rings, full.rings[1]) if "117.8" in ring or "http" in ring] == []


@pytest.mark.parametrize(("form", "markup"), [("html", "<b>"), ("markdown", "[x](")])
def test_markup_in_a_name_stays_text_in_a_notice(patrol, form, markup):
    hub = patrol({"url": f"{(phone := Phone()).url}?format={form}"})
    hub.hear(label="<b>saw</b> [x](y)")
    hub.deliver()
    assert "saw" in until(lambda: phone.rings)[0]
    assert markup not in phone.rings[0] + phone.titles[0]


def test_the_technician_hears_once_of_a_label_that_no_station_can_raise(patrol, caplog):
    routes = RANGERS | {"labels": "Gibbon, chainsaw", "stations": "ridge, rigde"}, RANGERS | {"technician": True}
    hub, saws = patrol(*routes), [ModelInUse(id="g", calibrated=True, thresholds={"chainsaw": 0.9})]
    hub.wait(0)
    assert hub.faults.route_problems == {}
    hub.take(health(shadows=saws, interval_s=9000), health(station="river", models=saws, interval_s=9000))
    for own in (hub, patrol(*routes)):
        own.wait(0), own.wait(301), own.wait(301)
    assert [text for (text,) in hub.rows("SELECT text FROM notices")] == list(hub.faults.route_problems)
    station, label = hub.faults.route_problems
    assert station == "Notify entry 1 names the station 'rigde', which is unknown. Did you mean 'ridge'?"
    assert "the label 'chainsaw', which none of its stations can raise. They listen for gibbon." in label in caplog.text
    hub.take(health(models=saws + health().models))
    hub.wait(0)
    assert list(hub.faults.route_problems) == [station]


def test_test_notices_tries_every_route_and_says_which_fail(cli, earthranger, office):
    def run(*entries, status=0):
        Path("hub.yaml").write_text("state_dir: hub\nnotify:\n" + "".join(f"  - {entry}\n" for entry in entries))
        return cli("hub", "--config", "hub.yaml", "--test-notices", status=status)

    good = [f"url: {(phone := Phone()).url}", f"{{url: '{phone.url}', technician: true}}", f"url: {earthranger.url}"]
    result = run(*good)
    assert (result.out.count(": delivered."), len(phone.rings)) == (3, 2)
    assert [(event["title"], event["state"]) for event in earthranger.events] == [("Panthoot test", "resolved")]
    office.take(health())
    result = run(
        f"{{url: 'json://127.0.0.1:{free_port()}/hunter2', labels: chainsaw}}", f"url: {earthranger.url}x", status=1
    )
    for words in (
        "entry 1: NOT delivered",
        "'acoustic_alertx' does not exist",
        "'chainsaw', which no station can raise",
    ):
        assert words in result.out
    assert "hunter2" not in result.out + result.err


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ("{url: 'json://127.0.0.1/hunter2', link: true}", "set page_url"),
        ("{url: 'json://127.0.0.1/hunter2', escalate_after_s: 60}", "add an entry that is rung before it"),
        ("url: earthranger://hunter2@127.0.0.1", "earthranger://TOKEN@park.example.org/EVENT_TYPE"),
    ],
)
def test_a_route_that_cannot_work_is_refused(refused, entry, words):
    Path("hub.yaml").write_text(f"notify:\n  - {entry}\n")
    assert words in (text := refused("hub", "--config", "hub.yaml", "--test-notices"))
    assert "hunter2" not in text
