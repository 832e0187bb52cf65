"""YAMNet, BirdNET and its custom classifiers, against LiteRT."""

import hashlib
import shutil
import zipfile
from pathlib import Path

import flatbuffers
import numpy as np
import onnx
import pytest
from ai_edge_litert import schema_py_generated as schema

from panthoot_edge import embed, load_model, predict
from panthoot_export.importing.tflite import converting
from tests.support import peers, sounds

SAMPLES = Path(__file__).with_name("samples")
ARGUS = "danum/argus_long/S10_20180626_100004_3566.40.ogg"

pytestmark = pytest.mark.xdist_group("import")


def weights_in(path):
    return [tuple(own.dims) for own in onnx.load(path).graph.initializer]


def test_birdnet_agrees_with_litert_on_real_recordings_and_is_too_much_for_a_station(
    imported, birdnet_file, data, refused
):
    model = load_model(path := imported(birdnet_file.parent))
    found = peers.differences(model, peers.birdnet_scores, peers.field_recordings(60))
    assert (len(found) > 60, np.quantile(found, 0.99) <= 0.01) == (True, True)
    assert model.labels[1:] == tuple(peers.BIRDNET_LABELS.read_text().splitlines())
    assert "--labels" in refused("listen", path, "--input", data / ARGUS)


def test_yamnet_agrees_with_litert_on_real_recordings(imported, data):
    found = peers.differences(load_model(imported(peers.YAMNET)), peers.yamnet_scores, peers.field_recordings(20))
    assert (len(found) > 1000, np.quantile(found, 0.99) <= 0.05) == (True, True)


def test_kept_labels_keep_their_scores_and_the_others_lose_their_weights(birds, threats, data):
    labels = peers.BIRDNET_LABELS.read_text().splitlines()
    names = {"argus": "Argusianus argus_Great Argus", "Buceros vigil_Helmeted Hornbill": None}
    theirs = peers.birdnet_scores(data / ARGUS)
    model = load_model(birds)
    ours = model.score(peers.birdnet_windows(data / ARGUS))
    for label, old in names.items():
        assert ours[:, model.labels.index(label)] == pytest.approx(theirs[:, labels.index(old or label)], abs=1e-3)
    assert ours[:, 0] == pytest.approx(1 - ours[:, 1:].max(axis=1))
    for path, count in ((birds, 6522), (threats, 521)):
        assert ((2, 1024) in weights_in(path), (count, 1024) in weights_in(path)) == (True, False)


@pytest.mark.filterwarnings("ignore:.*preserve_all_tensors")
def test_the_embeddings_are_the_sources(birds, threats, data):
    theirs = peers.litert(peers.BIRDNET, peers.birdnet_windows(data / ARGUS), "model/GLOBAL_AVG_POOL/Mean")
    np.testing.assert_allclose(embed(load_model(birds), data / ARGUS).vectors[: len(theirs)], theirs, atol=0.02)
    windows = np.random.default_rng(0).normal(-2, 1, (3, 96, 64)).astype(np.float32)
    stored = peers.litert(peers.YAMNET, windows, "tower0/network/layer28/reduce_mean")
    assert np.corrcoef(load_model(threats).embed(windows).ravel(), stored.ravel())[0, 1] > 0.995


def test_info_gives_the_origin_and_the_licence(birds, threats, cli):
    assert "imported from BirdNET 2.4 (https://" in (text := cli("info", birds).out)
    assert "licence: CC BY-NC-SA 4.0" in text
    assert "chainsaw when its score averages 0.01 or more over 1.44 s" in (text := cli("info", threats).out)
    assert "licence: Apache-2.0" in text
    assert load_model(threats).card.origin.sha256 == hashlib.sha256(peers.YAMNET.read_bytes()).hexdigest()


@pytest.mark.parametrize(
    ("name", "labels", "kept"),
    [("replaced", ["Hoot", "Frog"], [0, 1]), ("appended", [*"abcde", "Hoot", "Frog"], [6, 1, 5])],
)
def test_a_custom_classifier_finds_its_labels_and_scores_as_in_litert(cli, tmp_path, name, labels, kept):
    shutil.copy(SAMPLES / f"{name}.tflite", "Mine.tflite")
    (tmp_path / "Mine_Labels.txt").write_text("\n".join(labels) + "\n")
    chosen = [labels[column] for column in kept]
    text = cli("import", "Mine.tflite", "--out", "m.onnx", "--labels", ",".join(chosen), "--step-s", 1.5).out
    assert "Mine, a classifier on BirdNET" in text
    assert "scores 3 s at 48000 Hz, every 1.5 s" in text
    path = sounds.write(tmp_path / "a.wav", np.random.default_rng(0).normal(0, 0.1, 288000), 48000)
    model = load_model("m.onnx")
    assert model.labels == ("background", *chosen)
    expected = peers.birdnet_scores(path, "Mine.tflite")[:, kept]
    np.testing.assert_allclose(model.score(peers.birdnet_windows(path))[:, 1:], expected, atol=1e-4)
    assert (5, 8) not in weights_in("m.onnx")


def test_a_classifier_of_embeddings_alone_is_joined_to_birdnet(birdnet_file, birds, data, cli, refused, tmp_path):
    """Its one layer is BirdNET's own last one, cut down to the Great Argus and its neighbour in the list."""
    whole = schema.ModelT.InitFromPackedBuf(birdnet_file.read_bytes(), 0)
    graph, first = (
        whole.subgraphs[0],
        peers.BIRDNET_LABELS.read_text().splitlines().index("Argusianus argus_Great Argus"),
    )
    graph.operators = [last := graph.operators[-1]]
    graph.tensors = [graph.tensors[index] for index in (*last.inputs, *last.outputs)]
    graph.inputs, graph.outputs, last.inputs, last.outputs = [0], [3], [0, 1, 2], [3]
    buffers, whole.metadata, whole.signatureDefs = [schema.BufferT()], None, None
    for tensor, shape in zip(graph.tensors, ([1, 1024], [2, 1024], [2], [1, 2]), strict=True):
        buffers.append(buffer := whole.buffers[tensor.buffer])
        buffer.data = None if buffer.data is None else buffer.data.reshape(6522, -1)[first : first + 2].ravel()
        tensor.shape, tensor.shapeSignature, tensor.buffer = shape, None, len(buffers) - 1
    whole.buffers, builder = buffers, flatbuffers.Builder()
    builder.Finish(whole.Pack(builder), b"TFL3")
    (tmp_path / "Old.tflite").write_bytes(builder.Output())
    (tmp_path / "Old_Labels.txt").write_text("argus\nother\n")
    assert "as --base" in refused("import", "Old.tflite", "--out", "m.onnx")
    cli("import", "Old.tflite", "--out", "m.onnx", "--base", birdnet_file)
    found, expected = (predict(load_model(own), data / ARGUS).probabilities["argus"] for own in ("m.onnx", birds))
    assert found == pytest.approx(expected, abs=1e-4)
    assert found > 0.5


def test_a_yamnet_with_its_front_end_and_its_list_inside_gets_our_front_end(cli, tmp_path):
    shutil.copy(SAMPLES / "waveform.tflite", "1.tflite")
    with zipfile.ZipFile("1.tflite", "a") as packed:
        packed.writestr("yamnet_label_list.txt", "\n".join(["Speech", "Gunshot, gunfire", *map(hex, range(519))]))
    cli("import", "1.tflite", "--out", "m.onnx", "--labels", "gunshot, gunfire,speech")
    card = load_model("m.onnx").card
    assert (card.labels, card.front_end.kind) == (("background", "Gunshot, gunfire", "Speech"), "mel")
    assert card.validation["agreement"]["largest_difference"] < 1e-5


def test_a_conversion_that_is_wrong_is_not_written_although_the_kept_label_is_silent(
    birdnet_file, refused, monkeypatch, tmp_path
):
    monkeypatch.setitem(converting._POOLS, "MAX_POOL_2D", "AveragePool")
    line = refused("import", birdnet_file, "--out", "m.onnx", "--labels", "Great Argus")
    assert ("disagrees with LiteRT" in line, list(tmp_path.glob("*.onnx"))) == (True, [])


def test_what_cannot_be_imported_is_named(refused, tmp_path):
    def refusal(source, *more):
        return refused("import", source, "--out", "m.onnx", *more)

    (tmp_path / "spec.yaml").write_text("sample_rate: 8000")
    (tmp_path / "cut.tflite").write_bytes((SAMPLES / "replaced.tflite").read_bytes()[:9999])
    (tmp_path / "one.txt").write_text("Hoot\n")
    assert "neither YAMNet nor BirdNET" in refusal(SAMPLES / "unusual.tflite")
    assert "has the operator CUMSUM" in refusal(SAMPLES / "unusual.tflite", "--spec", "spec.yaml")
    assert "LiteRT cannot run cut.tflite" in refusal("cut.tflite")
    assert "give it as --label-file" in refusal(SAMPLES / "replaced.tflite")
    assert "lists 1 labels, but the model gives 2" in refusal(SAMPLES / "replaced.tflite", "--label-file", "one.txt")
    assert "names need its list" in refusal(SAMPLES / "waveform.tflite", "--labels", "Chainsaw")
    assert "from 0 to 520" in refusal(SAMPLES / "waveform.tflite", "--labels", "521")
    assert "give the model's file" in refusal(SAMPLES)
