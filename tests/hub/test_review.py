"""A verdict belongs to a stretch of a recording, whatever its path and whichever model found it."""

import csv
import io
import random
import shutil
from pathlib import Path

import pytest

from panthoot_edge.common.errors import PanthootError
from tests.support.review import found, noise, sitting, write_results
from tests.support.stations import APES

A, B = "R1_20270101_060000.wav", "R1_20270102_060000.wav"
GIVEN = {(A, 5, "gibbon"): "gibbon", (A, 20, "gibbon"): "background", (B, 5, "gibbon"): "?"}


def rows(folder="card", by_s=0):
    spans = ((A, 5), (A, 20), (B, 5), (B, 40))
    return [found(f"{folder}/{name}", start_s + by_s, start_s + by_s + 4) for name, start_s in spans]


@pytest.fixture
def judged():
    for seed, name in enumerate((A, B)):
        noise(f"card/{name}", seed)
    with sitting(write_results(rows())) as review:
        for (name, start_s, _), verdict in GIVEN.items():
            review.give(start_s, verdict, file=name)
        return review.precision()


@pytest.mark.parametrize("how", ["as it is", "with the new folder", "scanned again", "carried away"])
def test_renaming_the_folder_keeps_verdicts_precision_and_the_download(judged, how, tmp_path, monkeypatch):
    Path("card").rename("ridge 2027")
    if how == "scanned again":
        write_results(rows("ridge 2027"))
    if how == "carried away":
        Path("laptop").mkdir()
        for name in ("ridge 2027", "found.jsonl", "found.jsonl.review"):
            shutil.move(name, "laptop")
        monkeypatch.chdir("laptop")
    with sitting("found.jsonl", *["ridge 2027"] * (how == "with the new folder")) as review:
        assert (review.verdicts(), review.precision()) == (GIVEN, judged)
        listed = list(csv.DictReader((review.download("out") / "manifest.csv").read_text().splitlines()))
    assert [Path(row["file"]).is_file() for row in listed] == [True] * 3


@pytest.mark.parametrize("results", ["found.jsonl", "second.jsonl", "other/found.jsonl"])
def test_another_model_takes_over_the_verdicts_and_counts_only_its_own_events(judged, results):
    with sitting(write_results(rows(by_s=0.75)[1:], results)) as review:
        assert review.verdicts() == {
            (A, 5, "gibbon"): "gibbon",
            (A, 20.75, "gibbon"): "background",
            (B, 5.75, "gibbon"): "?",
        }
        figures = review.precision()
        assert [(row["events"], row["reviewed"], row["unsure"], row["precision"]) for row in figures["rows"]] == [
            (3, 2, 1, 0)
        ]
        assert figures["other_verdicts"] == 1
        review.give(20.75, "gibbon")
        review.give(5.75, None)
    with sitting(write_results(rows())) as review:
        assert review.verdicts() == {(A, 5, "gibbon"): "gibbon", (A, 20, "gibbon"): "gibbon"}


@pytest.mark.parametrize("source", ["found.jsonl.review", "out/events.csv"])
def test_verdicts_from_elsewhere_come_with_an_option(judged, source, tmp_path, tmp_path_factory, monkeypatch):
    with sitting() as review:
        review.download("out")
    monkeypatch.chdir(tmp_path_factory.mktemp("elsewhere"))
    shutil.copytree(tmp_path / "card", "copy")
    with sitting(write_results(rows("copy")), more=[tmp_path / source]) as review:
        assert review.verdicts() == GIVEN


def test_another_card_with_the_same_names_gets_no_verdict_and_none_is_lost(judged):
    (away := Path("a/b/c/away")).parent.mkdir(parents=True)
    Path("card").rename(away)
    for seed, name in enumerate((A, B), 10):
        noise(f"card/{name}", seed)
    with sitting() as review:
        assert (review.precision()["rows"][0]["reviewed"], review.precision()["other_verdicts"]) == (0, 3)
        with pytest.raises(PanthootError, match="Another recording"):
            review.place(review.events(verdict="reviewed")[0]["n"])
    with sitting(write_results(rows(away))) as review:
        assert (review.verdicts(), review.precision()) == (GIVEN, judged)


def test_a_folder_that_is_renamed_during_the_review_is_still_heard(judged):
    with sitting() as review:
        Path("card").rename("ridge")
        assert {review.place(event["n"]).path.parent.name for event in review.events()} == {"ridge"}


def test_results_bring_the_verdicts_of_their_own_column():
    noise(f"card/{A}", 0)
    with sitting(write_results([found(f"card/{A}", 5, 9) | {"verdict": "no"}, found(f"card/{A}", 20, 24)])) as review:
        assert review.verdicts() == {(A, 5, "gibbon"): "background"}


def test_a_missing_recording_is_named_and_the_rest_is_reviewed(judged, caplog):
    Path("card", A).unlink()
    with sitting() as review:
        assert review.verdicts() == GIVEN
        assert (review.download("out") / "manifest.csv").read_text().count("plugged in?") == 2
    assert "1 recordings are not there" in caplog.text


def test_adding_a_recording_hides_no_verdict_and_the_estimate_waits_for_a_fair_sample():
    def events_in(name, seed):
        file = noise(f"card/{name}", seed, 200)
        return [found(file, n / 2, n / 2 + 0.25) for n in range(100)]

    def judge_all(review):
        for event in (asked := review.events(sampled=True, verdict="unreviewed")):
            review.judge(event["n"], "gibbon" if A in event["file"] else "background", None)
        return len(asked)

    with sitting(write_results(first := events_in(A, 0)), "card", per_band=40, unflagged=3) as review:
        assert (judge_all(review), review.precision()["rows"][0]["precision"]) == (43, 1)
        given = review.verdicts()
    with sitting("found.jsonl", "card", per_band=40, unflagged=3) as review:
        assert (judge_all(review), review.precision()["rows"][0]["counted"]) == (0, 40)
    with sitting(write_results(first + events_in(B, 1)), "card", per_band=40, unflagged=3) as review:
        assert review.verdicts() == given
        (before,) = review.precision()["rows"]
        assert (before["events"], before["reviewed"]) == (200, 40)
        assert before["precision"] is None or before["low"] < 0.5
        assert 10 < judge_all(review) < 30
        (after,) = review.precision()["rows"]
        assert after["low"] < 0.5 < after["high"] < 0.8


def test_the_estimate_stays_unbiased_when_a_second_model_finds_more(monkeypatch):
    """The first model's events are mostly right, and those that only the second finds are wrong."""
    estimates = []
    for seed in range(20):
        file, rng = noise(f"{seed}/a/a.wav", seed, 1), random.Random(seed)
        monkeypatch.chdir(f"{seed}/a")
        right = {10 * n for n in range(30) if rng.random() < 0.9}
        for count, by_s in ((30, 0), (60, 0.5)):
            results = [found(file.name, 10 * n + by_s, 10 * n + 4) for n in range(count)]
            with sitting(write_results(results, f"{count}.jsonl"), per_band=8) as review:
                for event in review.events(sampled=True, verdict="unreviewed"):
                    review.judge(event["n"], "gibbon" if int(event["start_s"]) in right else "background", None)
                estimate = review.precision()["rows"][0]["precision"]
        estimates.append(estimate - len(right) / 60)
        monkeypatch.chdir("../..")
    assert abs(sum(estimates) / len(estimates)) < 0.1


def test_scan_takes_verdicts_from_another_threshold_and_another_folder(cli, scene):
    Path("card").mkdir()
    shutil.copy(scene, f"card/{A}")
    Path("found.jsonl").write_text(cli("scan", APES, "card", "--format", "jsonl").out)
    with sitting() as review:
        starts = {event["start_s"] for event in review.events()}
        for event in review.events():
            review.judge(
                event["n"], {"gibbon": "background", "chainsaw": "?"}.get(event["label"], event["label"]), None
            )
        review.download("out")
    Path("card").rename("ridge")
    Path("ridge", A).rename(Path("ridge", B))
    lower = [part for label in ("gibbon", "chainsaw", "chimpanzee") for part in ("--threshold", f"{label}=0.3")]
    again = csv.DictReader(io.StringIO(cli("scan", APES, "ridge", *lower, "--format", "csv").out))
    assert {float(row["start_s"]) for row in again} != starts
    result = cli("scan", APES, "ridge", *lower, "--format", "occupancy", "--verdicts", "out/events.csv")
    table = {row["label"]: (row["confirmed"], row["rejected"]) for row in csv.DictReader(io.StringIO(result.out))}
    assert table == {"chainsaw": ("0", "0"), "chimpanzee": ("2", "0"), "gibbon": ("0", "1")}
    assert "fit no event" not in result.err
