import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from onnx.numpy_helper import to_array

from panthoot_edge import load_model, scan
from panthoot_edge.detect.card import Rule
from panthoot_edge.detect.events import events_in
from panthoot_edge.detect.model import STARTER, open_graph
from panthoot_edge.features.band import HALF_SECONDS
from panthoot_export import convert, thresholds
from panthoot_export.rates import rule_for_rate
from panthoot_export.rules import Evidence, choose_rule
from panthoot_trainer.data.discover import describe
from panthoot_trainer.data.seen import marks
from panthoot_trainer.fitting.network import load_scorer
from panthoot_trainer.run import RunFolder
from tests.support import sounds


@pytest.mark.parametrize("kind", ["tiny", "cnn10"])
def test_float32_is_within_a_ten_thousandth_of_torch_on_new_audio(trained, cli, kind):
    run = RunFolder(trained(kind) / "run")
    cli("export", run.path, "--out", "model.onnx", "--precision", "float32")
    model, samples = load_model("model.onnx"), sounds.recording(5, [("hoot", 1, 2), ("whistle", 3, 4)], 321)
    windows = model.card.front_end.windows(sounds.RATE).push(samples[:, None])
    expected = load_scorer(run, run.read())(torch.from_numpy(windows)).detach()
    np.testing.assert_allclose(model.score(windows), expected, atol=1e-4)


def test_a_graph_that_disagrees_is_not_written(trained, refused, monkeypatch, tmp_path):
    run, quantise = trained("tiny") / "run", convert.quantise
    monkeypatch.setattr(convert, "quantise", lambda graph, windows, only: quantise(graph, windows / 100, only))
    (out := tmp_path / "model.onnx").write_text("the model in use")
    assert "disagrees with the trained model" in refused("export", run, "--out", out)
    assert [path.read_text() for path in tmp_path.glob("*.onnx")] == ["the model in use"]


def test_int8_weights_cannot_saturate_on_processors_without_vnni(trained):
    tensors = [to_array(tensor) for tensor in onnx.load(trained("tiny") / "model.onnx").graph.initializer]
    weights = [tensor for tensor in tensors if tensor.dtype == np.int8 and tensor.ndim > 1]
    assert len(weights) == 6
    assert 2 * 255 * max(int(np.abs(tensor).max()) for tensor in weights) < 2**15


@pytest.mark.parametrize("kind", ["tiny", "svm", "starter"])
def test_a_model_declares_only_the_operator_domains_that_it_uses(trained, kind):
    graph = onnx.load(STARTER if kind == "starter" else trained(kind) / "model.onnx")
    assert {declared.domain for declared in graph.opset_import} == {node.domain for node in graph.graph.node}


def test_a_card_has_no_field_that_a_station_of_format_1_would_refuse(trained):
    released, new = (
        json.loads(onnx.load(path).metadata_props[0].value)
        for path in (Path(__file__).parents[1] / "formats/model-1.onnx", trained("tiny") / "model.onnx")
    )
    assert (new["format"], new.keys()) == (1, {*released, "sonotypes"})
    for part in ("front_end", "false_alerts"):
        assert new[part].keys() == released[part].keys()
    assert new["rules"]["hoot"].keys() == next(iter(released["rules"].values())).keys()


def test_a_run_exports_anywhere_and_the_file_tells_no_paths(trained, cli, tmp_path):
    shutil.copytree(trained("tiny") / "run", "moved")
    said = cli("export", "moved", "--out", "model.onnx").out
    content, card = (tmp_path / "model.onnx").read_bytes(), load_model("model.onnx").card
    assert content == (trained("tiny") / "model.onnx").read_bytes()
    assert not any(word in content for word in (b"site-packages", b"pytest", b"2026-01"))
    assert (card.format, card.activation, card.calibrated) == (1, "sigmoid", False)
    assert "as many as" in said
    assert "uncalibrated" in said


def test_a_station_runs_it_without_any_training_library(trained, scene):
    code = "import sys, panthoot_edge as p; p.scan(p.load_model(sys.argv[1]), sys.argv[2]); print(*sys.modules)"
    loaded = subprocess.check_output(
        [sys.executable, "-c", code, trained("svm") / "model.onnx", scene], text=True
    ).split()
    assert not {"torch", "sklearn", "scipy", "pandas", "onnx"} & set(loaded)


def test_a_short_call_is_not_averaged_away_and_a_long_one_averages_out_stray_windows():
    strays = ([0.02] * 200 + [0.99] * 2) * 20
    assert choose_rule(Evidence([[0.1, 0.95, 0.1]] * 20, [0.02] * 4000), call_s=0.3).average_s == 0.25
    rule = choose_rule(Evidence([[0.9] * 32] * 20, strays), call_s=8)
    assert events_in(strays, "", rule, HALF_SECONDS) == []
    assert len(events_in([0] * 20 + [0.9] * 32, "", rule, HALF_SECONDS)) == 1


@pytest.mark.parametrize("call_s", [1, 2, 3, 6])
def test_a_call_of_half_the_usual_length_is_still_found(call_s):
    rule = choose_rule(Evidence([[0.99] * 4 * call_s] * 2, [0.01] * 40), call_s)
    assert len(events_in([0] * 20 + [0.99] * 2 * call_s + [0] * 20, "", rule, HALF_SECONDS)) == 1


def test_int8_pools_by_convolution_and_gives_the_same_means():
    windows = np.random.default_rng(0).random((16, 3, 4, 4), np.float32)
    network = torch.nn.Sequential(torch.nn.AvgPool2d(2), torch.nn.Flatten(), torch.nn.Linear(12, 2)).eval()
    graph = convert.quantise(convert.to_onnx(network, windows), windows)
    assert "AveragePool" not in {node.op_type for node in graph.graph.node}
    (found,) = open_graph(graph.SerializeToString()).run(None, {"windows": windows})
    assert found == pytest.approx(network(torch.from_numpy(windows)).detach().numpy(), abs=0.02)


def test_the_threshold_is_the_lowest_that_keeps_to_the_rate():
    rule, site = (
        Rule(average_s=0.25, threshold=0.6),
        [[0] * 99 + [peak / 100 + 0.005] + [0] * 99 for peak in range(20, 90, 10)],
    )
    assert [rule_for_rate(rule, site, allowed).threshold for allowed in (0.5, 1, 5)] == [0.81, 0.71, 0.31]
    assert rule_for_rate(rule, [[0] * 999], 0.5).threshold == 0.6
    assert rule_for_rate(rule, [[1] * 999], 5) is None


def test_a_rule_that_is_stuck_on_is_not_chosen_for_finding_every_call():
    others = [0.8] * 80
    rule = choose_rule(Evidence([[0.99] * 8] * 20 + [[0.8] * 8] * 20, others), call_s=2)
    assert events_in(others, "", rule, HALF_SECONDS) == []


def test_an_hour_in_false_alarm_does_not_pass_for_one_false_alert():
    day = [[0] * 4 * 23 * 3600 + [0.705] * 4 * 3600]
    assert rule_for_rate(Rule(average_s=0.25, threshold=0.6), day, allowed=2).threshold == 0.71


def test_site_audio_sets_the_thresholds_and_enough_of_it_calibrates(trained, cli, refused, tmp_path, monkeypatch):
    run = trained("tiny") / "run"
    assert "needs --site-audio" in refused("export", run, "--out", "model.onnx", "--false-alerts-per-day", 1)
    lookalike = sounds.noise(360)
    for number, gain in enumerate(np.geomspace(0.05, 0.25, 17)):
        lookalike[(20 * number + 9) * sounds.RATE :][:4000] += gain * sounds.call("hoot", 0.5)
    path = sounds.write(tmp_path / "site/a.wav", lookalike)
    monkeypatch.setattr(thresholds, "CALIBRATED_HOURS", 0.1)
    cli("export", run, "--out", "model.onnx", "--site-audio", "site", "--false-alerts-per-day", 2400)
    model = load_model("model.onnx")
    assert (model.card.calibrated, model.card.false_alerts.hours) == (True, 0.1)
    assert 0 < len(scan(model, path)) == model.card.false_alerts.count <= 10
    assert marks(describe(path))["content"] in model.card.seen["content"]


def test_calls_in_the_site_audio_never_make_the_model_deaf(trained, cli, tmp_path):
    card = sounds.noise(150)
    for number in range(14):
        card[(10 * number + 5) * sounds.RATE :][: 2 * sounds.RATE] += sounds.call("hoot", 2)
    path = sounds.write(tmp_path / "card/a.wav", card)
    said = cli(
        "export", trained("tiny") / "run", "--out", "m.onnx", "--site-audio", "card", "--false-alerts-per-day", 2
    )
    model = load_model("m.onnx")
    assert "panthoot calibrate" in said.err
    assert (len(scan(model, path)), model.card.calibrated) == (14, False)
    assert model.card.validation["false_alerts_on"] == "validation background"
