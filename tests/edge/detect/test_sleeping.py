"""A detector that scores only some windows, and is fed only when something can change, misses and delays nothing."""

import math
from itertools import cycle

import numpy as np
import pytest
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

from panthoot_edge import Detector
from panthoot_edge.detect.card import ModelCard, Rule
from panthoot_edge.detect.confirming import detector_for
from panthoot_edge.detect.events import Tracker
from panthoot_edge.features.resampling import Resampled
from panthoot_edge.features.waveform import WaveformFrontEnd
from tests.support.stations import RATE, SCENE

BLOCK, NO_NUMBER = 100, -1
FRONT = WaveformFrontEnd(sample_rate=4 * BLOCK, low_hz=0, high_hz=100, window_samples=BLOCK, step_samples=BLOCK)


class Scripted:
    """A model whose scores are the first samples of each window."""

    name, scored = "scripted", 0

    def __init__(self, *rules):
        rules = {f"label {number}": rule for number, rule in enumerate(rules)}
        self.labels = (*rules, "background")
        fixed = {"kind": "test", "activation": "sigmoid", "precision": "float32", "front_end": FRONT, "clip_s": 1}
        self.card = ModelCard(labels=self.labels, rules=rules, **fixed)

    def score(self, windows):
        self.scored += len(windows)
        scores = windows[:, : len(self.labels)]
        return np.where(scores == NO_NUMBER, np.float32("nan"), scores)


def audio_of(scores):
    return np.pad(np.nan_to_num(np.float32(scores), nan=NO_NUMBER), ((0, 0), (0, BLOCK - np.shape(scores)[1]))).reshape(
        -1
    )


def heard(detector, samples, blocks_next):
    """Each change, with the position at which it was reported."""
    changes, block, first = [], detector.rate // 4, 0
    while first < len(samples):
        events = detector.feed(samples[first : (first := min(len(samples), first + block * blocks_next()))])
        changes += [(event, first / detector.rate) for event in events]
    return changes + [(event, math.inf) for event in detector.finish()]


def asleep(detector, longest_delay_s=0):
    return lambda: max(1, math.ceil(4 * (detector.next_change_s(longest_delay_s) - detector.position_s) - 1e-6))


RULES = st.builds(
    Rule,
    average_s=st.sampled_from([0.25, 0.5, 1, 1.5, 2.5, 20]),
    threshold=st.sampled_from([0.1, 0.5, 0.75, 0.9, 0.953, 1]),
    release=st.sampled_from([0.2, 0.5, 1]),
    hold_s=st.sampled_from([0, 0.6, 2]),
)
SCORE = st.one_of(st.sampled_from([0, 0, 0.02, 0.5, 0.9, 1, 1, 1, math.nan]), st.floats(0, 1, width=32))
RUNS = st.lists(st.tuples(st.tuples(SCORE, SCORE, SCORE), st.integers(1, 14) | st.just(90)), min_size=1, max_size=14)


@settings(max_examples=150)
@given(st.lists(RULES, min_size=1, max_size=3), RUNS, st.lists(st.integers(1, 40), min_size=1, max_size=6))
def test_any_pattern_of_sleeps_gives_the_events_of_every_score_and_its_own_sleeps_delay_none(rules, runs, sleeps):
    model, scores = Scripted(*rules), np.float32([own for own, count in runs for _ in range(count)])
    trackers = [Tracker(label, rule, FRONT.timing) for label, rule in model.card.rules.items()]
    changes = [
        change
        for own, column in zip(trackers, scores.T, strict=False)
        for change in own.follow(np.fmax(column, 0).tolist(), 0)
    ]
    expected = [(event, at_s + 0.25) for at_s, event in sorted(changes, key=lambda change: change[0])]
    expected += [(event, math.inf) for own in trackers for event in own.finish(len(scores) / 4)]

    sleeper, late, samples = Detector(model, 4 * BLOCK), Detector(model, 4 * BLOCK), audio_of(scores)
    assert heard(Detector(model, 4 * BLOCK), samples, lambda: 1) == expected
    assert heard(sleeper, samples, asleep(sleeper)) == expected
    at_random = heard(Detector(model, 4 * BLOCK), samples, cycle(sleeps).__next__)
    assert [event for event, _ in at_random] == [event for event, _ in expected]
    for (event, at_s), (same, due_s) in zip(heard(late, samples, asleep(late, 1)), expected, strict=True):
        assert event == same
        assert due_s <= at_s <= due_s + max(0, 1 - model.card.rules[event.label].average_s)


@pytest.mark.parametrize(
    ("rule", "delay_s", "blocks", "scored"),
    [
        (Rule(average_s=2.5, threshold=0.95), 1, 10, 40),
        (Rule(average_s=0.25), 1, 4, 400),
        (Rule(average_s=0.25), 0, 1, 400),
    ],
)
def test_after_quiet_it_sleeps_for_a_whole_average_and_scores_only_what_rules_an_alert_out(
    rule, delay_s, blocks, scored
):
    detector = Detector(model := Scripted(rule), 4 * BLOCK)
    sleeps, due = [], asleep(detector, delay_s)
    heard(detector, audio_of([[0.01]] * 400), lambda: sleeps.append(due()) or sleeps[-1])
    assert (set(sleeps), model.scored) == ({blocks}, scored)


def test_scores_that_were_passed_over_are_there_when_asked_for_or_a_threshold_falls():
    detector = Detector(Scripted(Rule(average_s=1, threshold=0.9)), 4 * BLOCK)
    assert detector.feed(audio_of([[0], [0.5], [0.5], [0.25]] * 2)) == []
    detector.set_thresholds({"label 0": 0.4})
    assert [event.score for event in detector.feed(audio_of([[0.5]]))] == [0.4375]
    detector = Detector(Scripted(Rule(average_s=1, threshold=0.9)), 4 * BLOCK)
    detector.feed(audio_of([[1], [0.5], [0.5], [0]]))
    assert detector.scores == {"label 0": 0.5}


@pytest.mark.parametrize("confirmed", [False, True])
def test_a_real_model_alerts_at_the_very_block_at_which_it_would_awake(apes, starter, confirmed):
    samples = soxr.resample(SCENE, RATE, 48000)
    awake, sleeper = (detector_for(apes, starter if confirmed else None, 48000, 1) for _ in "ab")
    sleeps, due = [], asleep(sleeper)
    expected, found = (
        heard(awake, samples, lambda: 1),
        heard(sleeper, samples, lambda: sleeps.append(due()) or sleeps[-1]),
    )
    assert [(e.label, e.start_s, e.end_s, e.alert_s, at_s) for e, at_s in found] == [
        (e.label, e.start_s, e.end_s, e.alert_s, at_s) for e, at_s in expected
    ]
    assert len(found) >= 6
    assert np.mean(sleeps) > 2


@settings(max_examples=40)
@given(
    st.sampled_from([(48000, 6400), (44100, 3200), (8000, 16000), (44101, 6400)]),
    st.sampled_from([0, 1, 5000, 100_000, 150_001, 200_000]),
    st.lists(st.integers(1, 90_000), min_size=1, max_size=4),
)
def test_two_channels_that_are_alike_for_a_while_are_resampled_as_if_each_were_alone(rates, alike, sizes):
    samples = np.random.default_rng(0).normal(0, 0.1, (200_000, 2)).astype(np.float32)
    samples[:alike, 1] = samples[:alike, 0]

    def resampled(blocks):
        own = Resampled(*rates, 2)
        return np.concatenate([*map(own.push, blocks), own.finish()])

    cuts, whole = np.cumsum(np.resize([*sizes, 3000], 400)), resampled([samples])
    # At an odd rate, how much the resampler holds back where the channels part depends on the blocks.
    np.testing.assert_allclose(resampled(np.split(samples, cuts[cuts < len(samples)])), whole, 0, 1e-6 * (rates[0] % 2))
    np.testing.assert_allclose(whole, soxr.resample(samples, *rates), atol=1e-6)
