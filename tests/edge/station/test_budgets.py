import time
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from panthoot_edge.audio.source import Opened
from panthoot_edge.mqtt import sender
from panthoot_edge.station.timing.clock import Clock
from panthoot_edge.station.timing.schedule import Schedule
from tests.support.processes import until
from tests.support.stations import CHAINSAW, FOREST, GIBBON, RATE, Script, in_background, lasting, station

DANUM = (4.96, 117.8)


def on(schedule, *times):
    return [schedule.is_on(datetime.fromisoformat(time).timestamp()) for time in times]


@pytest.mark.skipif(not hasattr(time, "tzset"), reason="this Python cannot change its own zone")
def test_clock_times_follow_the_stations_zone_through_summer_time_whatever_the_computers(monkeypatch):
    monkeypatch.setenv("TZ", "Pacific/Auckland")
    time.tzset()
    schedule = Schedule(["05:00 to 06:00", "23:30-00:30"], ZoneInfo("Europe/London"), None)
    assert on(schedule, "2027-03-27T05:30Z", "2027-03-27T04:30Z", "2027-03-28T05:30Z", "2027-03-28T04:30Z") == [
        True,
        False,
        False,
        True,
    ]
    assert on(schedule, "2027-01-02T23:29Z", "2027-01-02T23:31Z", "2027-01-03T00:29Z", "2027-01-03T00:31Z") == [
        False,
        True,
        True,
        False,
    ]
    monkeypatch.undo()
    time.tzset()


def test_the_sun_is_that_of_the_stations_place():
    """On this day at Danum it rises at 06:15 and sets at 18:09, at UTC+8."""
    times = [f"2027-01-02T{time}+08:00" for time in ("05:40", "05:50", "09:10", "09:20", "18:20", "03:00")]
    assert on(Schedule(["sunrise-30m to Sunrise+3h"], None, DANUM), *times) == [False, True, True, False, False, False]
    assert on(Schedule(["sunset to sunrise"], None, DANUM), *times) == [True, True, False, False, True, True]
    assert on(Schedule(["sunrise to sunset"], None, (80, 0)), "2027-01-02T12:00Z") == [True]


@pytest.mark.parametrize(
    ("span", "cause"),
    [
        ("05:00 to 09:00", "timezone"),
        ("dawn to dusk", "latitude"),
        ("25:00 to 26:00", "not a span"),
        ("mornings", "not a span"),
    ],
)
def test_a_schedule_never_guesses(span, cause):
    with pytest.raises(ValueError, match=cause):
        Schedule([span], None, None)


@given(
    st.lists(
        st.sampled_from(["05:00", "24:00", "sunrise", "dusk", "+", "-", " to ", "..", "90", "9" * 400, "m", "h", " "]),
        max_size=9,
    )
)
def test_any_span_works_or_is_refused(parts):
    try:
        schedule = Schedule(["".join(parts)], ZoneInfo("UTC"), DANUM)
    except ValueError:
        return
    assert schedule.is_on(1.8e9) in (True, False)


def test_outside_the_schedule_nothing_is_scored_and_no_effort_is_claimed(apes, broker, inbox, tmp_path):
    settings = {"schedule": ["13:01 to 13:02"], "timezone": "+08:00", "start_time": "2027-01-02T05:00Z"}
    station([apes], tmp_path, Script(*[GIBBON, lasting(FOREST, 43)] * 3), broker=broker.url, **settings).run()
    assert until(lambda: inbox.json("effort"))[0]["analysed_s"] == pytest.approx(60, abs=1)
    assert [message["start"][11:18] for message in inbox.detections("end")] == ["05:01:0"]


@pytest.mark.parametrize("trusted", [True, False])
def test_a_microphone_is_closed_while_resting_unless_the_clock_is_untrusted(
    apes, broker, inbox, tmp_path, cleanup, trusted
):
    class Night(Clock):
        synced, now_s = trusted, 0
        offset = property(lambda self: 1_798_848_000 + self.now_s - time.monotonic())  # midnight

    class Microphone:
        is_open = False

        def items(self):
            self.is_open = True
            try:
                yield Opened("microphone", RATE, 1, live=True)
                while True:
                    yield from list(Script(FOREST).items())[1:]
                    time.sleep(0.2)
            finally:
                self.is_open = False

    night, microphone = Night(), Microphone()
    in_background(
        station([apes], tmp_path, microphone, night, broker=broker.url, schedule=["05:00 to 09:00"], timezone="UTC"),
        cleanup,
    )
    assert until(lambda: inbox.json("health"))[-1]["input"] == ("resting" if trusted else "ok")
    assert microphone.is_open != trusted
    night.now_s = 6 * 3600
    until(lambda: microphone.is_open and inbox.json("health")[-1]["listening"])


def test_a_station_that_connects_at_intervals_connects_at_once_for_an_urgent_label(
    apes, broker, inbox, tmp_path, monkeypatch
):
    monkeypatch.setattr(sender, "LINGER_S", 0.1)

    def asleep(times):
        return lambda: until(lambda: inbox.payloads("status").count(b"offline") == times)

    def nothing_was_sent():
        time.sleep(1.5)
        assert inbox.detections() == []

    heard = lambda: until(lambda: {message["label"] for message in inbox.detections()} == {"gibbon", "chainsaw"})  # noqa: E731
    script = Script(FOREST, asleep(1), GIBBON, nothing_was_sent, CHAINSAW, heard, asleep(2))
    assert (
        station([apes], tmp_path, script, broker=broker.url, connect_every_min=60, urgent_labels=["chainsaw"]).run()
        == 0
    )
    assert (inbox.json("health")[0]["sleeps"], inbox.json("health")[0]["interval_s"]) == (True, 3600)


def test_other_alerts_go_at_the_next_interval(apes, broker, inbox, tmp_path, monkeypatch):
    monkeypatch.setattr(sender, "LINGER_S", 0.1)
    script = Script(
        FOREST, lambda: until(lambda: b"offline" in inbox.payloads("status")), GIBBON, lambda: until(inbox.detections)
    )
    assert station([apes], tmp_path, script, broker=broker.url, connect_every_min=0.03).run() == 0
