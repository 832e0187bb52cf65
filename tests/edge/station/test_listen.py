import json
import os
import re
import subprocess
from datetime import datetime

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from panthoot_edge.demo.scene import make_scene
from tests.support.processes import unix_only, until
from tests.support.sounds import write
from tests.support.stations import APES, ON_THE_HOUR


def pcm(path, seconds=None):
    samples, rate = soundfile.read(path, dtype="int16")
    return samples[: seconds and seconds * rate].tobytes()


def test_a_file_gives_the_documented_messages(cli, broker, inbox, scene):
    arguments = ["--broker", broker.url, "--station", "ridge-3", "--start-time", "2027-01-02T13:41:00+08:00"]
    assert "0 messages still wait" in cli("listen", APES, "--input", scene, *arguments).err
    until(lambda: inbox.payloads("status") == [b"online", b"offline"])
    start, end, *_ = messages = inbox.detections()
    assert [message["seq"] for message in messages] == list(range(1, 9))
    assert {(m.topic, m.qos, m.retain) for m in inbox.messages if "detection" in m.topic} == {
        ("panthoot/ridge-3/detection", 1, False)
    }
    assert (start["v"], start["phase"], start["end"], start["label"]) == (1, "start", None, "chimpanzee")
    assert (end["phase"], end["id"], end["start"]) == ("end", f"{start['stream']}-1", start["start"])
    assert start["start"] == f"2027-01-02T05:41:{start['offset_s']:06.3f}Z"
    assert (start["source"], start["clock_synced"]) == (scene.name, True)
    assert end["score"] >= start["score"]


@settings(max_examples=4)
@given(st.integers(0, 100), st.floats(5, 60))
def test_listen_and_scan_agree(cli, broker, inbox, tmp_path, seed, seconds):
    path = write(tmp_path / f"{seed}-{seconds}.wav", make_scene(seed)[0][: round(seconds * 16000)], 16000)
    scanned = [json.loads(line) for line in cli("scan", APES, path, "--format", "jsonl").out.splitlines()]
    inbox.messages.clear()
    cli("listen", APES, "--input", path, "--broker", broker.url)
    until(lambda: b"offline" in inbox.payloads("status"))
    heard = sorted((m["offset_s"], m["end_s"], m["alert_s"], m["label"], m["score"]) for m in inbox.detections("end"))
    assert heard == sorted(
        (row["start_s"], row["end_s"], row["alert_s"], row["label"], row["score"]) for row in scanned
    )


def test_a_pipe_loses_nothing_however_fast_it_is_written(start, broker, inbox, scene):
    station = start("listen", APES, "--input", "-", "--rate", 16000, "--broker", broker.url, stdin=subprocess.PIPE)
    station.process.communicate(pcm(scene) * 5 + b"\0")
    assert station.wait() == 0
    until(lambda: len(inbox.detections("end")) == 20)
    gibbons = [
        datetime.fromisoformat(m["start"]).timestamp() for m in inbox.detections("end") if m["label"] == "gibbon"
    ]
    assert np.diff(gibbons) == pytest.approx([60] * 4, abs=0.3)


def test_events_survive_a_dead_broker_and_a_killed_daemon(start, stopped_broker, subscribe, scene):
    arguments = ["listen", APES, "--input", "-", "--rate", 16000, "--broker", stopped_broker.url]
    arguments += ["--start-time", ON_THE_HOUR]
    first = start(*arguments, stdin=subprocess.PIPE)
    first.process.stdin.write(pcm(scene, 40))
    first.process.stdin.flush()
    until(lambda: "chainsaw" in first.err)
    first.kill()

    second = start(*arguments)
    assert second.wait() == 0
    assert re.search("[67] messages still wait", second.err)  # a seventh is its own moment of effort

    start(*arguments, stdin=subprocess.PIPE)
    inbox = subscribe(stopped_broker.start())
    until(lambda: len(inbox.detections()) == 6)
    ends = sorted(inbox.detections("end"), key=lambda message: message["start"])
    assert [(m["label"], m.get("interrupted")) for m in ends] == [
        ("chimpanzee", None),
        ("gibbon", None),
        ("chainsaw", True),
    ]
    assert ends[-1]["end"] > ends[-1]["start"]
    assert sorted(message["seq"] for message in inbox.detections()) == [1, 1, 2, 3, 4, 5]


def test_a_killed_station_is_reported_offline_by_its_will(start, broker, inbox, subscribe):
    station = start("listen", APES, "--input", "-", "--rate", 16000, "--broker", broker.url, stdin=subprocess.PIPE)
    until(lambda: inbox.payloads("status") == [b"online"])
    station.kill()
    until(lambda: inbox.payloads("status") == [b"online", b"offline"])
    later = subscribe(broker)
    assert until(lambda: later.payloads("status")) == [b"offline"]


def test_a_real_call_played_into_a_microphone_arrives_as_an_alert(start, broker, inbox, microphone, data):
    station = start("listen", APES, "--input", "pulse", "--broker", broker.url, env=microphone.plug_in().env)
    until(lambda: "listening to pulse" in station.err)
    played = datetime.now().astimezone()
    microphone.play(data / "danum/gibbon/S10_20180620_080003_1236.64.ogg")
    (alert,) = until(lambda: inbox.detections("start"))
    assert alert["label"] == "gibbon"
    assert played < datetime.fromisoformat(alert["alert"]) < datetime.now().astimezone()
    assert "source" not in alert
    assert station.stop() == 0


def test_devices_lists_the_microphone(start, microphone):
    listing = start("devices", env=microphone.plug_in().env)
    assert listing.wait() == 0
    assert "pulse" in listing.out


@unix_only
def test_in_a_terminal_the_level_and_the_scores_are_shown(start, broker, scene, tmp_path):
    ours, theirs = os.openpty()
    path = write(tmp_path / "short.wav", soundfile.read(scene)[0][:32000], 16000)
    start("listen", APES, "--input", path, "--realtime", "--broker", broker.url, stderr=theirs, env={"TERM": "xterm"})
    screen = b""
    while b"still wait" not in screen:
        screen += os.read(ours, 4096)
    assert b"dBFS" in screen
    assert b"chimpanzee" in screen
    assert b"alerts at" in screen
