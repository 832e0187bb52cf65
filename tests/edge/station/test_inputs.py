import io
import os
import signal
import sys
import time
from datetime import UTC, datetime

import numpy as np
import psutil
import pytest
import soundfile

from panthoot_edge import load_model
from panthoot_edge.audio import child, source, stream
from panthoot_edge.audio.devices import Device, find_device
from panthoot_edge.audio.source import Lost
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.station.inputs import choose_source
from panthoot_edge.station.records import recorded_events
from panthoot_edge.station.settings import StationSettings
from tests.support import sounds
from tests.support.microphone import VirtualMicrophone
from tests.support.processes import linux_only, program, until
from tests.support.stations import (
    APES,
    CHAINSAW,
    CHIMPANZEE,
    FOREST,
    GIBBON,
    RATE,
    SCENE,
    Script,
    in_background,
    lasting,
    station,
)
from tests.support.streams import Camera


def state(inbox):
    return (inbox.json("health") or [{}])[-1].get("input")


def labels(inbox):
    return [message["label"] for message in inbox.detections("start")]


def test_a_microphone_is_found_again_by_name_under_another_number():
    devices = [
        Device(0, "bcm2835 (hw:0,0)", 1, 48000, True),
        Device(3, "USB Audio Device: - (hw:2,0)", 1, 44100, False),
    ]
    assert [find_device(name, devices).number for name in ("USB Audio Device: - (hw:1,0)", "usb", "3", None)] == [
        3,
        3,
        3,
        0,
    ]
    with pytest.raises(PanthootError, match="fits several"):
        find_device("hw", devices)


def test_a_microphone_that_is_absent_at_boot_unplugged_or_hung_is_reported_and_comes_back(
    start, broker, inbox, microphone, tmp_path
):
    daemon = start("listen", APES, "--input", "pulse", "--broker", broker.url, env=microphone.env)
    forest = sounds.write(tmp_path / "forest.wav", lasting(FOREST, 60), RATE)
    until(lambda: state(inbox) == "missing")
    microphone.plug_in().play(forest)
    until(lambda: state(inbox) == "ok")

    microphone.unplug()
    until(lambda: state(inbox) == "missing")
    assert not inbox.json("health")[-1]["listening"]
    microphone.plug_in().play(forest)
    until(lambda: state(inbox) == "ok")
    assert inbox.json("health")[-1]["deaf_s"] > 4

    microphone.signal(signal.SIGSTOP)
    try:
        until(lambda: state(inbox) == "missing")
    finally:
        microphone.signal(signal.SIGCONT)
    until(lambda: state(inbox) == "ok")
    microphone.play(sounds.write(tmp_path / "saw.wav", CHAINSAW, RATE))
    until(lambda: "chainsaw" in labels(inbox))
    assert not psutil.Process(daemon.process.pid).children()
    assert "ALSA lib" not in daemon.err


def test_a_stereo_microphone_at_44100_in_opposite_phase_is_heard(start, broker, inbox, cleanup, tmp_path):
    cleanup((microphone := VirtualMicrophone(44100, 2)).close)
    daemon = start("listen", APES, "--rate", 44100, "--broker", broker.url, env=microphone.plug_in().env)
    until(lambda: "at 44100 Hz" in daemon.err)
    microphone.play(sounds.write(tmp_path / "call.wav", np.outer(GIBBON, [1, -1]), RATE))
    assert until(lambda: labels(inbox)) == ["gibbon"]


@pytest.mark.parametrize(
    ("options", "heard"),
    [([], ["gibbon", "chimpanzee"]), (["--channel", 1], ["chimpanzee"]), (["--channel", 2], ["gibbon"])],
)
def test_a_channel_can_be_chosen(cli, broker, inbox, tmp_path, options, heard):
    quiet = lasting(FOREST, 17)
    path = sounds.write(tmp_path / "two.wav", np.transpose([np.r_[quiet, CHIMPANZEE], np.r_[GIBBON, quiet]]), RATE)
    cli("listen", APES, "--input", path, "--broker", broker.url, *options)
    assert until(lambda: b"offline" in inbox.payloads("status") and labels(inbox)) == heard


def test_a_file_without_a_certain_start_says_why_and_takes_the_order_of_its_date(tmp_path, monkeypatch):
    monkeypatch.setattr(source.log, "info", lambda text, *values: said.append(text % values))
    path, said = sounds.write(tmp_path / "R1_03042026_053000.wav", FOREST, RATE), []

    def start(**settings):
        chosen = choose_source(StationSettings(input=str(path), timezone="UTC", **settings), 0)
        opened, *_ = chosen.items()
        return opened.start

    assert start(date_order="dmy") == datetime(2026, 4, 3, 5, 30, tzinfo=UTC)
    assert (start(start_time="2027-01-02T05:00:00Z"), said) == (None, [])
    assert start() is None
    assert said[0].startswith(f"{path.name} has no start time: ")


def test_a_channel_that_is_not_there_is_refused(refused, scene):
    assert "no channel 2" in refused("listen", APES, "--input", scene, "--channel", 2)


def test_several_models_share_one_input(cli, broker, inbox, trained, apes, tmp_path):
    other = load_model(trained("svm") / "model.onnx")
    path = sounds.write(tmp_path / "both.wav", np.r_[GIBBON, sounds.recording(9, [("whistle", 3, 6)], rate=RATE)], RATE)
    cli("listen", APES, other.name, "--input", path, "--broker", broker.url, "--threshold", "whistle=0.6")
    until(lambda: b"offline" in inbox.payloads("status"))
    assert {("gibbon", apes.id), ("whistle", other.id)} <= {(m["label"], m["model"]) for m in inbox.detections()}
    assert [model["thresholds"].get("whistle") for model in inbox.json("effort")[0]["models"]] == [None, 0.6]


def test_a_slow_scorer_drops_counted_audio_and_keeps_later_times_right(start, broker, inbox, microphone, tmp_path):
    daemon = start("listen", APES, "--broker", broker.url, env=microphone.plug_in().env)
    microphone.play(sounds.write(tmp_path / "forest.wav", lasting(FOREST, 60), RATE))
    until(lambda: state(inbox) == "ok")
    time.sleep(5)
    daemon.process.send_signal(signal.SIGSTOP)
    time.sleep(6)
    daemon.process.send_signal(signal.SIGCONT)
    time.sleep(6)
    played = datetime.now(UTC)
    microphone.play(sounds.write(tmp_path / "saw.wav", CHAINSAW, RATE))
    alert = until(lambda: inbox.detections("start"))[-1]
    assert (datetime.fromisoformat(alert["start"]) - played).total_seconds() == pytest.approx(0, abs=1.5)
    daemon.stop()
    health = until(lambda: [health for health in inbox.json("health") if health["stopped"]])[0]
    assert health["analysed_s"] + health["dropped_s"] + health["deaf_s"] == pytest.approx(health["uptime_s"], abs=2.5)


def test_an_overrun_of_the_ring_is_counted_and_takes_its_time(apes, broker, inbox, tmp_path):
    class Lagging(Script):
        def items(self):
            for number, item in enumerate(super().items()):
                yield type(item)(item.samples, lost=100 * RATE) if number == 2 else item

    station([apes], tmp_path, Lagging(GIBBON), broker=broker.url, start_time="2027-01-02T05:00:00Z").run()
    (effort,) = until(lambda: inbox.json("effort"))
    assert (effort["analysed_s"], effort["dropped_s"]) == (17, 100)
    assert inbox.detections()[0]["start"].startswith("2027-01-02T05:01:4")
    assert any("audio is being dropped" in health["problems"] for health in inbox.json("health"))


def test_an_rtsp_stream_that_falls_silent_is_restarted_and_its_login_stays_secret(
    apes, broker, inbox, cleanup, tmp_path, monkeypatch
):
    program("ffmpeg")
    monkeypatch.setattr(stream.NetworkStream, "stall_s", 1)
    monkeypatch.setattr(stream, "RETRY_S", 0.5)
    cleanup((camera := Camera([GIBBON, CHIMPANZEE])).close)
    in_background(
        station([apes], tmp_path, input=f"rtsp://me:hunter2@127.0.0.1:{camera.port}/a?key=hunter2", broker=broker.url),
        cleanup,
    )
    assert until(lambda: len(labels(inbox)) == 2 and labels(inbox)) == ["gibbon", "chimpanzee"]
    assert any("has stopped sending" in problem for health in inbox.json("health") for problem in health["problems"])
    assert not any(b"hunter2" in message.payload for message in inbox.messages)


def test_a_recording_over_http_is_heard_whole_and_once(start, cleanup, tmp_path, stopped_broker):
    program("ffmpeg")
    soundfile.write(wav := io.BytesIO(), SCENE, RATE, format="WAV")
    cleanup((server := Camera([wav.getvalue()])).close)
    daemon = start(
        "listen",
        APES,
        "--input",
        f"http://127.0.0.1:{server.port}/a.wav",
        "--state-dir",
        "state",
        "--broker",
        stopped_broker.url,
    )
    assert daemon.wait() == 0
    assert len(list(recorded_events(tmp_path / "state/journal.sqlite"))) == 4


def test_a_stream_that_refuses_is_named_without_its_secrets(stopped_broker):
    program("ffmpeg")
    items = stream.NetworkStream(f"rtsp://me:hunter2@127.0.0.1:{stopped_broker.port}/hunter2").items()
    lost = next(item for item in items if isinstance(item, Lost))
    items.close()
    assert lost.reason == f"rtsp://127.0.0.1:{stopped_broker.port}: Connection refused"


@linux_only
def test_a_child_that_warns_without_end_costs_bounded_memory_and_no_descriptors():
    before = len(os.listdir("/proc/self/fd"))  # noqa: PTH208
    noisy = child.Child([sys.executable, "-c", "import sys\nwhile True: print('warning ' * 9, file=sys.stderr)"])
    until(lambda: len(noisy.last_words) == child.KEPT_BYTES)
    time.sleep(0.3)
    assert len(noisy.first_words) + len(noisy.last_words) == 2 * child.KEPT_BYTES
    noisy.end()
    assert len(os.listdir("/proc/self/fd")) <= before  # noqa: PTH208
