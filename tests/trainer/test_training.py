import json
import shutil

import numpy as np
import pytest
from safetensors.numpy import load_file

from panthoot_edge import load_model, predict, scan
from panthoot_trainer.data.discover import describe
from panthoot_trainer.data.seen import marks
from panthoot_trainer.fitting import loop
from panthoot_trainer.run import RunFolder
from tests.support import sounds
from tests.support.processes import until
from tests.support.stations import APES

QUICK = ["--band", "200:2500", "--crops-per-epoch", "256"]


def weights(run):
    return np.concatenate([values.ravel() for _, values in sorted(load_file(run / "weights.safetensors").items())])


@pytest.fixture
def folders(tmp_path):
    return sounds.class_folders(tmp_path / "data", count=5)


@pytest.mark.parametrize("kind", ["tiny", "svm"])
def test_a_trained_model_raises_alerts_through_every_command(trained, cli, broker, inbox, tmp_path, kind):
    model = trained(kind) / "model.onnx"
    path = sounds.write(tmp_path / "new.wav", sounds.recording(30, [("hoot", 5, 8), ("whistle", 20, 23)], seed=999))
    events = scan(load_model(model), path)
    assert [(event.label, event.start_s) for event in events] == [
        ("hoot", pytest.approx(5, abs=0.8)),
        ("whistle", pytest.approx(20, abs=0.8)),
    ]
    cli("listen", model, "--input", path, "--broker", broker.url)
    assert until(lambda: [message["offset_s"] for message in inbox.detections("end")] == [e.start_s for e in events])
    clip = sounds.write(tmp_path / "clip.wav", sounds.recording(3, [("whistle", 0, 3)], seed=998))
    assert f"{clip},whistle," in cli("predict", model, clip).out


def test_cnn10_goes_through_the_same_chain(trained, cli, tmp_path):
    model = trained("cnn10") / "model.onnx"
    path = sounds.write(tmp_path / "new.wav", sounds.recording(2, [("hoot", 0, 2)]))
    assert (load_model(model).card.kind, load_model(model).card.precision) == ("cnn10", "int8")
    assert sum(predict(load_model(model), path).probabilities.values()) == pytest.approx(1, abs=1e-3)
    cli("scan", model, path)


def test_tiny_hears_two_calls_at_once(trained, tmp_path):
    path = sounds.write(tmp_path / "duet.wav", sounds.recording(12, [("hoot", 3, 9), ("whistle", 4, 8)], seed=997))
    assert [event.label for event in scan(load_model(trained("tiny") / "model.onnx"), path)] == ["hoot", "whistle"]


def test_a_seed_repeats_a_run_and_an_interrupted_one_resumes_to_the_same_weights(cli, folders, tmp_path, monkeypatch):
    command = ["train", folders, *QUICK, "--epochs", 3, "--out"]
    assert "Epoch 3 of 3" in cli(*command, "whole").err
    cli(*command, "other", "--seed", 1)
    train_epoch = loop.Fitter.train_epoch

    def interrupted(fitter, crops):
        if len(fitter.history) == 2:
            raise KeyboardInterrupt
        return train_epoch(fitter, crops)

    with monkeypatch.context() as patch:
        patch.setattr(loop.Fitter, "train_epoch", interrupted)
        cli(*command, "parts", status=130)
    assert "not finished" in cli("export", "parts", "--out", "model.onnx", status=1).err
    assert "resuming after epoch 2" in cli(*command, "parts").err
    assert np.array_equal(weights(tmp_path / "parts"), weights(tmp_path / "whole"))
    assert not np.array_equal(weights(tmp_path / "other"), weights(tmp_path / "whole"))
    assert sorted(path.name for path in (tmp_path / "parts").iterdir()) == [
        "run.json",
        "validation",
        "weights.safetensors",
    ]


def test_another_runs_work_is_never_overwritten(trained, refused, folders):
    assert "holds a run with other settings" in refused("train", folders, "--out", trained("tiny") / "run")


def test_labels_and_paths_in_any_script_reach_the_alert(cli, broker, inbox, tmp_path):
    data = sounds.class_folders(tmp_path / "данные", ["background", "hoot"], 5)
    (data / "hoot").rename(data / "Chimpanze\u0301")
    (data / "background").rename(data / "Background")
    cli("train", data, "--band", "200:2500", "--epochs", 1, "--crops-per-epoch", 4096, "--out", "走")
    cli("export", "走", "--out", "模型.onnx")
    path = sounds.write(tmp_path / "녹음.wav", sounds.recording(10, [("hoot", 3, 7)]))
    cli("listen", "模型.onnx", "--input", path, "--broker", broker.url)
    (alert,) = until(lambda: inbox.detections("start"))
    assert (alert["label"], alert["source"]) == ("Chimpanzé", "녹음.wav")


def test_a_bad_file_is_named_and_training_goes_on(cli, folders, tmp_path):
    (folders / "hoot" / "empty.wav").touch()
    assert "empty.wav: the file is empty" in cli("train", folders, *QUICK, "--epochs", 1, "--out", "run", status=1).err
    assert json.loads((tmp_path / "run/run.json").read_text())["finished"]


def test_annotated_recordings_need_a_word_on_unmarked_audio(cli, refused, tmp_path):
    for day in range(1, 5):
        sounds.annotated(
            tmp_path / "site" / f"A_2026010{day}_060000.wav", 30, [("hoot", 4, 5), ("hoot", 15, 16.5)], day
        )
    assert "--unmarked background" in refused("train", "site", "--out", "run")
    cli(
        "train",
        "site",
        "--unmarked",
        "background",
        "--hold-out",
        "2026-01-04",
        "--epochs",
        1,
        "--crops-per-epoch",
        4096,
        "--out",
        "run",
    )
    cli("export", "run", "--out", "model.onnx")
    front = load_model("model.onnx").card.front_end
    assert 250 < front.low_hz < 350 < 650 < front.high_hz < 750
    result = cli("evaluate", "model.onnx", "site", "--unmarked", "background", "--hold-out", "2026-01-04")
    assert "For hoot, it found 2 of 2 calls, and raised 0 false alerts" in result.out
    assert "trained on" not in result.err


def test_a_teacher_teaches_what_the_labels_do_not(trained, cli, tmp_path):
    """The student's own labels call whistles background. The site's audio, as the teacher hears it, says otherwise."""
    data = sounds.class_folders(tmp_path / "data", count=5)
    for path in (data / "whistle").iterdir():
        sounds.write(path, sounds.noise(3, 7))
    for seed in range(4):
        sounds.write(
            tmp_path / "site" / f"{seed}.wav", sounds.recording(16, [("whistle", 2, 6), ("whistle", 10, 14)], seed)
        )
    teaching = ["--teacher", trained("svm") / "model.onnx", "--unlabelled", "site"]
    cli("train", data, "--band", "200:2500", "--epochs", 2, "--crops-per-epoch", 3072, *teaching, "--out", "run")
    cli("export", "run", "--out", "student.onnx")
    student = load_model("student.onnx")
    assert (
        predict(student, sounds.write(tmp_path / "w.wav", sounds.recording(3, [("whistle", 0, 3)], 50))).probabilities[
            "whistle"
        ]
        > 0.8
    )
    assert student.card.training["model_labelled_minutes"] == pytest.approx(1.1)


def test_noise_unlabelled_audio_and_the_teachers_own_data_count_as_trained_on(trained, cli, tmp_path):
    data = sounds.class_folders(tmp_path / "data", count=3, seed=40)
    leaks = [sounds.write(tmp_path / f"{name}/{name}.wav", sounds.noise(4, len(name))) for name in ("noise", "site")]
    leaks.append(next((trained("svm") / "data/hoot").iterdir()))
    more = ["--teacher", trained("svm") / "model.onnx", "--unlabelled", "site", "--noise", "noise"]
    cli("train", data, "--band", "200:2500", "--epochs", 1, "--crops-per-epoch", 64, *more, "--out", "run")
    seen = RunFolder(tmp_path / "run").read().seen["content"]
    new = sounds.write(tmp_path / "new.wav", sounds.noise(4, 99))
    assert [marks(describe(path))["content"] in seen for path in (*leaks, new)] == [True, True, True, False]


def test_a_teacher_that_knows_none_of_the_labels_is_refused(cli, folders):
    assert (
        "--label-map" in cli("train", folders, "--teacher", APES, "--unlabelled", folders, "--out", "run", status=1).err
    )


def test_the_svm_keeps_fifty_features_and_reuses_its_ranking(trained, cli, tmp_path):
    first = trained("svm")
    card = load_model(first / "model.onnx").card
    assert (len(card.front_end.kept), len(card.training["grid"])) == (50, 12)
    lines = (first / "run/ranking.csv").read_text().splitlines()
    assert len(lines) == 1141
    shutil.copy(first / "run/ranking.csv", "ranking.csv")
    cli(
        "train",
        first / "data",
        "--model",
        "svm",
        "--band",
        "200:2500",
        "--seed",
        5,
        "--ranking",
        "ranking.csv",
        "--out",
        "run",
    )
    assert json.loads((tmp_path / "run/run.json").read_text())["front_end"]["kept"] == list(card.front_end.kept)


def test_recursive_elimination_picks_a_count_and_plots_it(cli, tmp_path):
    data = sounds.class_folders(tmp_path / "data", ["background", "hoot"], 3)
    cli("train", data, "--model", "svm", "--rfe", "--out", "run")
    assert len(json.loads((tmp_path / "run/run.json").read_text())["front_end"]["kept"]) < 50
    assert (tmp_path / "run/rfe.png").read_bytes().startswith(b"\x89PNG")
    cli("export", "run", "--out", "svm.onnx")
