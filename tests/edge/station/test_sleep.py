import os
import re
import signal
import subprocess
import sys
import time
from datetime import datetime
from itertools import cycle

import numpy as np
import psutil
import pytest
import soundfile
import soxr
from hypothesis import given
from hypothesis import strategies as st

from panthoot_edge.audio import capture, source
from panthoot_edge.audio import microphone as microphones
from panthoot_edge.audio.devices import PERIOD_S
from panthoot_edge.audio.microphone import Arrivals, Microphone
from panthoot_edge.audio.ring import Block
from panthoot_edge.audio.source import Lost, NeedsRestart, Opened
from panthoot_edge.station import rehearsal
from panthoot_edge.station.records import recorded_effort, recorded_events
from panthoot_edge.station.settings import StationSettings
from tests.support import sounds
from tests.support.microphone import VirtualMicrophone
from tests.support.processes import linux_only, until
from tests.support.stations import APES, CHAINSAW, FOREST, GIBBON, RATE, SCENE, lasting, station

ACROSS_AN_HOUR = "2027-01-02T04:59:30Z"


class Sleepy:
    def __init__(self, samples, sleeps, rate=RATE):
        self._samples, self._sleeps, self._rate = samples, sleeps, rate

    def items(self):
        yield Opened("script", self._rate, 1)
        cuts = np.cumsum(np.resize([1, *self._sleeps], len(self._samples) // 4000)) * self._rate // 4
        yield from (Block(own[:, None]) for own in np.split(self._samples, cuts[cuts < len(self._samples)]))


def outcome(daemon):
    daemon.run()
    return recorded(daemon.settings.state_dir)


def recorded(state_dir):
    journal = state_dir / "journal.sqlite"
    events = [
        (
            *map(event.get, ("label", "start", "alert", "end", "score", "level_db")),
            soundfile.read(event["clip"])[0].tobytes(),
        )
        for event in recorded_events(journal)
    ]
    return events, [(own["analysed_s"], own["deaf_s"]) for own in recorded_effort(journal)]


@pytest.mark.parametrize(("seed", "rate"), [(0, RATE), (1, 48000), (2, 44100)])
def test_however_a_station_sleeps_it_has_the_same_events_clips_and_effort(apes, tmp_path, stopped_broker, seed, rate):
    scene, gibbon = (soxr.resample(own, RATE, rate) for own in (SCENE, GIBBON))
    samples = np.r_[scene, np.zeros(3 * rate + 2345, np.float32), gibbon]
    settings = {"broker": stopped_broker.url, "start_time": "2027-01-02T05:00Z", "keep_speech": True}
    awake, asleep = (
        outcome(station([apes], tmp_path / name, Sleepy(samples, sleeps, rate), **settings))
        for name, sleeps in (("awake", [1]), ("asleep", np.random.default_rng(seed).integers(1, 17, 20)))
    )
    assert asleep == awake
    assert (len(awake[0]), awake[1][0][1]) == (5, 3)


def test_sixteen_bits_from_a_pipe_give_the_clips_and_levels_of_the_same_file(apes, start, tmp_path, stopped_broker):
    soundfile.write(path := tmp_path / "call.wav", whole := (GIBBON * 2**15).astype("<i2"), RATE)
    words = ["--input", "-", "--rate", RATE, "--broker", stopped_broker.url, "--start-time", ACROSS_AN_HOUR]
    piped = start("listen", APES, *words, "--state-dir", "piped", stdin=subprocess.PIPE)
    piped.process.communicate(whole.tobytes())
    events, _ = outcome(
        station([apes], tmp_path, input=str(path), broker=stopped_broker.url, start_time=ACROSS_AN_HOUR)
    )
    assert recorded(tmp_path / "piped")[0] == events != []


def test_a_file_in_long_blocks_gives_each_hour_its_own_effort(apes, tmp_path, stopped_broker):
    path = sounds.write(tmp_path / "forest.wav", lasting(FOREST, 61), RATE)
    daemon = station([apes], tmp_path, input=str(path), broker=stopped_broker.url, start_time=ACROSS_AN_HOUR)
    assert outcome(daemon)[1] == [(30, 0), (31, 0)]


def test_a_file_can_be_played_as_if_it_began_now():
    assert StationSettings(start_time="now").start_time.timestamp() == pytest.approx(time.time(), abs=60)


def test_an_event_tells_how_loud_it_was(apes, tmp_path, stopped_broker):
    daemon = station([apes], tmp_path, Sleepy(GIBBON, [4]), broker=stopped_broker.url, start_time=ACROSS_AN_HOUR)
    ((_, start, *_, level_db, _),), _ = outcome(daemon)
    start_s = (datetime.fromisoformat(start) - datetime.fromisoformat(ACROSS_AN_HOUR)).total_seconds()
    assert level_db == pytest.approx(20 * np.log10(GIBBON[round(start_s * RATE) :][: 5 * RATE].std()), abs=0.1)


@given(st.floats(0, 0.2), st.floats(-3e-4, 3e-4), st.floats(0, 3), st.lists(st.integers(1, 16), min_size=1, max_size=4))
def test_a_driver_is_asked_about_once_a_sleep_and_never_long_after_it_had_the_sound(delay_s, drift, stall_s, sleeps):
    def position_at(now):
        held_up = min(now, 50) if now < 50 + stall_s else now
        return max(0, int((held_up - delay_s) * (1 + drift) / PERIOD_S)) * round(1000 * PERIOD_S)

    arrivals, now, wanted, position, asked, late = Arrivals(1000, 0), 0, 0, 0, [], []
    for blocks, _ in zip(cycle(sleeps), range(1000)):
        wanted += 250 * blocks
        asked.append(0)
        while position < wanted:
            now = max(now, arrivals.time_of(wanted)) + 0.001
            arrivals.note(wanted, position := position_at(now), now)
            asked[-1] += 1
        late.append(now - delay_s - wanted / 1000 / (1 + drift))
    assert max(late[300:]) < PERIOD_S + 0.03
    assert np.mean(asked[300:]) < 1.2


@linux_only
def test_a_listening_station_seldom_wakes_and_hands_in_what_it_heard_when_stopped(
    start, broker, inbox, cleanup, tmp_path
):
    cleanup((device := VirtualMicrophone(prompt=False)).close)
    device.plug_in().play(sounds.write(tmp_path / "forest.wav", lasting(FOREST, 60), RATE))
    daemon = start("listen", "guard", "--input", "pulse", "--broker", broker.url, env=device.env)
    until(lambda: inbox.json("health")[-1]["input"] == "ok")
    process, began = psutil.Process(daemon.process.pid), time.monotonic()
    before = process.num_ctx_switches().voluntary
    time.sleep(6)
    assert (process.num_ctx_switches().voluntary - before) / (time.monotonic() - began) < 8
    daemon.stop()
    health = until(lambda: [health for health in inbox.json("health") if health["stopped"]])[0]
    assert health["analysed_s"] + health["deaf_s"] > 6
    assert health["dropped_s"] == 0


@pytest.mark.parametrize("channels", [1, 2])
def test_a_microphone_is_opened_with_the_channels_that_it_has(cleanup, channels):
    cleanup((device := VirtualMicrophone(channels=channels)).close)
    code = "from panthoot_edge.audio.devices import *; print(open_input(Request('pulse', 0))[1].channels)"
    assert int(subprocess.check_output([sys.executable, "-c", code], env=os.environ | device.plug_in().env)) == channels


def test_the_doctor_tells_the_stations_share_of_a_core_and_neither_keeps_nor_sends_its_alerts(
    cli, broker, inbox, tmp_path, monkeypatch
):
    monkeypatch.setattr(rehearsal, "MEASURED_S", 1)
    saw = sounds.write(tmp_path / "saw.wav", CHAINSAW, RATE)
    said = cli("doctor", APES, "--input", saw, "--broker", broker.url, "--state-dir", tmp_path / "state").out
    assert 0 < float(re.search(r"speed +the station takes ([\d.]+)% of one core", said)[1]) < 25
    assert [message.topic.rpartition("/")[2] for message in until(lambda: inbox.messages)] == ["check"]
    assert not (tmp_path / "state").exists()


def test_a_driver_that_never_answers_is_reported_and_then_needs_a_new_process(monkeypatch, cleanup):
    cleanup((released := capture.threading.Event()).set)
    monkeypatch.setattr(capture, "open_input", lambda _: released.wait())
    for module, name in ((source, "OPENING_S"), (microphones, "RETRY_S"), (microphones, "HUNG_S")):
        monkeypatch.setattr(module, name, 0)
    items = filter(None, Microphone("usb", lowest_rate=0, wait=True).items())
    assert isinstance(next(items), Lost)
    with pytest.raises(NeedsRestart):
        next(items)


@linux_only
def test_a_station_whose_driver_stays_hung_starts_itself_anew(start, broker, inbox, microphone, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "from panthoot_edge.audio import microphone\n"
        "microphone.HUNG_S = microphone.RETRY_S = 0\nmicrophone.Microphone.stall_s = 2\n"
    )
    path = f"{tmp_path}:{psutil.Process().environ().get('PYTHONPATH', '')}"
    daemon = start("listen", APES, "--broker", broker.url, env=microphone.plug_in().env | {"PYTHONPATH": path})
    until(lambda: "listening to" in daemon.err)
    microphone.signal(signal.SIGSTOP)
    try:
        until(lambda: "starts anew" in daemon.err)
    finally:
        microphone.signal(signal.SIGCONT)
    until(lambda: daemon.err.count("listening to") == 2)
    microphone.play(sounds.write(tmp_path / "saw.wav", CHAINSAW, RATE))
    assert until(inbox.detections)[0]["label"] == "chainsaw"
    assert daemon.stop() == 0
