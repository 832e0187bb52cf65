"""A head on an imported model's embeddings, and `tiny` as its pupil."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest

from panthoot_edge import load_model, predict, scan
from tests.support import peers, sounds
from tests.support.models import loudness_model

pytestmark = pytest.mark.xdist_group("import")


def test_a_head_on_yamnet_learns_real_sounds_and_its_run_needs_no_other_file(threats, data, cli):
    with (data / "esc10/manifest.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["label"] in ("chainsaw", "helicopter", "rain", "rooster")]
    for row in rows:
        row["label"] = row["label"] if row["label"] in ("chainsaw", "rooster") else "background"
    lines = (f"{data / 'esc10' / row['file']},{row['label']},{row['group']}\n" for row in rows if row["fold"] in "12")
    Path("train.csv").write_text("file,label,group\n" + "".join(lines))
    shutil.copy(threats, "yamnet.onnx")
    cli("train", "train.csv", "--embedding", "yamnet.onnx", "--out", "run")
    Path("yamnet.onnx").unlink()
    assert "licence: Apache" in cli("export", "run", "--out", "head.onnx", "--average-s", "rooster=0.96").out

    model, held = load_model("head.onnx"), [row for row in rows if row["fold"] == "3"]
    assert np.mean([predict(model, data / "esc10" / row["file"]).label == row["label"] for row in held]) > 0.9
    rain, saw = (
        peers.samples_of(data / "esc10" / next(row["file"] for row in held if kind in row["file"]), 16000)
        for kind in ("rain", "chainsaw")
    )
    (event,) = scan(model, sounds.write(Path("forest.wav"), np.r_[rain, rain, saw, rain], 16000))
    assert (event.label, event.start_s) == ("chainsaw", pytest.approx(10, abs=1.5))
    assert (model.embedding_size, model.card.rules["rooster"].average_s) == (1024, 0.96)


def test_a_lone_label_in_boxes_shorter_than_a_window_and_tiny_learns_from_it(cli, refused):
    Path("ears.onnx").write_bytes(loudness_model(3, 1.5, 8000).content)
    for day in range(4):
        sounds.annotated(Path(f"data/2026030{day + 1}_060000.wav"), 30, [("hoot", 5, 6), ("hoot", 20, 21)], day)
    data = ("data", "--unmarked", "background")
    cli("train", *data, "--embedding", "ears.onnx", "--out", "run")
    assert "found 8 of 8" in cli("export", "run", "--out", "head.onnx").out
    assert len(scan(load_model("head.onnx"), "data/20260301_060000.wav")) == 2
    assert "multiple of 1.5" in refused("export", "run", "--out", "head.onnx", "--average-s", "hoot=1")
    assert "no int8 form" in refused("export", "run", "--out", "head.onnx", "--precision", "int8")
    assert "gives no embeddings" in refused("train", *data, "--embedding", "starter", "--out", "other")
    cli(
        "train",
        *data,
        "--teacher",
        "head.onnx",
        "--unlabelled",
        "data",
        "--epochs",
        1,
        "--crops-per-epoch",
        64,
        "--out",
        "pupil",
    )
