"""Hours, days and ages, as the hub shows them."""

import csv
import random
import time
from collections import Counter
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from panthoot_edge.journal.journal import Journal
from panthoot_edge.journal.storage import Storage
from panthoot_edge.mqtt.link import Received
from panthoot_edge.station.health.effort import EffortLog, Tally
from panthoot_edge.station.timing.clock import Stamp
from panthoot_hub.store import summaries
from tests.support.hub import numbered, publish
from tests.support.messages import DAWN, MODELS, effort, health
from tests.support.processes import until
from tests.support.stations import APES

HOUR = DAWN.replace(minute=0)
OFFLINE = Received("panthoot/ridge/status", b"offline", False, 0, 1)
expect.set_options(timeout=20_000)


def test_a_call_counts_against_listening_only_once_that_is_reported(office):
    def calls(hour, *minutes):
        return [numbered(100 * hour + own + 9, start=HOUR + timedelta(days=hour, minutes=own)) for own in minutes]

    def figures():
        entry = office.activity()["by_hour"][5]
        return entry["calls"], entry["calls_awaiting_effort"], entry["calls_per_h"]

    today = HOUR + timedelta(days=1)
    office.take(*calls(0, *range(9)), effort(1, HOUR), *calls(1, 1, 5, 19, 25, 30, 35))
    assert figures() == (15, 6, 9)
    office.take(
        health(effort={"period": "p", "start": today, "end": today + timedelta(minutes=20), "analysed_s": 1200})
    )
    assert figures() == (15, 3, 9)
    office.take(effort(2, today, period="p"))
    assert figures() == (15, 0, 7.5)


@pytest.mark.parametrize(
    "name", ["Asia/Kolkata", "Asia/Kathmandu", "Asia/Yangon", "Australia/Lord_Howe", "America/Santiago"]
)
def test_calls_and_listening_fall_in_their_local_hours_and_days(office, name):
    zone, rng, first = ZoneInfo(name), random.Random(0), datetime(2026, 4, 2, tzinfo=UTC)
    starts = [first + timedelta(seconds=rng.randrange(6 * 86400)) for _ in range(300)]
    office.take(*(numbered(seq, start=start) for seq, start in enumerate(starts, 200)))
    office.take(*(effort(hour + 1, first + timedelta(hours=hour)) for hour in range(6 * 24)))

    def local(times):
        return [own for time in times if 3 <= (own := time.astimezone(zone)).day <= 6]

    calls, minutes = local(starts), local(first + timedelta(minutes=minute) for minute in range(6 * 1440))
    days = {"first_day": "2026-04-03", "last_day": "2026-04-06"}
    found = office.activity(zone, **days)
    assert len(office.events(zone, **days)) == len(calls)
    for entries, key, of in (("by_hour", "hour", lambda t: t.hour), ("by_day", "date", lambda t: str(t.date()))):
        count, listened = Counter(map(of, calls)), Counter(map(of, minutes))
        assert {entry[key]: (entry["calls"], entry["listened_h"]) for entry in found[entries]} == {
            own: (count[own], listened[own] / 60) for own in listened
        }


def test_a_schedule_that_begins_within_a_utc_hour_is_charted_where_it_was(office, tmp_path):
    journal, tally = Journal(Storage(tmp_path, "pi")), Tally()
    log, first = EffortLog("ridge", journal, tally, lambda: MODELS), datetime(2027, 1, 1, 18, tzinfo=UTC).timestamp()
    for second in range(3601):
        tally.analysed_s += second > 1800  # from midnight in India
        log.tick(Stamp(first + second, True))
    office.take(
        *(Received(own.topic, own.payload.encode(), False, 0, 1) for own in journal.waiting("panthoot/ridge/effort", 9))
    )
    zone = ZoneInfo("Asia/Kolkata")
    assert {
        entry["hour"]: entry["listened_h"] for entry in office.activity(zone)["by_hour"] if entry["listened_h"]
    } == {0: 0.5}
    with office.store.reading() as database:
        assert [row["effort_h"] for row in summaries.occupancy(database, zone).rows()] == ["NA", 0.5]


def test_the_pages_days_are_those_of_the_hubs_zone_in_summer_and_in_winter(open_hub, stations, page):
    hub = open_hub("--timezone", "CET")
    times = ["01-09T22:30", "01-09T23:30", "01-10T22:30", "07-09T22:30", "07-10T21:30", "07-10T22:30"]
    for seq, own in enumerate(times, 1):
        publish(stations, numbered(seq, start=datetime.fromisoformat(f"2026-{own}Z")))
    page.goto(hub.url)
    for day in ("2026-01-10", "2026-07-10"):
        page.fill("[name=first_day]", day)
        page.fill("[name=last_day]", day)
        expect(page.locator("#events .when")).to_have_text([f"{day} 23:30:00", f"{day} 00:30:00"])


def reports(office, arrivals, *, clock_behind_s=0, **changes):
    """Health made at one second of a station's life and received at another. Gives its age and state at the last."""
    began = time.time()
    for made_s, arrived_s in arrivals:
        own = datetime.fromtimestamp(began + made_s - clock_behind_s, UTC)
        office.take(health(time=own, uptime_s=made_s, **changes), at=began + arrived_s)
    (found,) = office.stations(now := began + arrivals[-1][1])
    return round(now - datetime.fromisoformat(found["last_seen"]).timestamp()), found["state"]


@pytest.mark.parametrize(
    "clock", [{}, {"clock_behind_s": 5000}, {"clock_behind_s": -5000}, {"clock_behind_s": 1e8, "clock_synced": False}]
)
def test_what_waited_for_the_hub_all_night_is_dated_to_when_it_was_said(office, clock):
    assert reports(office, [(0, 0), (300, 300), (600, 30600), (900, 30600), (1200, 30601)], **clock) == (29401, "late")


@pytest.mark.parametrize("clock", [{"clock_behind_s": 5000}, {"clock_behind_s": 1e8, "clock_synced": False}])
def test_a_living_station_with_a_wrong_clock_is_not_taken_for_dead(office, clock):
    assert reports(office, [(0, 0), (300, 301)], **clock) == (0, "listening")


def test_a_station_that_came_and_died_while_the_hub_was_off_was_not_heard_just_now(office):
    night = datetime.now(UTC) - timedelta(hours=9)
    online = Received("panthoot/ridge/status", b"online", False, 0, 1)
    office.take(online, health(time=night), numbered(1, start=night + timedelta(hours=1)), OFFLINE)
    assert office.stations()[0]["reason"] == "its connection broke; last heard 8 h ago"


@pytest.mark.parametrize(
    ("then", "after_s", "going_on"),
    [([], 0, True), ([], 700, False), ([OFFLINE], 0, False), ([{"stream": "new-card", "uptime_s": 0}], 0, False)],
)
def test_an_event_goes_on_only_while_its_station_lives(office, then, after_s, going_on):
    office.take(health(), numbered(1, start=datetime.now(UTC) - timedelta(seconds=5)))
    office.take(*(health(**own) if isinstance(own, dict) else own for own in then))
    with office.store.reading() as database:
        assert summaries.is_going_on(database, office.events()[0], time.time() + after_s) == going_on


def test_the_page_shows_stations_that_never_called_and_the_end_of_a_dead_ones_event(open_hub, stations, page, tmp_path):
    (tmp_path / "places.csv").write_text("name,place\nridge,North\nriver,Ford\nswamp,\ntrail,\n")
    page.goto(open_hub(env={"PANTHOOT_PLACES": "places.csv"}).url)
    publish(stations, health())
    publish(stations, numbered(1, label="chainsaw", start=datetime.now(UTC)))
    expect(page.locator("#summary")).to_have_text("3 offline · 1 listening")
    expect(page.locator("#stations li").first).to_have_text("offlineriverFordit has never called")
    expect(page.locator("#events .verdict")).to_have_text("going on")
    stations.publish(OFFLINE.topic, OFFLINE.payload)
    expect(page.locator("#events .verdict")).to_have_text("end unknown")


def test_a_replay_is_shown_and_marked_but_only_a_file_with_its_true_time_counts(hub, broker, cli, scene, page):
    def play(name, *more):
        cli("listen", APES, "--input", scene, "--broker", broker.url, "--station", name, *more)
        until(lambda: any(own["name"] == name and own["state"] == "offline" for own in hub.get("stations")["stations"]))
        days = hub.get("activity")["by_day"]
        sites = {row["site"] for row in csv.DictReader(hub.text("occupancy.csv").splitlines())}
        return sum(day["calls"] for day in days), sum(day["listened_h"] for day in days), sites

    assert play("laptop") == (0, 0, set())
    page.goto(hub.url)
    expect(page.locator("#events .station", has_text="replay on laptop")).to_have_count(4)
    expect(page.locator("#stations li")).to_contain_text("a file played as a test")
    assert {row["replay"] for row in csv.DictReader(hub.text("events.csv").splitlines())} == {"True"}
    assert play("ridge", "--start-time", "2027-01-02T05:00:00Z") == (4, 0.017, {"ridge"})
    assert [event.get("replay") for event in hub.events("station=ridge")] == [None] * 4
