import csv
import io
import random
import shutil
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import soundfile

from panthoot_edge.journal import storage
from panthoot_edge.journal.journal import Journal
from panthoot_edge.station import daemon
from panthoot_edge.station.records import recorded_events
from tests.support.messages import record_event
from tests.support.processes import until
from tests.support.stations import (
    APES,
    CHAINSAW,
    CHIMPANZEE,
    FOREST,
    GIBBON,
    ON_THE_HOUR,
    RATE,
    SCENE,
    Script,
    lasting,
    station,
)


@pytest.fixture
def listen(apes, stopped_broker, tmp_path):
    def run(*steps, folder=tmp_path, **settings):
        station([apes], folder, Script(*steps), broker=stopped_broker.url, **settings).run()
        return list(recorded_events(folder / "state/journal.sqlite"))

    return run


@pytest.fixture
def small_disk(tmp_path):
    (folder := tmp_path / "card").mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=3m", "card", folder]
    if sys.platform != "linux" or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("a small file system can only be mounted by root, on Linux")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


def fill(folder):
    with (folder / "filler").open("ab", buffering=0) as file, pytest.raises(OSError, match="No space"):
        file.writelines(iter(lambda: bytes(4096), None))


def test_each_event_gets_a_clip_with_the_seconds_before_it(cli, scene, stopped_broker):
    cli(
        "listen",
        APES,
        "--input",
        scene,
        "--broker",
        stopped_broker.url,
        "--state-dir",
        "card/var/lib/panthoot",
        "--start-time",
        ON_THE_HOUR,
    )
    rows = list(csv.DictReader(io.StringIO(cli("events", "--state-dir", "card", "--format", "csv").out)))
    assert [row["label"] for row in rows] == ["chimpanzee", "gibbon", "chainsaw", "chimpanzee"]
    event = next(e for e in recorded_events(Path("card/var/lib/panthoot/journal.sqlite")) if e["label"] == "gibbon")
    expected = soundfile.read(scene)[0][round((event["offset_s"] - 3) * RATE) : round((event["end_s"] + 2) * RATE)]
    np.testing.assert_allclose(soundfile.read(rows[1]["clip"])[0], expected, atol=1e-4)
    assert len(cli("events", "--state-dir", "card", "--label", "gibbon").out.splitlines()) == 2
    assert ",60.0," in cli("events", "--state-dir", "card", "--effort", "--format", "csv").out


def test_the_oldest_clips_go_to_keep_the_quota(listen, tmp_path):
    events = listen(*[GIBBON] * 3, clip_quota_mb=1) + listen(*[GIBBON] * 3, clip_quota_mb=1)[3:]
    kept = sorted(path.stem for path in (tmp_path / "state/clips").iterdir())
    assert kept == [event["id"] for event in events[-len(kept) :]]
    assert 500_000 < sum(path.stat().st_size for path in (tmp_path / "state/clips").iterdir()) <= 1_000_000


def test_no_clip_is_kept_of_audio_that_a_private_label_touches(listen):
    events = listen(SCENE, private_labels=["chimpanzee"], clip_before_s=1)
    assert [(event["label"], "clip" in event) for event in events] == [
        ("chimpanzee", False),
        ("gibbon", True),
        ("chainsaw", False),
        ("chimpanzee", False),
    ]


def test_a_private_sound_too_faint_for_an_event_also_stops_a_clip(listen):
    saw = lasting(CHAINSAW, 17) + CHIMPANZEE / 2
    assert [
        (event["label"], "clip" in event)
        for event in listen(saw, private_labels=["chimpanzee"], thresholds={"chimpanzee": 1})
    ] == [("chainsaw", False)]


def test_random_clips_are_kept_but_never_of_private_sound(listen, tmp_path):
    random.seed(0)
    settings = {"random_clips_per_day": 2000, "private_labels": ["chainsaw"], "start_time": "2027-01-02T05:00Z"}
    listen(lasting(FOREST, 300), lasting(CHAINSAW, 300), **settings)
    clips = sorted((tmp_path / "state/clips").iterdir())
    assert len(clips) >= 2
    assert all(path.name < "random-20270102_050450Z" and soundfile.info(path).duration == 10 for path in clips)


def test_a_misspelt_private_label_is_refused(refused, monkeypatch, scene):
    monkeypatch.setenv("PANTHOOT_PRIVATE_LABELS", "chimpanze")
    assert "did you mean 'chimpanzee'" in refused("listen", APES, "--input", scene)


def test_a_sound_that_never_ends_is_one_alert_one_short_clip_and_bounded_memory(listen):
    minute, used = lasting(CHAINSAW, 60), []

    note = lambda: used.append(tracemalloc.get_traced_memory()[0])  # noqa: E731
    steps = [minute, tracemalloc.start, minute, note, *[minute] * 7, note, tracemalloc.stop]
    (event,) = listen(*steps, start_time=ON_THE_HOUR)
    assert (event["seq"], soundfile.info(event["clip"]).duration) == (2, pytest.approx(30, abs=0.5))
    assert used[1] - used[0] < 300_000


def test_on_a_full_disk_clips_go_first_then_alerts_go_out_from_memory_and_return(
    apes, broker, inbox, small_disk, monkeypatch
):
    monkeypatch.setattr(daemon, "CHORES_S", 0)
    clips, checks = small_disk / "state/clips", []
    monkeypatch.setattr(storage, "set_aside_if_damaged", checks.append)

    def said(words):
        return lambda: until(lambda: any(words in problem for h in inbox.json("health") for problem in h["problems"]))

    def check_only_clips_went():
        assert not [path for path in clips.iterdir() if path.stem.endswith("-1")]
        assert not any("in memory" in problem for health in inbox.json("health") for problem in health["problems"])

    def fill_up():
        for path in clips.iterdir():
            path.unlink()
        fill(small_disk)

    steps = [*[GIBBON] * 3, lambda: fill(small_disk), GIBBON, said("the disk is nearly full"), check_only_clips_went]
    steps += [fill_up, *[GIBBON] * 2, said("the journal is in memory"), (small_disk / "filler").unlink, GIBBON]
    assert station([apes], small_disk, Script(*steps), broker=broker.url).run() == 0
    until(lambda: len({message["id"] for message in inbox.detections("end")}) == 7)
    assert [event["phase"] for event in recorded_events(small_disk / "state/journal.sqlite")] == ["end"] * 7
    assert len(checks) == 1  # a card that is only full is not read through again


def test_a_read_only_card_gives_what_was_recorded_just_before_its_power_was_cut(small_disk, tmp_path, cli):
    record_event(journal := Journal(storage.Storage(tmp_path / "running", "pi")))
    shutil.copytree(tmp_path / "running", small_disk / "state")
    journal.storage.close()
    subprocess.run(["mount", "-o", "remount,ro", small_disk], check=True)
    assert "gibbon" in cli("events", "--state-dir", small_disk / "state").out


def test_on_a_read_only_disk_old_and_new_alerts_go_out(listen, apes, stopped_broker, subscribe, small_disk, cli):
    listen(GIBBON, folder=small_disk)
    subprocess.run(["mount", "-o", "remount,ro", small_disk], check=True)
    inbox = subscribe(stopped_broker.start())
    assert station([apes], small_disk, Script(CHIMPANZEE), broker=stopped_broker.url).run() == 0
    until(lambda: b"offline" in inbox.payloads("status"))
    assert sorted(message["label"] for message in inbox.detections("end")) == ["chimpanzee", "gibbon"]
    assert len({(message["stream"], message["seq"]) for message in inbox.detections()}) == 4
    assert "in memory" in inbox.json("health")[-1]["problems"][0]
    assert "gibbon" in cli("events", "--state-dir", small_disk / "state").out
