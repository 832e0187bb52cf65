import json
import shutil
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from panthoot_edge import load_model, scan
from panthoot_edge.archive.search_loop import open_project
from panthoot_edge.detect.embeddings import embed
from panthoot_trainer.fitting.resampling import Taught, halves
from panthoot_trainer.run import RunFolder
from panthoot_trainer.search.lessons import lessons_of
from panthoot_trainer.settings import TrainSettings
from tests.support import search, sounds


@pytest.fixture
def calls(tmp_path):
    """Of a project in which six calls and four other stretches are judged."""
    path, calls = search.small_project(tmp_path)
    project = open_project(path)
    stretches = project.next(96)
    for own in stretches[:6] + stretches[-4:]:
        project.judge(own.recording, own.start_s, own.end_s, search.truth(calls, own.file, own.start_s, own.end_s))
    project.close()
    return calls


def test_the_unjudged_calls_are_never_taught_as_background(calls):
    lessons = lessons_of([Path("project")], TrainSettings())
    guessed = [example for example, lesson in lessons.about.items() if lesson.source != "verdict"]
    truths = [search.truth(calls, own.recording.path, own.box.start_s, own.box.end_s) for own in guessed]
    assert [own.label for own in guessed] == truths
    assert Counter(truths)["hoot"] >= 2
    assert Counter(truths)["background"] >= 50


def test_the_page_makes_a_model_that_a_station_of_the_first_release_runs(calls, monkeypatch, cleanup, tmp_path):
    for name, value in search.QUICK.items():
        monkeypatch.setenv(name, value)
    cleanup((project := open_project(Path("project"))).close)
    shares = []
    made = project.make_model(lambda _, done: shares.append(done))
    assert (shares, shares[-1]) == (sorted(shares), 1)
    model = load_model(made.model)
    assert (model.card.format, model.card.kind, model.card.front_end.high_hz) == (1, "tiny", 2500)
    assert made.model.stat().st_size < 250_000
    assert "found 7 of 7 calls" in made.summary[2]

    placed = [("hoot", 11, 13), ("whistle", 25, 27), ("hoot", 44.5, 46.5)]
    events = scan(model, sounds.write(tmp_path / "new.wav", sounds.recording(60, placed, seed=5)))
    assert [event.start_s for event in events] == pytest.approx([11, 44.5], abs=1.5)


def test_one_example_of_each_label_is_learnt_with_no_card_at_hand(tmp_path, cli, refused):
    path, _ = search.small_project(tmp_path)
    project = open_project(path)
    for own in project.next(96)[-3:]:
        project.judge(own.recording, own.start_s, own.end_s, "background")
    project.close()
    cli("search", "start", "project", "--example", search.example(tmp_path / "w.wav", "whistle"), "--label", "whistle")
    shutil.rmtree("card")
    told = cli("train", "project", "--out", "run", "--epochs", 1, "--crops-per-epoch", 256).err
    assert "no unjudged recording is at hand" in told
    assert "run: panthoot export run" in told
    run = RunFolder(Path("run"))
    assert run.read().training["examples"] == {"background": 3, "hoot": 1, "whistle": 1}
    assert [own.label for own in run.read_resampled()] == ["background"] * 3


@pytest.mark.parametrize(("arguments", "problem"), [("card", "by itself"), ("--model svm", "not for a search project")])
def test_what_a_project_cannot_use_is_refused(calls, refused, arguments, problem):
    assert problem in refused("train", "project", *arguments.split(), "--out", "run")


def taught(label, day, recording, is_sure=True):
    class Item:
        example = SimpleNamespace(label=label)

    return Taught(Item(), is_sure, (day, recording))


def test_resampling_parts_days_where_it_can_and_recordings_where_it_cannot():
    rest = [taught("background", day, day, False) for day in range(8)] + [only := taught("rare", 0, 0)]
    for days, level in (([0, 0, 1, 1, 2, 3], 0), ([0] * 6, 1)):
        calls = [taught("hoot", day, 10 + number // 2 + 10 * day) for number, day in enumerate(days)]
        sides = [[own for own in calls + rest if own.item in side] for side in halves(calls + rest)]
        assert not set.intersection(*({own.groups[level] for own in side} for side in sides))
        assert all(2 <= sum(own.label == "hoot" for own in side) <= 4 for side in sides)
        assert only not in sides[0] + sides[1]
        assert len(sides[0] + sides[1]) == 14


def test_the_default_embedding_finds_real_calls_whatever_the_gain(data, cli, tmp_path):
    clips = {label: sorted((data / "danum" / label).iterdir())[::4][:8] for label in ("helmeted_hornbill", "gibbon")}
    example, *others = clips["helmeted_hornbill"]
    archive = [*others, *clips["gibbon"], *sorted((data / "danum/background").iterdir())[::20]]
    told = cli("search", "start", "project", *archive, "--example", example, "--label", "hornbill").err
    assert "stands out in the example" in told
    rows = map(json.loads, cli("search", "next", "project", "--count", 5, "--format", "jsonl").out.splitlines())
    assert sum("helmeted_hornbill" in row["file"] for row in rows) >= 4

    model, clip = load_model("project/embedding.onnx"), sounds.recording(3, [("hoot", 1, 2)])
    loud, faint = (
        embed(model, sounds.write(tmp_path / "clip.wav", clip * gain, subtype="FLOAT")).vectors[0] for gain in (1, 0.01)
    )
    assert np.corrcoef(loud, faint)[0, 1] > 0.99
