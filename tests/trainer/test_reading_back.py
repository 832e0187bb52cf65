"""Whatever Panthoot writes, it reads back rightly."""

import shutil
import zipfile
from pathlib import Path

import pytest

from panthoot_edge.common.rows import write_rows
from panthoot_edge.tables.boxes import Box
from panthoot_trainer.data.discover import load_dataset
from panthoot_trainer.settings import TrainSettings
from tests.support import sounds
from tests.support.review import found, noise, sitting, write_results
from tests.support.stations import APES

FILE = "card/R1_20270102_060000.wav"
LEARNT = [
    ("argus", 4, None),
    ("background", 4, None),
    ("background", 30, None),
    ("gibbon", 2, 900),
    ("gibbon", 10, None),
]


def load(*sources, **settings):
    return load_dataset(list(map(Path, sources)), TrainSettings(**settings))


def learnt(dataset):
    return sorted((own.label, round(own.duration_s, 2), own.box.high_hz) for own in dataset.examples)


@pytest.fixture
def downloaded():
    noise(FILE, 0, 600)
    results = [found(FILE, start_s, start_s + 4) for start_s in (5, 20, 40, 60, 80)] + [found(FILE, 100, 200)]
    # In Borneo, six in the morning is the day before in UTC.
    with sitting(write_results(row | {"start": "2027-01-01T22:00:05Z"} for row in results), unflagged=2) as review:
        review.give(5, "gibbon", Box(6, 8, "gibbon", 300, 900))
        for start_s, verdict in ((20, "background"), (40, "?"), (60, "argus"), (100, "background")):
            review.give(start_s, verdict)
        review.judge(max(review.events(label="background"), key=lambda own: own["start_s"])["n"], "gibbon", None)
        review.download("out")
    zipfile.ZipFile("out/verdicts.zip").extractall("unpacked")


@pytest.mark.parametrize("source", ["out/events.csv", "out/manifest.csv", "out/verdicts.zip", "unpacked"])
def test_each_download_teaches_what_was_judged_and_nothing_else(downloaded, source):
    dataset = load(source)
    assert (learnt(dataset), dataset.annotated, dataset.warnings) == (LEARNT, {}, [])
    assert {own.recording.group for own in dataset.examples} == {"2027-01-02"}


@pytest.mark.parametrize("source", ["out/events.csv", "out/manifest.csv"])
def test_a_table_finds_its_recordings_in_a_renamed_folder_and_names_those_that_are_gone(downloaded, source, cli):
    Path("card").rename("ridge")
    assert learnt(load(source)) == LEARNT
    shutil.rmtree("ridge")
    assert "5 verdicts have no audio" in cli("data", "inspect", source, "unpacked").out


@pytest.mark.parametrize("name", ["events.csv", "R1_20270102_060000.csv"])
def test_beside_its_recording_a_table_of_verdicts_makes_no_background_of_the_rest(downloaded, name):
    shutil.copy("out/events.csv", f"card/{name}")
    assert (learnt(load("card")), load("card").annotated) == (LEARNT, {})


@pytest.mark.parametrize("into", ["data", "data/verdicts"])
def test_a_download_that_is_unpacked_among_class_folders_is_no_class(downloaded, into):
    alone = learnt(load(sounds.class_folders(Path("data"))))
    zipfile.ZipFile("out/verdicts.zip").extractall(into)
    assert learnt(load("data")) == sorted(alone + LEARNT)


def test_an_undated_recording_is_in_one_group_with_its_clips():
    with sitting(write_results([found(noise("card/dawn.wav", 0), 5, 9)])) as review:
        review.give(5, "gibbon")
        review.download("out")
    Path("card/dawn.csv").write_text("start_s,end_s,label\n30,32,gibbon\n")
    examples = load("card", "out/verdicts.zip", "out/manifest.csv").examples
    assert (len({own.recording.group for own in examples}), len({own.recording for own in examples})) == (1, 2)


@pytest.mark.parametrize("source", ["out/events.csv", "out/manifest.csv", "out/verdicts.zip"])
def test_a_rejected_alert_is_no_background_where_another_may_be_right(source):
    noise(FILE, 0)
    with sitting(write_results([found(FILE, 5, 15), found(FILE, 4, 8, "saw"), found(FILE, 13, 18, "dog")])) as review:
        review.give(5, "background")
        review.give(13, "dog")
        review.download("out")
    assert learnt(load(source)) == [("background", 4.5, None), ("dog", 5, None)]


@pytest.mark.parametrize("format", ["csv", "jsonl"])
def test_scans_rows_with_a_verdict_column(format, cli):
    noise(FILE, 0)
    cells = ("Gibbon", "yes", "background", "No", "argus", "not sure", "?", None)
    rows = [found(FILE, 6 * n, 6 * n + 4) | {"verdict": cell} for n, cell in enumerate(cells)]
    (path := Path(f"elsewhere/found.{format}")).parent.mkdir()
    with path.open("w") as out:
        write_rows(rows, list(rows[0]), format, out)
    assert [own.label for own in load(path).examples] == ["gibbon", "gibbon", "background", "background", "argus"]
    assert "3 of 8 rows are unsure or have no verdict" in cli("data", "inspect", path).err


@pytest.mark.parametrize(("format", "suffix"), [("csv", "csv"), ("jsonl", "jsonl"), ("raven", "txt")])
def test_scans_own_results_are_nobodys_labels(format, suffix, cli, refused, scene):
    Path("card").mkdir()
    shutil.copy(scene, FILE)
    results = cli("scan", APES, Path("card").absolute(), "--format", format).out
    for name in (f"found.{suffix}", f"card/found.{suffix}", FILE.replace("wav", suffix)):
        Path(name).write_text(results)
        for source in {name, Path(name).parts[0]}:
            assert "nobody's labels" in refused("data", "inspect", source)
    column = "Annotation" if format == "raven" else "label"
    assert "gibbon" in {own.label for own in load(f"found.{suffix}", label_column=column).examples}


def test_evaluate_counts_only_judged_stretches(cli, scene):
    Path("found.jsonl").write_text(cli("scan", APES, scene, "--format", "jsonl").out)
    with sitting(unflagged=2) as review:
        for event in review.events():
            review.judge(event["n"], event["label"] if event["label"] != "chainsaw" else "?", None)
        review.download("out")
    tables = [cli("evaluate", APES, f"out/{name}").out for name in ("events.csv", "manifest.csv")]
    assert tables[0] == tables[1]
    assert "gibbon" in cli("evaluate", APES, "out/verdicts.zip").out


def test_a_broken_or_foreign_zip_is_refused(downloaded, refused):
    Path("half.zip").write_bytes(Path("out/verdicts.zip").read_bytes()[:50_000])
    assert "download it again" in refused("data", "inspect", "half.zip")
    assert "unpack it" in refused("data", "inspect", shutil.make_archive("card", "zip", "card"))
