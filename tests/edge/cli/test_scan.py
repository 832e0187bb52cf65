import csv
import io
import json
import shutil
from unittest.mock import Mock

import pytest

from panthoot_edge.archive.jobs import Scan
from panthoot_edge.tables.annotations import find_annotations
from panthoot_edge.tables.table import read_table
from tests.support import sounds
from tests.support.stations import APES


def rows(result):
    return [json.loads(line) for line in result.out.splitlines()]


def test_jsonl_has_utc_only_where_the_file_tells_its_time(cli, scene, tmp_path):
    named = shutil.copy(scene, tmp_path / "ridge_20270102_054100.wav")
    plain = rows(cli("scan", APES, named, "--format", "jsonl"))
    assert [row["label"] for row in plain] == ["chimpanzee", "gibbon", "chainsaw", "chimpanzee"]
    assert "start" not in plain[0]
    assert plain[0]["local_time"] == f"2027-01-02T05:41:{plain[0]['start_s']:06.3f}"
    first = rows(cli("scan", APES, named, "--format", "jsonl", "--timezone", "Asia/Kuching"))[0]
    assert first["start"] == f"2027-01-01T21:41:{first['start_s']:06.3f}Z"


def test_results_carry_site_local_time_model_and_threshold(cli, scene, apes, tmp_path):
    named = shutil.copy(scene, tmp_path / "S1_20270101_214100Z.wav")
    (tmp_path / "sites.csv").write_text("recorder,site,timezone\nS1,=ridge,Asia/Kuching\n")

    def scan(*more):
        return cli("scan", APES, named, "--threshold", "chimpanzee=0.4", *more)

    guessed = rows(scan("--format", "jsonl"))[0]
    clock = f"41:{guessed['start_s']:06.3f}"
    assert (guessed["site"], guessed["local_time"]) == ("S1", f"2027-01-01T21:{clock}+00:00")
    wanted = ["'=ridge", f"2027-01-02T05:{clock}+08:00", apes.id, "0.4"]
    first = next(csv.DictReader(io.StringIO(scan("--deployments", "sites.csv", "--format", "csv").out)))
    assert [first[name] for name in ("site", "local_time", "model", "threshold")] == wanted
    assert scan("--deployments", "sites.csv", "--format", "raven").out.splitlines()[1].split("\t")[-4:] == wanted
    table = scan("--deployments", "sites.csv")
    assert table.out.splitlines()[1].startswith(f"2027-01-02 05:{clock[:5]}+08:00  =ridge ")
    assert f"Model {apes.id} found 4 events in 1 file: 2 chimpanzee (threshold 0.4)" in table.err


def test_out_writes_a_table_whole_and_replaces_only_an_earlier_result(cli, refused, scene, tmp_path, monkeypatch):
    shutil.copy(scene, "forêt.wav")
    for command, name in (("scan", "found.csv"), ("scan", "found.jsonl"), ("predict", "p.csv"), ("predict", "p.jsonl")):
        assert [cli(command, APES, "forêt.wav", "--out", name).out for _ in range(2)] == ["", ""]
        assert read_table(tmp_path / name, ["file"]).rows[0]["file"] == "forêt.wav"
    found = tmp_path / "found.csv"
    assert found.read_text("utf-8") == cli("scan", APES, "forêt.wav", "--format", "csv").out
    (tmp_path / "judged.csv").write_text("file,label,start_s,end_s,score,verdict\na.wav,owl,1,2,1,yes\n")
    (tmp_path / "sites.csv").write_text("recorder,site\nS1,ridge\n")
    before = {path: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()}
    for name, cause in (("forêt.wav", "cannot take a table"), ("judged.csv", "verdicts"), ("sites.csv", "no earlier")):
        assert cause in refused("scan", APES, "forêt.wav", "--out", name)
    monkeypatch.setattr(Scan, "__call__", Mock(side_effect=KeyboardInterrupt))
    cli("scan", APES, "forêt.wav", "--out", found, status=130)
    assert {path: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()} == before


def test_every_format_holds_the_same_events(cli, scene):
    expected = [(row["label"], row["start_s"]) for row in rows(cli("scan", APES, scene, "--format", "jsonl"))]
    table = csv.DictReader(io.StringIO(cli("scan", APES, scene, "--format", "csv").out))
    assert [(row["label"], float(row["start_s"])) for row in table] == expected
    track = [line.split("\t") for line in cli("scan", APES, scene, "--format", "audacity").out.splitlines()]
    assert [(label, float(start_s)) for start_s, _, label in track] == expected
    assert len(cli("scan", APES, scene).out.splitlines()) == 1 + len(expected)


def test_raven_output_for_many_files_puts_each_box_on_its_call(cli, scene, tmp_path):
    folder = sounds.write(tmp_path / "card" / "b.wav", sounds.noise(7)).parent
    for name in ("a.wav", "c.wav"):
        shutil.copy(scene, folder / name)
    text = cli("scan", APES, folder, "--format", "raven").out
    table = list(csv.DictReader(io.StringIO(text), delimiter="\t"))
    # Raven joins the files that the table names, so the quiet one takes up no time.
    assert [float(row["Begin Time (s)"]) - float(row["File Offset (s)"]) for row in table] == [0] * 4 + [60] * 4
    (folder / "found.txt").write_text(text)
    boxes = find_annotations(folder).boxes
    assert boxes[folder / "a.wav"] == boxes[folder / "c.wav"]


@pytest.mark.parametrize("command", ["scan", "predict"])
def test_bad_files_are_named_and_the_rest_is_done(cli, scene, tmp_path, command):
    (folder := tmp_path / "card").mkdir()
    shutil.copy(scene, folder / "z.wav")
    for name, content in {
        "empty.wav": b"",
        "text.flac": b"hello",
        "old.wac": b"WAac",
        "._z.wav": b"\0\5",
        ".DS_Store": b"",
    }.items():
        (folder / name).write_bytes(content)
    result = cli(command, APES, folder, status=1)
    errors = [line for line in result.err.splitlines() if line.startswith("error")]
    assert "z.wav" in result.out
    assert len(errors) == 3
    assert all(cause in line for cause, line in zip(["is empty", "proprietary", "cannot be read"], errors, strict=True))


def test_predict_gives_each_labels_probability_and_keeps_names_as_text(cli, scene, tmp_path):
    shutil.copy(scene, tmp_path / "=cmd().wav")
    (row,) = csv.DictReader(io.StringIO(cli("predict", APES, "=cmd().wav").out))
    assert list(row) == ["file", "prediction", "background", "chainsaw", "chimpanzee", "gibbon"]
    assert row["file"] == "'=cmd().wav"
    assert float(row[row["prediction"]]) > 0.9
