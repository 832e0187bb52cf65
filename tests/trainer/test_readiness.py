"""`evaluate` leads with what a station would do, and `compare` tells a gain from chance."""

import json
import re
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from panthoot_trainer.evaluation.comparing import chance_of
from tests.support import sounds
from tests.support.models import loudness_model


def model(name, threshold, gain=1):
    """It scores a second by its peak."""
    Path(name).write_bytes(loudness_model(1, 1, 8000, ["bang"], [gain], threshold=threshold, hold_s=0).content)
    return name


def day(number, calls, others=(), seconds=60, folder="data"):
    """Calls and other bangs of the given peaks, five seconds apart."""
    samples, path = sounds.noise(seconds, number, level=1e-4), Path(folder, f"202603{number + 1:02}_060000.wav")
    for place, peak in enumerate([*calls, *others]):
        samples[(5 * place + 2) * 8000 + 4000] = peak
    sounds.write(path, samples)
    path.with_suffix(".csv").write_text(
        "start,end,label\n" + "".join(f"{5 * n + 2},{5 * n + 3},bang\n" for n in range(len(calls)))
    )


@pytest.fixture
def evaluated(cli):
    def run(name, *more):
        said = cli("evaluate", name, "data", "--unmarked", "background", "--out", "out", *more).out
        return said, json.loads(Path("out/figures.json").read_text())

    return run


def test_a_deaf_model_is_called_deaf_first_however_well_its_scores_sort(evaluated):
    day(0, [0.8] * 7), day(1, [0.8] * 7)
    said, figures = evaluated(model("deaf.onnx", 0.9995))
    assert said.splitlines()[1].startswith("For bang, it found 0 of 14 calls")
    assert "recall" not in said
    assert re.search(r"0\.\d+ would find 14, with 0 false", said)
    assert (figures["readiness"]["answer"], figures["events"]["share_found"]["high"]) == ("not ready", 0.2316)


def test_fourteen_of_fourteen_is_not_certain_and_minutes_are_too_little(evaluated):
    day(0, [0.8] * 7), day(1, [0.8] * 7)
    said, figures = evaluated(model("good.onnx", 0.5))
    assert "calls that it found is 1.000 [0.77-1.00]" in said
    assert "its precision, is 1.000 [0.77-1.00]" in said
    assert (
        figures["files"]["recall"]
        == figures["files"]["labels"]["bang"]["recall"]
        == {"value": 1, "low": 0.7684, "high": 1}
    )
    assert figures["readiness"]["answer"] == "too little evidence"
    assert "takes 15 hours" in said
    assert "two days" in said


def test_the_answer_follows_the_allowance_of_false_alerts(evaluated):
    for number in range(3):
        day(number, [0.8] * 5, [0.6, 0.3])
    assert evaluated(model("strict.onnx", 0.7), "--false-alerts-per-day", 2000)[1]["readiness"]["answer"] == "ready"
    figures = evaluated(model("eager.onnx", 0.5))[1]
    assert (figures["readiness"]["answer"], figures["events"]["precision"]["value"]) == ("not ready", round(15 / 18, 4))
    curve = figures["events"]["labels"]["bang"]["curve"]
    assert sorted(set(zip(curve["found"], curve["false"], strict=True))) == [(0, 0), (15, 0), (15, 3), (15, 6)]


def test_recorder_folders_count_as_recorders_and_class_folders_do_not(evaluated, cli):
    day(0, [0.8], folder="data/ridge/20260301_SURVEY"), day(1, [0.8], folder="data/river/20260301_SURVEY")
    assert list(evaluated(model("good.onnx", 0.5))[1]["recorders"]) == ["ridge", "river"]
    for folder in ("deep/bang/AM1", "deep/bang/AM2", "deep/background/AM1", "flat/bang", "flat/background"):
        sounds.write(Path(folder, "a.wav"), sounds.noise(2))
    for data, recorders in (("deep", ["AM1", "AM2"]), ("flat", ["unknown"])):
        cli("evaluate", "good.onnx", data, "--out", data)
        assert list(json.loads(Path(data, "figures.json").read_text())["recorders"]) == recorders


def test_the_report_plays_the_part_of_a_long_file_that_was_mistaken(cli):
    samples = sounds.noise(90, level=1e-4)
    samples[70 * 8000 + 4000] = 0.9
    (
        sounds.write(Path("data/background/long.wav"), samples),
        sounds.write(Path("data/bang/a.wav"), samples[560000:568000]),
    )
    cli("evaluate", model("good.onnx", 0.95), "data", "--out", "out")
    ((start_s, end_s),) = re.findall(r"long\.wav, ([\d.]+)-([\d.]+) s", Path("out/report.html").read_text())
    assert float(start_s) < 70.5 < float(end_s)


def compared(cli, old, new):
    said = cli("compare", old, new, "data", "--unmarked", "background", "--out", "out").out
    return said, json.loads(Path("out/figures.json").read_text())["labels"]["bang"]


def test_a_lower_threshold_is_not_a_better_model(cli):
    for number in range(6):
        day(number, [0.8, 0.4], [0.5])
    said, figures = compared(cli, model("old.onnx", 0.7), model("new.onnx", 0.3))
    assert (figures["new"]["as_set"]["found"], figures["new"]["found"], figures["old"]["found"]) == (12, 6, 6)
    assert (figures["better"], figures["false_allowed"]) == (None, 0)
    assert "They find as many" in said


@pytest.mark.parametrize(("days", "better"), [(6, "new"), (1, None)])
def test_a_gain_is_more_than_chance_only_over_many_days_and_its_calls_are_played(cli, page, days, better):
    """A model at a low rate hears little of a click, and all of a hum."""
    for number in range(6):
        day(number, [0.9, 0.9] + [0.9] * (number < days) * (6 // days))
        path = next(Path("data").glob(f"202603{number + 1:02}*.wav"))
        samples = sounds.noise(60, number, level=1e-4)
        for place in (0, 1, 10):
            samples[(5 * place + 2) * 8000 + 2000 :][:4000] = (0.9 if place < 2 else 0.3) * np.hanning(4000)
        samples[12 * 8000 + 4000 :: 5 * 8000][: (number < days) * (6 // days)] = 0.9
        sounds.write(path, samples)
    Path("old.onnx").write_bytes(loudness_model(1, 1, 400, ["bang"], [1], hold_s=0).content)
    _, figures = compared(cli, "old.onnx", model("<b>new.onnx", 0.5))
    assert (figures["old"]["found"], figures["new"]["found"], figures["better"]) == (12, 18, better)
    page.goto(Path("out/report.html").absolute().as_uri())
    assert (page.locator("audio").count(), page.locator("b").count()) == (6, 0)


def test_models_without_a_common_label_are_refused(refused):
    day(0, [0.8])
    assert "no label in common" in refused("compare", "starter", model("new.onnx", 0.5), "data")


@given(st.lists(st.integers(-4, 4), max_size=8))
def test_chance_is_that_of_tossing_a_coin_for_each_difference(differences):
    sums = [abs(np.dot(signs, differences)) for signs in product((-1, 1), repeat=len(differences))]
    assert chance_of(differences) == pytest.approx(np.mean(np.array(sums) >= abs(sum(differences))))
