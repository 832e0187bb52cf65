import csv
import io
import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from panthoot_edge.archive.search_loop import open_project
from panthoot_edge.audio.file import AudioFile
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.tables.boxes import Box
from panthoot_trainer.search.embedding import embed_stretches, row_type, span_of
from panthoot_trainer.search.examples import examples_from, propose_band
from tests.support import search, sounds
from tests.support.models import loudness_model
from tests.support.processes import until


@pytest.fixture
def calls(tmp_path):
    return search.small_project(tmp_path)[1]


@pytest.fixture
def project(calls, cleanup):
    cleanup((opened := open_project(Path("project"))).close)
    return opened


def offered(cli, name="project", count=10):
    return [
        json.loads(line) for line in cli("search", "next", name, "--count", count, "--format", "jsonl").out.splitlines()
    ]


def judge_round(project, calls, labels=("hoot",)):
    stretches = project.next(10)
    verdicts = [search.truth(calls, own.file, own.start_s, own.end_s, labels) for own in stretches]
    for own, verdict in zip(stretches, verdicts, strict=True):
        project.judge(own.recording, own.start_s, own.end_s, verdict)
    return verdicts


def test_the_first_round_is_the_examples_neighbours_from_every_recorder(project, calls):
    stretches = project.next(10)
    assert [search.truth(calls, own.file, own.start_s, own.end_s) for own in stretches] == ["hoot"] * 10
    assert {own.site for own in stretches[:4]} == {"north", "south"}
    assert all(own.clock.hour == 6 and own.clock.second == own.start_s for own in stretches)
    assert project.next(10) == stretches


def test_a_recorder_and_day_with_many_calls_does_not_take_the_whole_round(calls, cli, tmp_path):
    clear = np.concatenate([sounds.recording(24, [("hoot", 3, 5)], seed=999)] * 20)
    sounds.write(tmp_path / "more/east_20260401_060000.wav", clear)
    cli("search", "start", "project", "more")
    assert 1 <= sum("east" in row["file"] for row in offered(cli)) <= 5


def test_no_stretch_is_offered_twice_until_none_is_left(project, calls):
    rounds = [judge_round(project, calls) for _ in range(11)]
    assert [len(verdicts) for verdicts in rounds] == [10] * 9 + [6, 0]
    assert (rounds[0] + rounds[1]).count("hoot") == 12
    assert project.standing().verdicts == {"hoot": 12, "background": 84, "?": 0}


def test_a_verdict_is_replaced_respelt_boxed_and_taken_back(project):
    first, second = project.next(2)
    span = first.recording, first.start_s, first.end_s
    project.judge(*span, "Background")
    project.judge(second.recording, second.start_s, second.end_s, "hoot?")
    box = Box(first.start_s + 1, first.start_s + 3, "hoot", 400, 700)
    project.judge(*span, " HOOT", box)
    assert [(own.verdict, own.box) for own in project.verdicts()] == [("?", None), ("hoot", box)]
    with pytest.raises(PanthootError, match="outside the stretch"):
        project.judge(*span, "hoot", Box(first.end_s + 5, first.end_s + 6, ""))
    project.take_back(*span)
    assert [own.verdict for own in project.verdicts()] == ["?"]
    assert project.next(1)[0].recording == first.recording


def test_time_ranges_and_several_labels_are_examples(cli, tmp_path, cleanup):
    calls = search.card(tmp_path / "card")
    name = "north_20260301_060000.wav"
    examples = [
        ("--example", f"card/north/{name}@0:{start_s}-{end_s}", "--label", label)
        for label, start_s, end_s in calls[name]
    ]
    embedding = search.peak_embedding(tmp_path / "peaks.onnx")
    cli("search", "start", "project", "card", *examples[0], *examples[1], "--embedding", embedding)
    rows = offered(cli)
    assert [row["label"] for row in rows] == ["hoot", "whistle"] * 5
    for row in rows:
        assert name not in row["file"]
        assert search.truth(calls, Path(row["file"]), row["start_s"], row["end_s"], [row["label"]]) == row["label"]
    shutil.rmtree("card")
    cleanup((project := open_project(Path("project"))).close)
    for example in project.examples():
        with AudioFile(project.file_of(example.recording)) as audio:
            spectrum = np.abs(np.fft.rfft(audio.read(example.start_s, example.end_s)[:, 0]))
        assert spectrum.argmax() / 2 == pytest.approx(sounds.PITCHES[example.label], rel=0.25)


@pytest.mark.parametrize("label", ["hoot", "whistle"])
def test_the_proposed_band_holds_the_call_and_leaves_out_the_rest(label, tmp_path):
    clip = sounds.write(tmp_path / "call.wav", sounds.recording(6, [(label, 2, 4)], rate=32000), 32000)
    low_hz, high_hz = propose_band(examples_from([str(clip)], [label]), 16000)
    assert sounds.PITCHES[label] / 4 < low_hz < sounds.PITCHES[label] * 0.7
    assert sounds.PITCHES[label] * 1.4 < high_hz < sounds.PITCHES[label] * 4


def test_the_csv_of_next_holds_no_verdicts_until_it_is_filled_in(project, calls, cli, refused):
    Path("round.csv").write_text(text := cli("search", "next", "project", "--format", "csv").out)
    assert "holds no verdict" in refused("search", "judge", "project", "round.csv")
    rows = list(csv.reader(io.StringIO(text)))
    rows[1][-1], rows[2][-1], rows[3][-1] = "yes", "background", "not sure"
    Path("round.csv").write_text("\n".join(";".join(row) for row in rows))
    told = cli("search", "judge", "project", "round.csv").err
    assert "took 3 verdicts, and passed over 7" in told
    assert "run: panthoot review" in told.splitlines()[-1]
    assert [own.verdict for own in project.verdicts()] == ["hoot", "background", "?"]


def test_a_verdict_never_goes_to_another_cards_file_of_that_name(project, cli, refused, tmp_path):
    Path("round.csv").write_text(cli("search", "next", "project", "--format", "csv").out.replace(",\n", ",yes\n"))
    shutil.rmtree("card")
    search.card(tmp_path / "card", seed=1)
    assert "holds another recording" in refused("search", "judge", "project", "round.csv")


@pytest.mark.parametrize(
    ("row", "problem"),
    [
        ("nowhere.wav,0,8,hoot", "no file 'nowhere.wav'"),
        ("hoot.wav,4,20,hoot", "lasts 8 s"),
        ("hoot.wav,0,8,yes", "write its label, or background"),
    ],
)
def test_a_table_with_a_wrong_row_stores_nothing(project, refused, row, problem):
    Path("round.csv").write_text(f"file,start_s,end_s,label\nhoot.wav,0,2,background\n{row}\n")
    line = refused("search", "judge", "project", "round.csv")
    assert "line 3" in line
    assert problem in line
    assert project.verdicts() == []


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ("new card", "needs recordings and an example"),
        ("card hoot.wav --example hoot.wav --label hoot", "holds other files"),
        ("new card --example hoot.wav", "give one label for all"),
        ("new card --example hoot.wav --label background", "name the sound"),
        ("new card --example hoot.wav@3 --label hoot", "write a time range like"),
        ("new card --example hoot.wav@7-12 --label hoot", "lasts 8 s"),
        ("new card --example hoot.wav --label hoot --band 200:9000", "only up to 4000 Hz"),
        ("new cart --example hoot.wav --label hoot", "no such file or folder"),
        ("new card --example hoot.wav --label hoot --embedding starter", "gives no embeddings"),
        ("project card --band 100:900", "needs a new project"),
    ],
)
def test_a_wrong_start_is_refused_and_leaves_nothing(calls, refused, arguments, problem):
    assert problem in refused("search", "start", *arguments.split())
    assert not Path("new").exists()


def test_a_new_card_in_the_old_ones_place_is_added_and_bad_files_are_named(project, calls, cli, tmp_path):
    judge_round(project, calls)
    Path("card").rename("shelf")
    later = search.card(tmp_path / "card", days=2, seed=1)
    Path("card/empty.wav").touch()
    sounds.write(tmp_path / "card/dead.wav", np.zeros(16 * sounds.RATE))
    sounds.write(tmp_path / "card/slow.wav", sounds.noise(8), 4000)
    told = cli("search", "start", "project", "card", status=1).err
    assert "empty.wav: the file is empty" in told
    assert "slow.wav: its sample rate" in told
    assert (project.standing().recordings, len(project.verdicts())) == (17, 10)
    assert len(stretches := project.next(100)) == 32
    assert [search.truth(later, own.file, own.start_s, own.end_s) for own in stretches].count("hoot") == 4


def test_a_project_is_carried_off_with_its_archive_or_finds_it_at_another_path(project, calls, cli, refused):
    judge_round(project, calls)
    project.close()
    before = [row | {"file": Path(row["file"]).name} for row in offered(cli)]
    Path("laptop").mkdir()
    for name in ("project", "card"):
        Path(name).rename(Path("laptop", name))
    assert [row | {"file": Path(row["file"]).name} for row in offered(cli, "laptop/project")] == before
    Path("laptop/card").rename("disk")
    assert "say where they are now" in refused("search", "next", "laptop/project")
    assert "Indexing 0 new" in cli("search", "start", "laptop/project", "disk").err
    assert [row | {"file": Path(row["file"]).name} for row in offered(cli, "laptop/project")] == before


@pytest.mark.parametrize("change", [5000, -5000], ids=["killed before the commit", "a copy that broke off"])
def test_an_index_of_the_wrong_length_is_mended(calls, cli, change):
    index, before = Path("project/index.bin"), offered(cli)
    whole = index.read_bytes()
    index.write_bytes((whole + bytes(5000))[: len(whole) + change])
    cli("search", "start", "project", "card")
    assert (index.read_bytes(), offered(cli)) == (whole, before)


def test_indexing_on_two_cores_resumes_after_a_kill(calls, cli, start, tmp_path):
    for number in range(70):
        sounds.write(tmp_path / f"many/{number}.wav", sounds.noise(8, number))
    shutil.copytree("project", "whole")
    cli("search", "start", "whole", "many", "--workers", 2)
    size = Path("project/index.bin").stat().st_size
    running = start("search", "start", "project", "many", "--workers", 2)
    until(lambda: Path("project/index.bin").stat().st_size > size)
    running.kill()
    cli("search", "start", "project", "many", "--workers", 1)
    assert Path("project/index.bin").read_bytes() == Path("whole/index.bin").read_bytes()


JUDGING = """
from pathlib import Path
from panthoot_edge.archive.search_loop import open_project
project = open_project(Path("project"))
for own in project.next(96):
    project.judge(own.recording, own.start_s, own.end_s, "background")
    print(own.recording, own.start_s, flush=True)
input()
"""


def test_every_verdict_that_was_taken_survives_a_kill(project):
    with subprocess.Popen(
        [sys.executable, "-c", JUDGING], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as child:
        taken = [child.stdout.readline().strip() for _ in range(20)]
        child.kill()
    assert [f"{own.stretch.recording} {own.stretch.start_s}" for own in project.verdicts()][:20] == taken
    assert len(project.next(5)) == 5


def test_a_project_of_a_newer_format_is_refused(calls, refused):
    with closing(sqlite3.connect("project/search.sqlite")) as database:
        database.execute("PRAGMA user_version = 99")
    assert "from a newer Panthoot" in refused("search", "next", "project")


@given(seconds=st.integers(1, 400).map(lambda tenths: tenths / 10), data=st.data())
def test_each_row_of_any_models_index_is_of_the_stretch_that_it_names(seconds, data, tmp_path):
    """This model hears 3 s at a time, so its stretches last 9 s."""
    samples = np.zeros(round(seconds * 12000), np.float32)
    samples[at := data.draw(st.integers(0, len(samples) - 1))] = 1
    soundfile.write(path := tmp_path / "click.wav", samples, 12000)
    with AudioFile(path) as audio:
        rows = np.frombuffer(b"".join(embed_stretches(loudness_model(), audio)), row_type(2))
    spans = [span_of(number, seconds, 9) for number in range(len(rows))]
    assert (rows["scale"] > 0).tolist() == [start_s <= at / 12000 < end_s for start_s, end_s in spans]
    assert spans[-1][1] > seconds - 1.4


def test_a_project_keeps_its_deployments_for_later_cards(calls, cli, tmp_path):
    Path("sites.csv").write_text("recorder,site,timezone\nnorth,ridge,Asia/Kuching\nsouth,ridge,\nwest,river,+05:45\n")
    cli("search", "start", "project", "--deployments", "sites.csv")
    Path("sites.csv").unlink()
    search.card(tmp_path / "later", ("west", "stray"), days=1, seed=1)
    assert "stray_20260301_060000.wav fits no row" in cli("search", "start", "project", "later", status=1).err
    rows = offered(cli, count=200)
    assert {(Path(row["file"]).name[:5], row["site"], row["local_time"][23:]) for row in rows} == {
        *(("north", "ridge", "+08:00"), ("south", "ridge", ""), ("west_", "river", "+05:45"), ("stray", None, ""))
    }
    assert all(row["local_time"][11:19] == f"06:00:{row['start_s']:02.0f}" for row in rows)
