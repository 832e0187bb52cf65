import json
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr

from panthoot_edge.audio.file import AudioFile
from panthoot_edge.detect.model import GUARD, load_model
from panthoot_edge.detect.scanning import scan
from panthoot_trainer.guard import examples, head, site, sounds
from tests.support.sounds import noise, write
from tests.support.stations import FOREST, RATE, SCENE, lasting


def read(path):
    samples, rate = soundfile.read(path, always_2d=True)
    return soxr.resample(samples[:, 0], rate, RATE) * (0.01 / samples.std())


def scores(model, path, label):
    with AudioFile(path) as audio:
        return model.score_file(audio)[:, model.labels.index(label)]


def test_guard_opens_by_name_and_hears_the_chainsaw_but_not_the_apes(cli):
    alerts = cli("scan", "guard", write(Path("scene.wav"), SCENE, RATE), "--format", "jsonl").out.splitlines()
    assert [json.loads(alert)["label"] for alert in alerts] == ["chainsaw"]
    assert load_model("guard").card.targets == ("chainsaw", "speech")
    assert GUARD.stat().st_size + examples.FILE.stat().st_size < 1_000_000


def test_a_chainsaw_that_runs_on_is_heard_to_its_end():
    saw = soxr.resample(sounds.chainsaw(np.random.default_rng(0), 120), sounds.RATE, RATE)
    forest = lasting(FOREST, len(saw) / RATE)
    (event,) = scan(load_model("guard"), write(Path("saw.wav"), forest + saw * 2 * forest.std(), RATE))
    assert (event.label, event.end_s) == ("chainsaw", pytest.approx(120, abs=3))


@pytest.mark.parametrize("name", ["guard", "starter"])
def test_weather_aircraft_and_hornbills_set_off_neither_bundled_model(data, name):
    files = [path for path in data.glob("noise/*/*") if path.parent.name not in ("chainsaw", "vehicle")]
    hornbills = [path for path in sorted(data.glob("danum/*hornbill/*"))[::5] if "S15_20180414" not in path.name]
    model = load_model(name)
    assert len(files) + len(hornbills) > 20
    assert [(file.name, e.label) for file in files + hornbills for e in scan(model, file) if e.label != "gibbon"] == []


def test_adapting_learns_the_forest_but_not_the_chainsaw_and_the_voice_in_it(cli, data, monkeypatch):
    monkeypatch.setattr(head, "MADE_UP", 20)
    monkeypatch.setattr(head, "MIXTURES", 1200)
    forest = np.concatenate([read(path) for path in sorted(data.glob("danum/rhinoceros_hornbill/*"))[:15]])
    plain = write(Path("plain.wav"), forest, RATE)
    for at_s, file in ((15, data / "esc10/chainsaw/4-169127-B.ogg"), (75, sorted(data.glob("speech/*.ogg"))[-1])):
        sound = read(file)
        forest[at_s * RATE :][: len(sound)] += 2 * sound
    recording = write(Path("site/dawn.wav"), forest, RATE)
    Path("site/broken.wav").write_text("no sound")

    result = cli("adapt", "site", "--out", "ours.onnx", status=1)
    assert "left out site/broken.wav" in result.err
    assert "  chainsaw" in result.out
    assert "  speech" in result.out
    guard, ours = load_model("guard"), load_model("ours.onnx")
    assert [event.label for event in scan(ours, recording)] == ["chainsaw", "speech"]
    assert scores(ours, plain, "chainsaw").mean() < scores(guard, plain, "chainsaw").mean() / 2


def test_a_long_card_is_sampled_from_every_file(monkeypatch):
    monkeypatch.setattr(site, "MOST_S", 180)
    files = [write(Path(f"{number}.wav"), noise(180, number)) for number in range(3)]
    heard = site.hear_site(load_model("guard"), files, np.random.default_rng(0))
    assert (heard.heard_s, len(heard.recordings)) == (180, 3)


@pytest.mark.parametrize(
    ("audio", "out", "message"),
    [
        ("short.wav", "ours.onnx", "needs at least 30 s of forest"),
        ("silent.wav", "ours.onnx", "only 0 s of this audio"),
        ("low.wav", "ours.onnx", "4000 Hz is too low"),
        ("gone.wav", "ours.onnx", "gone.wav: no such file"),
        ("short.wav", "short.wav", "cannot be the model file"),
    ],
)
def test_what_cannot_be_adapted_to_is_refused(refused, audio, out, message):
    write(Path("short.wav"), noise(10))
    write(Path("silent.wav"), noise(60) * 0)
    write(Path("low.wav"), noise(60), 4000)
    assert message in refused("adapt", audio, "--out", out)
    assert not Path("ours.onnx").exists()
