"""Window, step and rate belong to the model."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from panthoot_edge import Detector, PanthootError, embed, predict, scan
from panthoot_edge.detect.events import events_in
from panthoot_trainer.data.discover import load_dataset
from panthoot_trainer.data.loading import taught_scores
from panthoot_trainer.data.store import Stored
from panthoot_trainer.settings import TrainSettings
from tests.support import sounds
from tests.support.models import loudness_model

LOUD = loudness_model()


@pytest.fixture
def bang(tmp_path):
    """Something loud from 9.2 s to 9.4 s of 21 s."""
    samples = sounds.noise(21, level=1e-4)
    samples[73600:75200] = 6 * sounds.call("hoot", 0.2)
    return sounds.write(tmp_path / "data/bang.wav", samples)


def test_events_predictions_and_embeddings_follow_the_models_own_window(bang):
    (event,) = scan(LOUD, bang)
    assert (event.start_s, event.alert_s, event.end_s) == (7.5, 10.5, 12)
    assert predict(LOUD, bang).label == "loud"
    found = embed(LOUD, bang)
    assert found.start_s[found.vectors[:, 1] > 0.5].tolist() == [7.5, 9]


def test_evaluate_allows_for_a_long_window(cli, bang, tmp_path):
    (tmp_path / "loud.onnx").write_bytes(loudness_model(step_s=3).content)
    bang.with_suffix(".txt").write_text("9.2\t9.4\tloud\n")
    cli("evaluate", "loud.onnx", "data", "--unmarked", "background", "--out", "out")
    figures = json.loads((tmp_path / "out/figures.json").read_text())["events"]["labels"]["loud"]
    assert [figures[name] for name in ("found", "false", "false_alarm_s", "median_delay_s")] == [1, 0, 0, 2.8]


def test_a_teachers_scores_are_laid_on_the_students_windows(bang):
    bang.with_suffix(".txt").write_text("0\t21\tloud\n")
    item = Stored(load_dataset([bang], TrainSettings()).examples[0], *[None] * 6)
    taught = taught_scores(loudness_model(step_s=3), item, ["background", "loud"])
    assert len(taught) == 83
    assert (np.flatnonzero(taught[:, 1] > 0.5)[[0, -1]] * 0.25).tolist() == pytest.approx([8.75, 11.5], abs=0.25)


def test_a_model_without_embeddings_says_so(starter, bang):
    with pytest.raises(PanthootError, match="gives no embeddings"):
        embed(starter, bang)


def test_an_average_must_be_whole_steps():
    with pytest.raises(ValidationError, match=r"multiple of the step, 1\.5 s"):
        loudness_model(average_s=2)


MANY = loudness_model(1, 0.5, 128, [f"label {n}" for n in range(40)], np.linspace(0.3, 3, 40), average_s=2)


@given(st.lists(st.sampled_from([0, 0, 0.1, 0.3, 0.6, 1]), min_size=2, max_size=60), st.integers(1, 900))
def test_following_only_the_labels_that_stir_changes_no_event(levels, size):
    samples, detector = np.repeat(np.array(levels, np.float32), 64), Detector(MANY, 128)
    found = [event for first in range(0, len(samples), size) for event in detector.feed(samples[first : first + size])]
    found = {event for event in found + detector.finish() if event.end_s is not None}
    front = MANY.card.front_end
    scores = MANY.score(np.concatenate(list(front.windows(128).of([samples[:, None]])))).T.tolist()
    rules = MANY.card.rules.items()
    assert found == {
        e
        for (label, rule), own in zip(rules, scores[1:], strict=True)
        for e in events_in(own, label, rule, front.timing)
    }
