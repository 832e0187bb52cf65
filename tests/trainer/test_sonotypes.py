import csv
import io
import json
import threading

import numpy as np
import pytest
import scipy.signal
import timm
import torch
from safetensors.numpy import load_file

from panthoot_edge import load_model, predict
from panthoot_edge.cli.main import run
from panthoot_edge.detect.sonotypes.classifier import Classifier
from panthoot_edge.detect.sonotypes.estimate import estimate_box
from panthoot_edge.features.boxes import Extent, Spectrogram
from panthoot_edge.features.logmel import LogMelFrontEnd
from panthoot_edge.tables.boxes import Box
from panthoot_trainer.data.examples import Example, Recording
from panthoot_trainer.settings import TrainSettings
from panthoot_trainer.sonotypes import heads
from panthoot_trainer.sonotypes.copies import GEOMETRY, box_settings, view_for
from panthoot_trainer.sonotypes.embedding import Embedded
from panthoot_trainer.sonotypes.fitting import fit_head
from tests.support import sounds
from tests.support.processes import until
from tests.support.stations import APES, CHIMPANZEE, GIBBON, Script, station

pytestmark = pytest.mark.xdist_group("sonotypes")
FRONT = LogMelFrontEnd.for_band(200, 2500)


def example(label="hoot", group="a"):
    return Example(Recording(None, 8000, 9, group), Box(1, 2, label, 400, 600))


def boxed(folder, seed, count):
    for number in range(count):
        sounds.annotated(
            folder / f"{number}.wav", 12, [("hoot", 2, 3 + number / 9), ("whistle", 7, 8.5)], seed + number
        )
    return folder


@pytest.fixture(scope="module")
def backbone(tmp_path_factory):
    """ResNet-18 in a folder, as a user without internet would have it."""
    try:
        network = timm.create_model("resnet18.a1_in1k", pretrained=True)
    except OSError as error:
        pytest.skip(f"ResNet-18 cannot be downloaded: {error}")
    timm.models._hub.save_for_hf(network, folder := tmp_path_factory.mktemp("resnet18"), safe_serialization=True)
    return folder


@pytest.fixture(scope="module")
def model(tmp_path_factory, backbone):
    """From three boxes of each class."""
    folder = tmp_path_factory.mktemp("sonotypes")
    sounds.write(folder / "noise/rain/a.wav", sounds.noise(5))
    options = ["--model", "sonotype", "--backbone", backbone, "--band", "200:2500", "--noise", folder / "noise"]
    options += ["--taxon", "hoot=mammal", "--taxon", "whistle=bird", "--out", folder / "run"]
    assert run(list(map(str, ["train", boxed(folder / "data", 0, 3), *options]))) == 0
    assert run(["export", str(folder / "run"), "--out", str(folder / "model.onnx")]) == 0
    return folder / "model.onnx"


def test_three_boxes_a_class_serve_predict_evaluate_and_classify(model, cli, refused, tmp_path):
    new = boxed(tmp_path / "new", 50, 2)
    assert (
        predict(load_model(model), sounds.write(tmp_path / "a.wav", sounds.recording(3, [("whistle", 1, 2)], 9))).label
        == "whistle"
    )
    cli("evaluate", model, new, "--out", "out")
    figures = json.loads((tmp_path / "out/figures.json").read_text())
    assert (figures["files"]["uar"]["value"], list(figures["taxa"]["labels"])) == (1, ["bird", "mammal"])

    sounds.raven_table(new / "0.wav", [("", 2, 3), ("whistle", 7, 8.5)])
    (new / "1.Table.1.selections.txt").write_text("2\t3\t\n")
    rows = list(csv.DictReader(io.StringIO(cli("classify", model, new).out), delimiter="\t"))
    assert [(row["Annotation"], row["Group"], row["Given"], row["Begin Time (s)"]) for row in rows[1:]] == [
        ("whistle", "bird", "whistle", "7.000000"),
        ("hoot", "mammal", "", "14.000000"),
    ]
    cli("classify", model, new, "--out", "labelled.txt")
    assert list(csv.DictReader(io.StringIO((tmp_path / "labelled.txt").read_text()), delimiter="\t")) == rows
    assert "give --out another name" in refused("classify", model, "labelled.txt", "--out", "labelled.txt")
    assert 350 < float(rows[2]["Low Freq (Hz)"]) < 500 < float(rows[2]["High Freq (Hz)"]) < 700


def test_listen_and_scan_name_the_same_sonotypes_in_the_end_message(model, trained, cli, broker, inbox, tmp_path):
    path = sounds.write(tmp_path / "long.wav", sounds.recording(30, [("hoot", 5, 7), ("whistle", 20, 22)], 77))
    detector = trained("svm") / "model.onnx"
    scanned = [
        json.loads(line)
        for line in cli("scan", detector, path, "--sonotypes", model, "--format", "jsonl").out.splitlines()
    ]
    cli("listen", detector, "--input", path, "--sonotypes", model, "--broker", broker.url)
    until(lambda: len(inbox.detections("end")) == 2)
    fields = ("sonotype", "sonotype_score", "taxon", "low_hz", "high_hz")
    assert [[row[name] for name in fields] for row in scanned] == [
        [m[name] for name in fields] for m in inbox.detections("end")
    ]
    assert [row["sonotype"] for row in scanned] == ["hoot", "whistle"]
    assert not any("sonotype" in message for message in inbox.detections("start"))


def test_a_sound_unlike_any_that_was_taught_is_unknown(model, cli, scene):
    rows = csv.DictReader(io.StringIO(cli("scan", APES, scene, "--sonotypes", model, "--format", "csv").out))
    assert [row["sonotype"] for row in rows if row["label"] != "chimpanzee"] == ["unknown", "unknown"]


def test_a_stuck_second_stage_holds_up_neither_audio_nor_alerts(model, apes, broker, inbox, tmp_path, monkeypatch):
    release = threading.Event()
    monkeypatch.setattr(Classifier, "of_event", lambda *_: release.wait(30) and 1 / 0)
    both_alerts_are_out = lambda: until(lambda: [m["phase"] for m in inbox.detections()] == ["start", "start"])  # noqa: E731
    script = Script(GIBBON, CHIMPANZEE, both_alerts_are_out, release.set, live=True)
    assert station([apes], tmp_path, script, broker=broker.url, sonotypes=model).run() == 0
    assert until(lambda: len(inbox.detections("end")) == 2)


def test_each_kind_of_model_says_where_it_belongs(model, refused, scene):
    assert "give it as --sonotypes" in refused("scan", model, scene)
    assert "--model sonotype" in refused("scan", APES, scene, "--sonotypes", APES)


def test_a_backbone_that_cannot_be_had_is_never_replaced_by_random_weights(start, tmp_path):
    command = ["train", boxed(tmp_path / "data", 0, 3), "--model", "sonotype", "--out", "run"]
    offline = start(*command, env={"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "empty")})
    assert offline.wait() == 1
    assert "give their folder as --backbone" in offline.err.splitlines()[-1]
    assert not (tmp_path / "run/weights.safetensors").exists()


def test_the_papers_recipe_runs_on_vgg19_with_random_weights(cli, tmp_path, monkeypatch):
    create = timm.create_model
    monkeypatch.setattr(timm, "create_model", lambda name, **options: create(name, **options | {"pretrained": False}))
    monkeypatch.setenv("PANTHOOT_COPIES", "0")
    cli(
        "train",
        boxed(tmp_path / "data", 0, 2),
        "--model",
        "sonotype",
        "--recipe",
        "paper",
        "--epochs",
        2,
        "--out",
        "run",
    )
    cli("export", "run", "--out", "paper.onnx")
    model = load_model("paper.onnx")
    shapes = {name: tuple(value.shape) for name, value in load_file("run/weights.safetensors").items()}
    assert [shapes[f"head.{name}.weight"] for name in ("dense.0", "dense.3", "output")] == [
        (1024, 7 * 7 * 512 + 4),
        (1024, 1024),
        (2, 1024),
    ]
    assert model.card.training["backbone"]["architecture"] == "vgg19"
    assert sum(predict(model, tmp_path / "data/0.wav").probabilities.values()) == pytest.approx(1, abs=1e-3)


def test_the_papers_image_is_its_spectrogram_from_the_boxs_minimum_to_its_maximum():
    front, format = box_settings([example()], FRONT, TrainSettings(model="sonotype", recipe="paper"), None)
    samples = sounds.recording(1, [("whistle", 0.2, 0.8)], rate=44100)
    spectrogram = Spectrogram.of(samples[:, None], 44100, 0, front, format)
    _, _, expected = scipy.signal.spectrogram(samples, window=("tukey", 0.25), nperseg=256, noverlap=32, detrend=False)
    ratios = spectrogram.energies[:, 1:-1] / expected.T[:, 1:-1]
    assert spectrogram.energies.shape[1] == 129
    np.testing.assert_allclose(ratios, ratios.mean(), rtol=0.05)
    window = spectrogram.window(Extent(0.2, 0.8, 1000, 2000))
    assert (window[:-1].shape, window[:-1].min(), window[:-1].max()) == ((224, 224), 0, 1)
    assert window[-1, :4].tolist() == pytest.approx([0.2, 0.8, 1000, 2000])


def embedded(counts, size=32, copies=1):
    rng = np.random.default_rng(0)
    return [
        Embedded(
            example(str(label), str(number)),
            np.float32(centre + rng.normal(0, 0.5, (copies, size))),
            np.float32(rng.random((copies, 4))),
        )
        for label, (count, centre) in enumerate(zip(counts, rng.normal(0, 1, (len(counts), size)), strict=True))
        for number in range(count)
    ]


def test_the_papers_head_splits_80_10_10_and_stops_after_15_epochs_without_gain():
    _, notes = fit_head(embedded([50, 50]), ["0", "1"], TrainSettings(model="sonotype", recipe="paper"))
    losses = [round(epoch["validation_loss"], 3) for epoch in notes["history"]]
    assert (notes["split"], notes["test_accuracy"]) == ([80, 10, 10], 1)
    assert len(losses) - 1 - losses.index(min(losses)) == 15


def test_448_classes_of_very_unequal_size_are_all_learnt():
    counts, labels = [400, 200, 90, *[6] * 45, *[2] * 400], [str(label) for label in range(448)]
    items = embedded(counts, size=128, copies=2)
    head, _ = fit_head([item.first(1) for item in items], labels, TrainSettings(model="sonotype"))
    guesses = head(torch.from_numpy(np.stack([item.features[1] for item in items])), None).argmax(1)
    assert (guesses == heads.stacked([item.first(1) for item in items], labels)[2])[-800:].float().mean() > 0.95


@pytest.mark.parametrize("change", GEOMETRY)
def test_each_change_moves_the_box_by_five_to_ten_percent(change):
    left, right, bottom, top = view_for(change, np.random.default_rng(0))
    moved = (abs(1 - (right - left)), max(abs(1 - (top - bottom)), abs(bottom) * (change == "shift")))
    expected = ("frequency" not in change and change != "shift", "time" not in change)
    assert [
        0.05 <= amount <= 0.1 if wanted else amount < 1e-9 for amount, wanted in zip(moved, expected, strict=True)
    ] == [True, True]


def test_an_events_box_is_estimated_from_its_sound():
    front, format = box_settings([example()], FRONT, TrainSettings(model="sonotype"), None)
    spectrogram = Spectrogram.of(sounds.recording(7, [("whistle", 2, 3.5)])[:, None], sounds.RATE, 100, front, format)
    box = estimate_box(spectrogram, 101, 106)
    assert box[:2] == pytest.approx((102, 103.5), abs=0.1)
    assert box[2:] == pytest.approx((1290, 1750), abs=150)


def test_preview_and_study_draw_their_plots(cli, backbone, tmp_path):
    data = boxed(tmp_path / "data", 0, 4)
    cli("data", "preview", data, "--out", "preview.png")
    table = cli("study", data, "--backbone", backbone, "--sizes", "1,2", "--draws", 2, "--band", "200:2500").out
    rows = list(csv.DictReader((tmp_path / "study/study.csv").read_text().splitlines()))
    assert len(rows) == len(table.splitlines()) - 1 == 2 * 5
    assert {row["condition"]: row["uar"] for row in rows}.items() >= {
        "transfer": "1.0",
        "four values only": "1.0",
    }.items()
    assert all((tmp_path / name).read_bytes().startswith(b"\x89PNG") for name in ("preview.png", "study/study.png"))
