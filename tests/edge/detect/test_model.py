import json
import re

import onnx
import pytest

from panthoot_edge import PanthootError, load_model
from panthoot_edge.detect.model import STARTER, Model


def altered(tmp_path, change):
    graph = onnx.load(STARTER)
    text = change(json.loads(graph.metadata_props[0].value))
    onnx.helper.set_model_props(
        graph, {} if text is None else {"panthoot": text if isinstance(text, str) else json.dumps(text)}
    )
    onnx.save(graph, tmp_path / "model.onnx")
    return tmp_path / "model.onnx"


def test_the_starter_is_small_and_says_what_it_is_for(starter):
    assert STARTER.stat().st_size < 1_000_000
    assert starter.card.targets == ("chainsaw", "chimpanzee", "gibbon")
    assert "For trying a station out" in starter.card.notes
    assert not starter.card.calibrated


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda card: None, "not a Panthoot model"),
        (lambda card: "{", "is damaged; export or import"),
        (lambda card: "[" * 100_000, "is damaged; export or import"),
        (lambda card: " " * 17_000_000, "larger than the 16 MB"),
        (lambda card: card | {"format": 2, "new": 1}, "from a newer Panthoot"),
        (lambda card: card | {"front_end": card["front_end"] | {"new": 1}}, "'new', from a newer Panthoot"),
        (lambda card: card | {"rules": {}}, "needs one rule"),
        (lambda card: card | {"front_end": card["front_end"] | {"n_fft": 10**9}}, "n_fft"),
        (lambda card: card | {"front_end": card["front_end"] | {"overview_s": 0}}, "does not fit"),
    ],
)
def test_a_model_that_cannot_be_trusted_is_refused(tmp_path, change, message):
    with pytest.raises(PanthootError, match=message):
        load_model(altered(tmp_path, change))


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda graph: graph.opset_import.add(domain="ai.onnx.ml", version=99), "Opset 99"),
        (lambda graph: setattr(graph, "ir_version", 99), "IR version: 99"),
        (lambda graph: setattr(graph.graph.node[0], "op_type", "Novel"), "No Op registered for Novel"),
    ],
)
def test_a_graph_too_new_for_the_runtime_is_not_called_damaged(change, reason):
    change(graph := onnx.load(STARTER))
    with pytest.raises(PanthootError, match=f"cannot open new.onnx .*{reason}.*upgrade") as refusal:
        Model(graph.SerializeToString(), "new.onnx")
    assert not re.search(r"damaged|\.cc:|\.h:|\n", str(refusal.value))


def test_a_file_that_is_cut_short_is_called_damaged():
    with pytest.raises(PanthootError, match=r"is damaged .*protobuf parsing failed"):
        Model(STARTER.read_bytes()[:9999], "cut.onnx")


def test_a_softmax_model_without_background_predicts_but_does_not_detect(tmp_path, cli, refused, scene):
    def without_background(card):
        rules = card["rules"] | {"rain": card["rules"]["gibbon"]}
        return card | {"activation": "softmax", "labels": ["rain", *card["labels"][1:]], "rules": rules}

    model = altered(tmp_path, without_background)
    assert cli("predict", model, scene).out.startswith("file,prediction,rain,")
    assert "no 'background' class" in refused("scan", model, scene)
    assert "no 'background' class" in refused("listen", model, "--input", scene)


def test_background_in_any_letter_case_raises_no_event(tmp_path, cli, scene):
    model = altered(tmp_path, lambda card: card | {"labels": ["BackGround", *card["labels"][1:]]})
    assert cli("scan", model, scene).out == cli("scan", "starter", scene).out
