import json
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from panthoot_edge import Event, load_model, predict, scan
from panthoot_edge.tables.boxes import Box
from panthoot_trainer.evaluation.alerts import false_alert_rate, judge
from panthoot_trainer.evaluation.figures import classification
from tests.support import sounds


def figures(cli, *arguments):
    cli("evaluate", *arguments, "--out", "out")
    with open("out/figures.json") as file:  # noqa: PTH123
        return json.load(file)


@given(st.integers(0, 1000), st.sampled_from([30, 300, 20000]))
def test_figures_equal_scikit_learns(seed, count):
    rng = np.random.default_rng(seed)
    truth = np.arange(count) % 3
    scores = (rng.random((count, 3)) + 0.4 * np.eye(3)[truth]).round(1 if count == 300 else 6).astype(np.float32)
    guesses = scores.argmax(axis=1)
    found = classification(["background", "a", "b"], truth, guesses, scores, rng.integers(0, 8, count))
    expected = {
        "uar": metrics.balanced_accuracy_score(truth, guesses),
        "precision": metrics.precision_score(truth, guesses, labels=[1, 2], average="macro"),
        "f1": metrics.f1_score(truth, guesses, labels=[1, 2], average="macro"),
        "ap": np.mean([metrics.average_precision_score(truth == k, scores[:, k]) for k in (1, 2)]),
        "roc_auc": np.mean([metrics.roc_auc_score(truth == k, scores[:, k]) for k in (1, 2)]),
    }
    assert {name: found[name]["value"] for name in expected} == pytest.approx(expected, abs=1e-3)
    assert found["confusion"] == metrics.confusion_matrix(truth, guesses).tolist()


def test_intervals_widen_when_errors_come_in_groups():
    truth, scores = np.arange(1000) % 2, np.zeros((1000, 2), np.float32)
    guesses = np.where(np.arange(1000) < 200, 1 - truth, truth)
    bunched, spread, single = (
        classification(["background", "a"], truth, guesses, scores, groups)["uar"]
        for groups in (np.arange(1000) // 100, np.arange(1000), np.zeros(1000, int))
    )
    assert bunched["low"] < 0.65 < 0.77 < spread["low"] < spread["value"] == 0.8 < spread["high"] < 0.83
    assert single == {"value": 0.8, "low": None, "high": None}


def test_no_false_alert_in_a_day_still_has_an_upper_bound_of_three():
    assert false_alert_rate(0, 86400).upper_per_day == pytest.approx(3, abs=0.01)
    assert str(false_alert_rate(2, 3600)).startswith("48.0 false alerts a station-day, at most 151.1 (2 in 1.00 h")


@pytest.mark.parametrize(("complete", "false", "unmarked", "quiet_s"), [(True, 2, 1, 70), (False, 1, 2, 0)])
def test_alerts_are_judged_by_the_boxes(complete, false, unmarked, quiet_s):
    boxes = [Box(10, 20, "a"), Box(30, 35, "a"), Box(50, 60, "b"), Box(70, 75, "?")]
    events = [Event("a", time_s - 1, time_s + 1, time_s, 1) for time_s in (13, 21.9, 37.1, 55, 72)]
    verdicts = judge(events, boxes, 100, complete=complete)
    assert verdicts.figures("a") == {"calls": 2, "found": 1, "false": false, "unmarked": unmarked, "median_delay_s": 3}
    assert verdicts.quiet_s == quiet_s


@pytest.mark.parametrize("kind", ["tiny", "svm"])
def test_evaluate_sees_what_predict_and_scan_see(trained, cli, tmp_path, kind):
    path = trained(kind) / "model.onnx"
    data, model = sounds.class_folders(tmp_path / "clips", count=4, seed=20), load_model(path)
    shutil.move(next((data / "hoot").iterdir()), data / "background")
    found = figures(cli, path, data)
    pairs = [(file.parent.name, predict(model, file).label) for file in data.glob("*/*")]
    assert found["files"]["confusion"] == metrics.confusion_matrix(*zip(*pairs, strict=True)).tolist()
    assert (found["events"]["false"], found["events"]["false_alerts"]["count"], list(found["recorders"])) == (
        1,
        1,
        ["R0", "R1"],
    )

    long = sounds.annotated(tmp_path / "site/a.wav", 40, [("hoot", 5, 8), ("whistle", 25, 28)], seed=77)
    events = figures(cli, path, long, "--unmarked", "background")["events"]
    assert events["labels"]["whistle"]["median_delay_s"] == round(scan(model, long)[1].alert_s - 25, 2)
    assert events["false_alerts"]["hours"] == pytest.approx(34 / 3600)


def test_recordings_that_were_trained_on_are_noticed_under_any_name(trained, cli, tmp_path):
    folder = trained("tiny")
    data = sounds.class_folders(tmp_path / "clips", count=2, seed=20)
    assert figures(cli, folder / "model.onnx", data)["also_trained_on"] == {"recordings": [], "groups": []}
    shutil.copy(next((folder / "data/hoot").iterdir()), data / "hoot/renamed.wav")
    sounds.write(data / "hoot/R9_20260101_120000.wav", sounds.recording(3, [("hoot", 0, 3)], 500))
    found = figures(cli, folder / "model.onnx", data)
    assert found["also_trained_on"] == {"recordings": [str(data / "hoot/renamed.wav")], "groups": ["2026-01-01"]}
    assert "flatter" in found["warnings"][0]


def test_the_report_stands_alone_plays_its_mistakes_and_keeps_names_as_text(trained, cli, tmp_path, page):
    data = sounds.class_folders(tmp_path / "clips", count=3, seed=20)
    shutil.move(next((data / "hoot").iterdir()), data / "background/<img src=x>_20260130_000000.wav")
    cli("evaluate", trained("tiny") / "model.onnx", data)
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((tmp_path / "model-evaluation/report.html").as_uri())
    assert [url for url in requests if not url.startswith("data:")] == [page.url]
    for text in ("false alerts a station-day, at most", "Confusion matrix", "Learning curves", "<img src=x>_20260130"):
        assert text in page.inner_text("body")
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 3
    page.click("h1")
    assert (
        page.evaluate("async () => { const a = document.querySelector('audio'); await a.play(); return a.duration }")
        == 3
    )
