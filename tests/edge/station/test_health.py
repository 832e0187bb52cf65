import signal
import socket
import subprocess
import time
from datetime import datetime

import numpy as np
import psutil
import pytest
import soxr

from panthoot_edge import __version__, scan
from panthoot_edge.demo.sounds import forest
from panthoot_edge.station import machine
from panthoot_edge.station.timing import clock
from panthoot_edge.station.timing.timeline import Timeline
from tests.support import sounds
from tests.support.processes import linux_only, until
from tests.support.stations import APES, CHAINSAW, FOREST, GIBBON, ON_THE_HOUR, RATE, Script, lasting, station

START = "2027-01-02T05:59:00Z"


def run(apes, broker, inbox, tmp_path, *steps, **settings):
    inbox.messages.clear()
    station([apes], tmp_path, Script(*steps), broker=broker.url, **settings).run()
    until(lambda: b"offline" in inbox.payloads("status"))
    return inbox.json("health")[-1]


def test_health_is_retained_and_tells_what_a_technician_needs(apes, broker, inbox, subscribe, tmp_path):
    run(
        apes,
        broker,
        inbox,
        tmp_path,
        GIBBON,
        lambda: until(lambda: any(h["listening"] for h in inbox.json("health"))),
        start_time=ON_THE_HOUR,
    )
    later = subscribe(broker)
    (health,) = until(lambda: later.json("health"))
    assert (health["analysed_s"], health["dropped_s"], health["input"], health["problems"]) == (17, 0, "ok", [])
    assert (health["seq"], health["mqtt"], health["version"], health["models"][0]["id"]) == (
        3,
        "5",
        __version__,
        apes.id,
    )
    assert (health["listening"], health["stopped"]) == (False, True)
    assert -60 < health["level_db"] < -20
    assert health["disk_free_mb"] > 0 < health["clips_mb"]
    assert {"clock_synced", "outbox", "oldest_waiting_seq", "cpu_load"} <= set(health)


def test_health_comes_at_its_interval(start, broker, inbox):
    options = {"stdin": subprocess.PIPE, "env": {"PANTHOOT_HEALTH_INTERVAL_S": "1"}}
    daemon = start("listen", APES, "--input", "-", "--rate", RATE, "--broker", broker.url, **options)
    daemon.process.stdin.write((FOREST * 32767).astype("<i2").tobytes())
    daemon.process.stdin.flush()
    assert until(lambda: len({health["uptime_s"] for health in inbox.json("health")}) >= 3)


def test_a_pipe_that_stops_without_an_error_is_not_called_listening(start, broker, inbox):
    daemon = start("listen", APES, "--input", "-", "--rate", RATE, "--broker", broker.url, stdin=subprocess.PIPE)
    daemon.process.stdin.write((FOREST * 32767).astype("<i2").tobytes())
    daemon.process.stdin.flush()
    until(lambda: [health["listening"] for health in inbox.json("health")][-2:] == [True, False])
    assert inbox.json("health")[-1]["input"] == "missing"


@pytest.mark.parametrize(
    ("fault", "samples"),
    [
        ("silent", np.zeros(1)),
        ("silent", np.full(1, 0.2)),
        ("silent", np.full(1, np.nan)),
    ],
)
def test_a_broken_input_is_reported_within_a_minute_and_raises_no_alert(apes, broker, inbox, tmp_path, fault, samples):
    said = lambda: until(lambda: any(h["input"] == fault and not h["listening"] for h in inbox.json("health")))  # noqa: E731
    health = run(apes, broker, inbox, tmp_path, lasting(samples.astype(np.float32), 30), said)
    assert (health["analysed_s"], health["deaf_s"], inbox.detections()) == (0, 30, [])


@pytest.mark.parametrize("gain", [40, 500])
def test_a_chainsaw_so_near_that_it_clips_is_one_whole_event_as_in_a_scan(apes, broker, inbox, tmp_path, gain):
    saw = lasting(np.clip(CHAINSAW * gain, -1, 1), 60)
    health = run(apes, broker, inbox, tmp_path, FOREST, saw)
    (scanned,) = scan(apes, sounds.write(tmp_path / "saw.wav", np.r_[FOREST, saw], RATE, "FLOAT"))
    (end,) = inbox.detections("end")
    lasted = datetime.fromisoformat(end["end"]) - datetime.fromisoformat(end["start"])
    assert (end["label"], lasted.total_seconds()) == ("chainsaw", pytest.approx(scanned.end_s - scanned.start_s))
    assert lasted.total_seconds() > 58
    assert (health["input"], health["deaf_s"]) == ("clipping", 0)


def test_a_wet_microphone_reads_as_muffled_after_a_restart_and_a_quiet_night_does_not(apes, broker, inbox, tmp_path):
    usual = lasting(forest(np.random.default_rng(0), 37), 130)
    wet = soxr.resample(soxr.resample(usual, RATE, 1500), 1500, RATE) + usual / 30
    assert run(apes, broker, inbox, tmp_path, lasting(usual, 500), usual / 3)["input"] == "ok"
    health = run(apes, broker, inbox, tmp_path, wet)
    assert health["input"] == "muffled"
    assert 0 < health["muffled_s"] < 20
    assert run(apes, broker, inbox, tmp_path, usual)["input"] == "ok"


def test_each_hours_effort_goes_through_the_outbox(apes, broker, inbox, tmp_path):
    run(
        apes,
        broker,
        inbox,
        tmp_path,
        lasting(FOREST, 100),
        np.zeros(20 * RATE, np.float32),
        start_time=START,
        thresholds={"gibbon": 0.7},
    )
    first, second = inbox.json("effort")
    assert [(m["seq"], m["start"][11:19], m["end"][11:19]) for m in (first, second)] == [
        (1, "05:59:00", "06:00:00"),
        (2, "06:00:00", "06:01:00"),
    ]
    assert [first["analysed_s"], second["analysed_s"], second["deaf_s"]] == pytest.approx([60, 40, 20], abs=0.5)
    assert first["models"] == [
        {"id": apes.id, "calibrated": False, "thresholds": first["models"][0]["thresholds"] | {"gibbon": 0.7}}
    ]


def test_a_crash_costs_only_the_last_minutes_of_the_effort_record(start, broker, inbox):
    arguments = [
        "listen",
        APES,
        "--input",
        "-",
        "--rate",
        RATE,
        "--broker",
        broker.url,
        "--start-time",
        "2027-01-02T05:00Z",
    ]
    daemon = start(*arguments, stdin=subprocess.PIPE)
    daemon.process.stdin.write((lasting(FOREST, 700) * 32767).astype("<i2").tobytes())
    daemon.kill()
    assert start(*arguments).wait() == 0
    assert until(lambda: inbox.json("effort"))[0]["analysed_s"] == pytest.approx(604, abs=5)


def test_times_from_an_unset_clock_are_flagged_and_then_corrected(
    apes, stopped_broker, subscribe, tmp_path, monkeypatch
):
    class PiClock(clock.Clock):
        behind_s = 5 * 365 * 86400
        synced = property(lambda self: not self.behind_s)
        offset = property(lambda self: time.time() - time.monotonic() - past_s - self.behind_s)

    past_s = (time.time() - 300) % 3600  # so that it is five past the hour, and no hour's effort comes between
    monkeypatch.setattr(machine, "boot_id", lambda: "yesterday")
    station([apes], tmp_path, Script(GIBBON), PiClock(), broker=stopped_broker.url).run()
    monkeypatch.setattr(machine, "boot_id", lambda: "today")
    pi, inboxes = PiClock(), []
    steps = [
        GIBBON,
        lambda: setattr(pi, "behind_s", 0),
        FOREST,
        lambda: inboxes.append(subscribe(stopped_broker.start())),
    ]
    station([apes], tmp_path, Script(*steps), pi, broker=stopped_broker.url).run()
    until(lambda: len(inboxes[0].detections()) == 4 and len(inboxes[0].json("effort")) == 3)
    messages = sorted(inboxes[0].detections() + inboxes[0].json("effort"), key=lambda message: message["start"])
    recent = [abs(datetime.fromisoformat(m["start"]).timestamp() + past_s - time.time()) < 60 for m in messages]
    assert recent == [message["clock_synced"] for message in messages] == [False] * 3 + [True] * 4


@pytest.mark.parametrize("drift", [100e-6, -100e-6])
def test_times_stay_within_a_second_over_a_week_of_drift(drift):
    timeline, rng = Timeline(own := clock.Clock(trusted=True), live=True), np.random.default_rng(0)
    positions = np.arange(1, 7 * 86400 + 1, 2.0)
    arrivals = 1000 + positions * (1 + drift) + rng.exponential(0.05, len(positions))
    assert sum(map(timeline.arrived, positions.tolist(), arrivals.tolist())) == 0
    assert timeline.stamp().utc - own.offset + positions[-1] == pytest.approx(
        1000 + positions[-1] * (1 + drift), abs=0.1
    )


def test_audio_that_the_driver_lost_without_saying_how_much_is_measured():
    timeline = Timeline(clock.Clock(), live=True)
    assert sum(timeline.arrived(n / 4, n / 4 + 7 * (n > 100)) for n in range(200)) == pytest.approx(7)


def test_temperature_and_battery_are_read_where_the_system_has_them(tmp_path):
    assert (machine.cpu_temperature_c(tmp_path), machine.battery_percent(tmp_path)) == (None, None)
    readings = {"thermal/thermal_zone0/temp": "61300", "power_supply/ups/capacity": "47"}
    for name, text in (readings | {"power_supply/mouse/capacity": "3", "power_supply/mouse/scope": "Device"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert (machine.cpu_temperature_c(tmp_path), machine.battery_percent(tmp_path)) == (61.3, 47)


@linux_only
def test_systemd_is_fed_by_progress_without_a_broker_and_sigterm_closes_the_open_event(
    start, stopped_broker, cli, tmp_path
):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0{tmp_path}")
        systemd.settimeout(20)
        options = {"stdin": subprocess.PIPE, "env": {"NOTIFY_SOCKET": f"@{tmp_path}", "WATCHDOG_USEC": "400000"}}
        arguments = ["listen", APES, "--input", "-", "--rate", RATE, "--broker", stopped_broker.url]
        daemon = start(*arguments, **options)
        daemon.process.stdin.write((CHAINSAW * 32767).astype("<i2").tobytes())
        daemon.process.stdin.flush()
        assert [systemd.recv(99) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]
        second = start(*arguments)
        assert second.wait() == 1
        assert "another station is using" in second.err
        until(lambda: "chainsaw" in daemon.err)
        daemon.process.send_signal(signal.SIGTERM)
        assert daemon.wait() == 0
        assert b"STOPPING=1" in iter(lambda: systemd.recv(99), None)
    (line,) = cli("events", "--format", "jsonl").out.splitlines()
    assert '"phase": "end"' in line
    assert "interrupted" not in line


def test_a_quiet_hour_writes_under_a_megabyte(apes, broker, inbox, tmp_path):
    written, minute = [], lasting(FOREST, 60)
    note = lambda: written.append(psutil.Process().io_counters().write_chars)  # noqa: E731
    run(apes, broker, inbox, tmp_path, minute, note, *[minute] * 60, note, start_time=START)
    assert 0 < written[1] - written[0] < 700_000
