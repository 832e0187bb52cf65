"""Thresholds from verdicts on site audio that holds calls, and no model that has gone deaf."""

import csv
import io
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from panthoot_edge import load_model, scan
from panthoot_edge.detect.card import Rule
from panthoot_edge.detect.events import events_in
from panthoot_edge.features.band import HALF_SECONDS
from panthoot_export.calibrating.calibration import Calibration
from panthoot_export.calibrating.site import score_site
from panthoot_export.calibrating.verdict_file import VerdictFile
from panthoot_trainer.evaluation.scoring import alerts_in
from tests.support import sounds
from tests.support.cards import card
from tests.support.models import loudness_model


def judged(calls, allowed):
    """By a reviewer who is always right. Gives the calibration, and how many verdicts it took."""
    model, count = load_model("bang.onnx"), 0
    site = score_site(model, [Path("card")], [])
    calibration = Calibration(model, site, 50 * allowed, VerdictFile(Path("v.csv")), Path("site.onnx"))
    while wanted := calibration.next(1):
        own, count = wanted[0], count + 1
        calibration.judge(own.recording, own.start_s, own.end_s, "Bang" if own.start_s in calls else "background")
    return calibration, count


def test_calls_on_the_card_stay_found_and_only_the_top_alerts_are_judged():
    calls = card(np.linspace(0.8, 0.99, 14), np.linspace(0.105, 0.455, 36))
    calibration, count = judged(calls, allowed=3)
    calibration.make_model()
    model = load_model("site.onnx")
    starts = {event.start_s for event in scan(model, "card/20260301_060000.wav")}
    assert (model.card.rules["bang"].threshold, len(starts - calls), starts >= calls) == (0.43, 3, True)
    assert (model.card.false_alerts.count, model.card.false_alerts.per_day) == (3, pytest.approx(150))
    assert count == 14 + 3 + 1


def test_a_threshold_rises_over_false_alerts_and_says_what_that_costs():
    calibration, _ = judged(card([0.9] * 10 + [0.55] * 2, [0.605, 0.705]), allowed=1)
    said = "\n".join(calibration.make_model().summary)
    assert "averages 0.61 or more" in said
    assert "10 calls were confirmed at the site, and about 2 more are now too faint" in said


@pytest.mark.parametrize(
    ("calls", "others", "reason"),
    [
        ([0.7] * 14, [0.8] * 3, "would lose about 14 of the 14 calls"),
        ([], [0.992] * 3, "too few calls show that it still hears"),
        ([0.9], [1] * 3, "no threshold is high enough"),
    ],
)
def test_no_deaf_model_is_written(calls, others, reason, cli):
    calibration, _ = judged(card(calls, others), allowed=1)
    assert not calibration.standing().can_train
    Path("v.csv").rename("site.verdicts.csv")
    said = cli("calibrate", "bang.onnx", "card", "--out", "site.onnx", "--false-alerts-per-day", 50, status=1).err
    assert reason in said
    assert "about 150 false alerts a day" in said
    assert not Path("site.onnx").exists()


def test_verdicts_outlive_a_restart_and_a_move_and_can_be_taken_back():
    calls = card([0.9] * 4, [0.6])
    judged(calls, allowed=1)
    Path("card/20260301_060000.wav").rename("card/renamed.wav")
    calibration, count = judged(calls, allowed=1)
    assert (count, calibration.standing().verdicts) == (0, {"bang": 4, "background": 1})
    own = calibration.verdicts()[0].stretch
    calibration.take_back(own.recording, own.start_s, own.end_s)
    assert [stretch.start_s for stretch in calibration.next(10)] == [own.start_s]


def test_without_a_page_a_table_is_filled_in(cli):
    calls = card([0.9] * 4, [0.605, 0.705])
    command = ("calibrate", "bang.onnx", "card", "--out", "site.onnx", "--false-alerts-per-day", 50, "--no-page")
    rows = list(csv.DictReader(io.StringIO(cli(*command, status=1).out)))
    with Path("filled.csv").open("w") as file:
        (writer := csv.DictWriter(file, rows[0], delimiter=";")).writeheader()
        writer.writerows(row | {"verdict": "Yes" if float(row["start_s"]) in calls else "no"} for row in rows)
    assert "averages 0.61" in cli(*command, "--verdicts", "filled.csv").out
    assert "bang" in cli("data", "inspect", "site.verdicts.csv").out


def test_a_copy_counts_once_and_more_audio_than_is_needed_is_left_alone():
    model = loudness_model(1, 1, 8000)
    for number in range(8):
        sounds.write(Path(f"card/{number}.wav"), sounds.noise(10, number % 6))
    assert len(score_site(model, [Path("card")], [])) == 6
    assert len(score_site(model, [Path("card")], [], enough_s=35)) == 4


@given(
    st.lists(
        st.tuples(st.sampled_from([0, 0.3, 0.6, 1]), st.sampled_from([1, 3, 250, 255, 600])), min_size=1, max_size=8
    ),
    st.sampled_from([0.25, 2, 100]),
)
def test_passing_over_quiet_stretches_changes_no_alert(parts, average_s):
    scores, rule = np.repeat(*zip(*parts, strict=True)).astype(np.float32), Rule(average_s=average_s)
    assert alerts_in(scores, "x", rule, HALF_SECONDS, np.inf) == events_in(scores.tolist(), "x", rule, HALF_SECONDS)
