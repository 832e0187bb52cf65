"""`train --site-audio` learns what fools a model, and not that the site's real calls are background."""

from datetime import date
from pathlib import Path

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from panthoot_edge import load_model, scan
from panthoot_edge.tables.boxes import Box
from panthoot_trainer.data.examples import Example, Recording
from panthoot_trainer.data.loading import whole_files
from panthoot_trainer.fitting.mining import stretches_of
from panthoot_trainer.settings import TrainSettings
from tests.support import sounds


def site(seed, calls, lookalikes):
    """A sound every 12 s, the calls first. A lookalike has a hoot's pitch, but it throbs."""
    samples, length = sounds.noise(12 * (calls + lookalikes), seed), 2 * sounds.RATE
    throb = np.sin(2 * np.pi * 9 * np.arange(length) / sounds.RATE) > -0.3
    for place in range(calls + lookalikes):
        hoot = sounds.call("hoot", 2, seed + place)
        samples[(12 * place + 5) * sounds.RATE :][:length] += hoot if place < calls else hoot * throb
    return samples


def test_lookalikes_stop_alerting_and_calls_do_not(trained, cli):
    sounds.class_folders(Path("data"), ("background", "hoot"))
    sounds.write(Path("site/a.wav"), site(100, 2, 22))
    said = cli("train", "data", "--site-audio", "site", "--epochs", 3, "--crops-per-epoch", 4096, "--out", "run").err
    cli("export", "run", "--out", "mined.onnx")
    other_day = sounds.write(Path("b.wav"), site(200, 6, 6))
    before, after = (
        [event.start_s // 12 for event in scan(load_model(model), other_day) if event.label == "hoot"]
        for model in (trained("tiny") / "model.onnx", "mined.onnx")
    )
    assert (len(before), after) == (12, [0, 1, 2, 3, 4, 5]), said


@given(st.lists(st.floats(0.5, 500), min_size=1, max_size=5), st.floats(0.001, 1), st.floats(0, 400))
def test_stretches_lie_in_their_recordings_once_and_beside_no_example(lengths_s, hours, start_s):
    recordings = [Recording(Path(f"{n}.wav"), 8000, length_s, "") for n, length_s in enumerate(lengths_s)]
    call = Example(recordings[0], Box(start_s, start_s + 2, "hoot"))
    found = stretches_of(recordings, [call], TrainSettings(mined_hours=hours))
    assert len(set(found)) == len(found) <= hours * 900 + 1
    assert all(0 <= own.box.start_s < own.box.end_s <= own.recording.duration_s for own in found)
    assert not any(own.recording == call.recording and own.box.overlaps(start_s, start_s + 2) for own in found)


def test_what_is_held_out_is_not_learnt_as_unlabelled_audio_either():
    for name in ("ridge_20260301_060000.wav", "river_20260302_060000.wav"):
        sounds.write(Path("site", name), sounds.noise(1))
    (kept,) = whole_files(Path("site"), "", [], ["river", "valley"])
    assert kept.recording.day == date(2026, 3, 1)
