import csv
import json
from pathlib import Path

from tests.support import sounds
from tests.support.models import loudness_model


def test_evaluate_gives_its_figures_and_its_events_by_site_and_local_time(cli):
    Path("hoot.onnx").write_bytes((model := loudness_model(1, 0.5, 8000, labels=("hoot",))).content)
    for seed, name in enumerate(("S1_20260228_220000Z", "S1_20260314_220000Z", "S2_20260314_220000Z")):
        sounds.annotated(Path(f"data/{name}.wav"), 12, [("hoot", 3, 5)], seed)
    Path("sites.csv").write_text("recorder,site,from,to\nS1,<b>ridge,2026-03-01,2026-03-14\nS1,river,2026-03-15,\n")
    placed = ("--deployments", "sites.csv", "--timezone", "Asia/Kuching", "--unmarked", "background", "--out", "out")

    result = cli("evaluate", "hoot.onnx", "data", *placed)
    assert "At river, it found 1 of 1 call," in result.out
    assert "S2_20260314_220000Z.wav fits no row" in result.err
    assert list(json.loads(Path("out/figures.json").read_text())["sites"]) == ["<b>ridge", "river"]
    assert "<th>&lt;b&gt;ridge" in Path("out/report.html").read_text()
    first = next(csv.DictReader(Path("out/events.csv").read_text().splitlines()))
    assert [first[name] for name in ("site", "outcome", "model", "threshold")] == ["<b>ridge", "right", model.id, "0.5"]
    assert first["local_time"] == f"2026-03-01T06:00:{float(first['start_s']):06.3f}+08:00"
    assert "nobody's labels" in cli("data", "inspect", "out/events.csv", status=1).err
    for held in ("river", "2026-03-01:2026-03-01"):
        assert "heard 1 recording" in cli("evaluate", "hoot.onnx", "data", *placed, "--hold-out", held).out
