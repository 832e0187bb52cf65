"""An imported model serves wherever a trained one does."""

import csv
import json
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from panthoot_edge import Detector, load_model, scan
from panthoot_edge.protocol.commands import SigningKey
from tests.support import peers, sounds
from tests.support.hub import Site
from tests.support.processes import until
from tests.support.stations import FOREST, GIBBON, RATE

pytestmark = pytest.mark.xdist_group("import")


@pytest.fixture
def heard(data):
    names = {
        "argus": "danum/argus_long/S10_20180626_100004_3566.40.ogg",
        "speech": sorted(data.glob("speech/*.ogg"))[0],
    }
    return {label: peers.samples_of(data / name, RATE) for label, name in names.items()}


@pytest.fixture
def dawn(heard, tmp_path):
    """A real argus from the start, then a synthetic gibbon, then a real voice."""
    return sounds.write(tmp_path / "dawn.wav", np.r_[heard["argus"], FOREST, GIBBON, heard["speech"], FOREST], RATE)


def test_one_station_runs_three_models_on_one_input_and_all_alert_the_hub(birds, threats, dawn, cli, start, broker):
    hub = Site(start("hub", "--broker", broker.url, "--port", 0)).connected()
    cli("listen", "starter", birds, threats, "--input", dawn, "--broker", broker.url)
    models = {
        label: load_model(own).id for label, own in (("gibbon", "starter"), ("argus", birds), ("speech", threats))
    }
    until(lambda: {(event["label"], event["model"]) for event in hub.events()} >= set(models.items()))


def test_scan_predict_and_python_agree(birds, threats, dawn, cli):
    for path, label in ((birds, "argus"), (threats, "speech")):
        model = load_model(path)
        rows = map(json.loads, cli("scan", path, dawn, "--format", "jsonl").out.splitlines())
        events, detector = scan(model, dawn), Detector(model, RATE)
        fed = [event for block in np.array_split(peers.samples_of(dawn, RATE), 41) for event in detector.feed(block)]
        ended = [(event.label, event.start_s) for event in fed + detector.finish() if event.end_s]
        assert ended == [(event.label, event.start_s) for event in events]
        assert [(row["label"], row["start_s"]) for row in rows] == [(label, pytest.approx(ended[0][1], abs=0.01))]
        (row,) = csv.DictReader(cli("predict", path, dawn).out.splitlines())
        assert row["prediction"] == label


def test_evaluate_finds_the_call(birds, heard, dawn, cli, tmp_path):
    dawn.with_suffix(".txt").write_text(f"0\t{len(heard['argus']) / RATE}\targus\n")
    cli("evaluate", birds, dawn, "--unmarked", "background", "--out", "out")
    figures = json.loads((tmp_path / "out/figures.json").read_text())["events"]["labels"]["argus"]
    assert (figures["found"], figures["false"]) == (1, 0)


def test_doctor_runs_them(birds, threats, dawn, cli, broker):
    text = cli("doctor", birds, threats, "--input", dawn, "--broker", broker.url).out
    assert [load_model(path).id in text for path in (birds, threats)] == [True, True]


def test_fleet_model_sends_one_to_a_station(threats, heard, cli, start, broker, inbox, tmp_path):
    (tmp_path / "signing.key").write_text((key := SigningKey()).secret)
    words = ["starter", "--input", "-", "--rate", RATE, "--station", "ridge", "--broker", broker.url]
    station = start("listen", *words, env={"PANTHOOT_COMMAND_KEY": key.public}, stdin=subprocess.PIPE)
    sending = start(
        "fleet",
        "model",
        "ridge",
        threats,
        "--drop",
        "all",
        "--unseen",
        "--broker",
        broker.url,
        "--signing-key",
        "signing.key",
    )

    def play(samples):
        station.process.stdin.write((samples * 32767).astype("<i2").tobytes())
        station.process.stdin.flush()

    until(lambda: play(FOREST[: RATE // 4]) or sending.process.poll() is not None, 120)
    assert f"model {load_model(threats).id} is in use" in sending.out
    play(np.r_[heard["speech"], FOREST])
    alert = until(lambda: [own for own in inbox.detections() if own["label"] == "speech"])[0]
    assert alert["model"] == load_model(threats).id


def test_yamnet_teaches(threats, heard, cli, tmp_path):
    from panthoot_trainer.data.discover import load_dataset
    from panthoot_trainer.data.loading import taught_scores
    from panthoot_trainer.data.store import Stored
    from panthoot_trainer.settings import TrainSettings

    voice = heard["speech"][: 4 * RATE]
    site = sounds.write(tmp_path / "site/a.wav", np.r_[FOREST, voice, FOREST], RATE)
    for number in range(4):
        sounds.write(tmp_path / f"data/speech/s{number}.wav", np.roll(voice, 999 * number), RATE)
        sounds.write(tmp_path / f"data/background/b{number}.wav", np.roll(FOREST, 999 * number), RATE)
    brief = ["--band", "200:2500", "--epochs", 1, "--crops-per-epoch", 64]
    cli("train", "data", *brief, "--teacher", threats, "--unlabelled", "site", "--out", "run")
    assert load_model(threats).id in "".join(path.read_text() for path in tmp_path.glob("run/*.json"))
    site.with_suffix(".txt").write_text("0\t14\tspeech\n")
    item = Stored(load_dataset([site], TrainSettings()).examples[0], *[None] * 6)
    taught = taught_scores(load_model(threats), item, ["background", "speech"])
    assert (taught[:16, 1].max() < 0.1, taught[24:32, 1].mean() > 0.7) == (True, True)


def test_the_manuals_first_commands_run(birdnet_file, dawn, cli, broker, inbox, monkeypatch, tmp_path):
    shutil.copy(peers.YAMNET, "yamnet.tflite")
    for path in (birdnet_file, peers.BIRDNET_LABELS):
        shutil.copy(path, tmp_path)
    monkeypatch.setenv("PANTHOOT_BROKER", broker.url)
    block = re.search(r"```shell\n(.*?)```", (Path(__file__).parents[2] / "docs/import.md").read_text(), re.DOTALL)[1]
    outputs = [cli(*shlex.split(line)[1:]).out for line in block.splitlines()]
    assert ["Great Argus" in text for text in outputs[:4]] == [False, True, True, True]
    until(lambda: {"Argusianus argus_Great Argus", "gibbon", "speech"} <= {own["label"] for own in inbox.detections()})
