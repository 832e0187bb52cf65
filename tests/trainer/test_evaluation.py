import json
import re
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from panthoot_edge import Event, load_model, predict, scan
from panthoot_edge.detect.summary import state_false_alerts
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
    assert state_false_alerts(false_alert_rate(2, 3600)) == (
        "It raised 2 false alerts in 60 minutes of sound. That is about 48 a day, and could be as many as 151."
    )
    assert state_false_alerts(false_alert_rate(0, 48 * 3600)) == (
        "It raised no false alert in 48.0 hours of sound. That still leaves room for as many as 1.5 a day."
    )


@pytest.mark.parametrize(("complete", "false", "unmarked", "quiet_s"), [(True, 2, 1, 70), (False, 1, 2, 0)])
def test_alerts_are_judged_by_the_boxes(complete, false, unmarked, quiet_s):
    boxes = [Box(10, 20, "a"), Box(30, 35, "a"), Box(50, 60, "b"), Box(70, 75, "?")]
    events = [Event("a", time_s - 1, time_s + 1, time_s, 1) for time_s in (13, 21.9, 37.1, 55, 72)]
    verdicts = judge(events, boxes, 100, complete=complete)
    assert verdicts.figures("a") == {
        "right": 2,
        "calls": 2,
        "found": 1,
        "false": false,
        "false_alarm_s": 2 if complete else 0,
        "unmarked": unmarked,
        "median_delay_s": 3,
    }
    assert verdicts.quiet_s == quiet_s


def test_one_event_finds_all_the_notes_that_it_covers():
    notes = [Box(10 + 3 * number, 11 + 3 * number, "a") for number in range(11)]
    figures = judge([Event("a", 9.75, 38.25, 10.75, 1)], notes, 60, complete=True).figures()
    assert figures == {
        "calls": 11,
        "found": 10,
        "right": 1,
        "false": 0,
        "false_alarm_s": 0,
        "unmarked": 0,
        "median_delay_s": 0.75,
    }


def test_a_detector_that_is_stuck_on_is_in_false_alarm_all_day():
    stuck = [Event(label, 0, 86400, 1, 1) for label in "ab"]
    verdicts = judge(stuck, [Box(1000, 1007.5, "a")], 86400, complete=True)
    assert [verdicts.figures(label)["false_alarm_s"] for label in ("a", "b", None)] == [86390] * 3
    assert verdicts.figures()["median_delay_s"] is None


@given(st.lists(st.tuples(st.integers(0, 50), st.integers(1, 9), st.sampled_from(["a", "?", "background", None]))))
def test_time_in_false_alarm_equals_a_count_of_half_seconds(spans):
    boxes = [Box(start, start + length, label) for start, length, label in spans if label]
    events = [Event("a", start, start + length, start + 1, 1) for start, length, label in spans if not label]
    false = [
        any(event.start_s < at < event.end_s for event in events)
        and any(box.start_s < at < box.end_s for box in boxes if box.label == "background")
        and not any(box.start_s - 0.5 < at < box.end_s + 2 for box in boxes if box.label != "background")
        for at in np.arange(0.25, 60, 0.5)
    ]
    assert judge(events, boxes, 60, complete=False).figures()["false_alarm_s"] == sum(false) / 2


def test_evaluate_and_export_agree_on_a_song_of_many_notes_and_both_expose_a_stuck_model(trained, cli, tmp_path):
    notes = [("hoot", 5 + 3 * number, 7.5 + 3 * number) for number in range(10)]
    song = sounds.annotated(tmp_path / "site/a.wav", 60, notes, seed=77)
    assert len(scan(load_model(trained("tiny") / "model.onnx"), song)) == 1
    events = figures(cli, trained("tiny") / "model.onnx", song, "--unmarked", "background")["events"]
    assert (events["found"], events["false"]) == (10, 0)
    assert events["share_in_false_alarm"] < 0.05

    exported = cli("export", trained("tiny") / "run", "--out", "stuck.onnx", "--threshold", "hoot=1e-9")
    assert "in false alarm for" in exported.err
    assert float(re.search(r"or (\S+) % of the time", cli("info", "stuck.onnx").out)[1]) > 80
    stuck = figures(cli, "stuck.onnx", song, "--unmarked", "background")
    assert (stuck["events"]["false"], stuck["events"]["false_alarm_s"]) == (1, 28)
    assert any("finds calls by chance" in warning for warning in stuck["warnings"])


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


def test_a_dead_microphone_adds_no_hours_without_targets(trained, cli, refused, tmp_path):
    run, dead = trained("tiny") / "run", np.zeros(90 * sounds.RATE)
    sounds.write(tmp_path / "dead/a.wav", dead)
    assert "dead microphone" in refused("export", run, "--out", "model.onnx", "--site-audio", "dead")
    sounds.write(tmp_path / "site/background/a.wav", np.r_[sounds.noise(18), dead])
    cli("export", run, "--out", "model.onnx", "--site-audio", "site")
    assert load_model("model.onnx").card.false_alerts.hours == 0.005
    sounds.write(tmp_path / "site/hoot/b.wav", sounds.recording(3, [("hoot", 0, 3)]))
    assert figures(cli, "model.onnx", "site")["events"]["false_alerts"]["hours"] == 0.005


def test_an_alert_for_a_label_that_nobody_listened_for_is_not_judged():
    events = [Event(label, 1, 4, 2, 1) for label in ("saw", "dog")]
    verdicts = judge(events, [Box(0, 9, "background")], 9, complete=False, unknown={"dog"})
    assert (verdicts.false, verdicts.unmarked) == (events[:1], events[1:])
    assert [verdicts.figures(label)["false_alarm_s"] for label in ("saw", "dog")] == [3, 0]
    assert (verdicts.quiet_s, verdicts.false_in_quiet) == (0, 0)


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
    for text in ("as many as", "Confusion matrix", "Learning curves", "<img src=x>_20260130"):
        assert text in page.inner_text("body")
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 4
    page.click("h1")
    assert (
        page.evaluate("async () => { const a = document.querySelector('audio'); await a.play(); return a.duration }")
        == 3
    )
