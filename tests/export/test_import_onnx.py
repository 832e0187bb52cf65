"""OpenSoundscape's exports, described ONNX files, and the choice of labels."""

import json
import re
import subprocess
import sys
from pathlib import Path

import librosa
import numpy as np
import onnx
import pytest
import soundfile
from onnx import TensorProto, helper, numpy_helper
from scipy import signal, special

from panthoot_edge import embed, load_model
from panthoot_edge.audio.file import AudioFile
from panthoot_edge.detect.model import STARTER
from tests.support import sounds

SAMPLES = Path(__file__).with_name("samples")
PANNS, UTRECHT = re.findall(r"```yaml\n(.*?)```", (Path(__file__).parents[2] / "docs/import.md").read_text(), re.DOTALL)
SOUND = sounds.recording(4, [("hoot", 1, 3)])
PLAIN = "sample_rate: 8000\nlabels: [hoot, Whistle, 'rain, heavy', background]\n"

pytestmark = pytest.mark.xdist_group("import")


def dense(shape, *, batch="batch", last="Identity", outputs=("scores",), count=4, gain=3):
    """Writes net.onnx, one layer over all of its input, and gives the same in NumPy."""
    size = np.prod(shape)
    weights = (gain * np.random.default_rng(0).normal(size=(size, count)) / np.sqrt(size)).astype(np.float32)
    nodes = [
        helper.make_node("Flatten", ["windows"], ["embedding"]),
        helper.make_node("Gemm", ["embedding", "weights"], ["raw"]),
        helper.make_node(last, ["raw"], ["scores"]),
    ]
    sizes = {"scores": count, "raw": count, "embedding": int(size)}
    graph = helper.make_graph(
        nodes,
        "net",
        [helper.make_tensor_value_info("windows", TensorProto.FLOAT, [batch, *shape])],
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, [batch, sizes[name]]) for name in outputs],
        [numpy_helper.from_array(weights, "weights")],
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 12)], ir_version=7), "net.onnx")
    return lambda windows: np.reshape(windows, (len(windows), -1)) @ weights


@pytest.fixture
def described(cli, tmp_path):
    def make(spec, *options, status=0):
        (tmp_path / "net.yaml").write_text(spec)
        result = cli("import", "net.onnx", "--out", "m.onnx", "--spec", "net.yaml", *options, status=status)
        assert (tmp_path / "m.onnx").exists() != bool(status)
        return result.err if status else load_model("m.onnx")

    return make


def scores_of(model, samples, rate=8000, **options):
    soundfile.write("sound.wav", samples, rate, "FLOAT")
    with AudioFile(Path("sound.wav")) as audio:
        return model.score_file(audio, **options)


def test_an_opensoundscape_export_scores_as_opensoundscape_did(cli):
    assert "OpenSoundscape" in cli("import", SAMPLES / "opensoundscape.onnx", "--out", "m.onnx").out
    model, seconds = load_model("m.onnx"), np.arange(48000) / 8000
    found = scores_of(model, 0.5 ** (7 - seconds) * np.sin(1500 * seconds**2), chunks=True)
    assert (model.labels, model.embedding_size) == (("background", "hoot", "whistle", "rain"), 6)
    np.testing.assert_allclose(found[:, 1:], json.loads((SAMPLES / "opensoundscape.json").read_text()), atol=1e-4)


@pytest.mark.parametrize("batch", ["batch", 1])
@pytest.mark.parametrize(
    ("last", "stated", "activation"),
    [
        ("Identity", "", "sigmoid"),
        ("Identity", "activation: Softmax", "softmax"),
        ("Sigmoid", "activation: sigmoid", "sigmoid"),
        ("Sigmoid", "activation: none", "sigmoid"),
        ("Softmax", "activation: softmax", "softmax"),
        ("Softmax", "", "softmax"),
        ("LogSoftmax", "", "softmax"),
    ],
)
def test_an_activation_is_applied_once_and_joined_labels_follow_it(described, last, stated, activation, batch):
    raw = dense([1, 8000], last=last, batch=batch)(SOUND.reshape(4, -1))
    model = described(PLAIN + stated, "--labels", "rain, heavy", "--label-map", "0=ape,whistle=ape", "--step-s", 1)
    whole, join = (special.softmax(raw, 1), np.sum) if activation == "softmax" else (special.expit(raw), np.max)
    expected = np.c_[1 - join(whole[:, :3], axis=1), whole[:, 2], join(whole[:, :2], axis=1)]
    assert (model.labels, model.card.activation) == (("background", "rain, heavy", "ape"), activation)
    np.testing.assert_allclose(scores_of(model, SOUND), expected, atol=1e-5)


@pytest.mark.parametrize("inner", [("Reshape", ["windows", "one_row"]), ("Sub", ["windows", "loudest"])])
def test_a_graph_that_is_unfit_for_batches_is_run_window_by_window(described, inner):
    network, model = dense([8000]), onnx.load("net.onnx")
    model.graph.initializer.append(numpy_helper.from_array(np.array([1, -1]), "one_row"))
    model.graph.node[0].CopyFrom(helper.make_node(*inner, ["embedding"]))
    model.graph.node.insert(0, helper.make_node("ReduceMax", ["windows"], ["loudest"]))
    onnx.save(model, "net.onnx")
    windows = SOUND.reshape(4, -1)
    expected = network(windows - windows.max(axis=1, keepdims=True) if inner[0] == "Sub" else windows)
    np.testing.assert_allclose(described(PLAIN).score(windows)[:, 1:], special.expit(expected)[:, :3], atol=1e-5)


def test_the_users_own_recordings_join_the_check(described, tmp_path):
    dense([8000])
    sounds.write(tmp_path / "site/a.wav", SOUND)
    counts = [described(PLAIN, *more).card.validation["agreement"]["windows"] for more in ([], ["--check-on", "site"])]
    assert counts[1] - counts[0] == 7


def test_raw_scores_between_0_and_1_are_not_taken_for_probabilities(described):
    dense([8000], gain=0)
    assert scores_of(described(PLAIN), SOUND) == pytest.approx(0.5)


def test_a_softmax_without_a_label_to_spare_cannot_alert(described, cli, refused, scene):
    dense([8000], last="Softmax")
    assert described("sample_rate: 8000\nlabels: a, b, c, d").labels == tuple("abcd")
    assert "no 'background' class" in refused("scan", "m.onnx", scene)
    assert "Import it with --labels" in cli("info", "m.onnx").out


@pytest.mark.parametrize(
    "text",
    [
        'index,mid,display_name\n0,/m/a,Speech\n1,/m/b,"Gunshot, gunfire"\n2,/m/c,Chainsaw\n',
        "\ufeffIndex;Display name\r\n2;Chainsaw\r\n1;Gunshot, gunfire\r\n0;Speech\r\n",
        'ebird2021\nSpeech\n"Gunshot, gunfire"\nChainsaw',
        "Speech\nGunshot, gunfire\nChainsaw\n\n",
    ],
)
def test_the_manuals_description_with_lists_as_they_are_published(described, tmp_path, text):
    dense([64000], count=3, last="Sigmoid", outputs=("embedding", "scores"))
    (tmp_path / "class_labels_indices.csv").write_text(text)
    (tmp_path / "species.txt").write_text("chainsaw\n")
    assert described(PANNS).labels == ("background", "Speech", "Gunshot, gunfire", "Chainsaw")
    fixed = ["--threshold", "Chainsaw=0.2", "--average-s", "Chainsaw=3.2"]
    (rule,) = described(PANNS, "--species-list", "species.txt", *fixed).card.rules.values()
    assert (rule.threshold, rule.average_s) == (0.2, 3)


def test_a_table_whose_names_cannot_be_found_is_refused(described, tmp_path):
    dense([64000], count=2)
    (tmp_path / "class_labels_indices.csv").write_text("id,code\n0,grearg1\n1,helhor1\n")
    assert "called 'label'" in described(PANNS, status=1)


def test_a_model_without_labels_gives_embeddings(described, tmp_path):
    dense([8000], outputs=("scores", "embedding"))
    model = described("sample_rate: 8000\nstep_s: 1")
    found = embed(model, sounds.write(tmp_path / "a.wav", SOUND))
    assert model.labels == ()
    np.testing.assert_allclose(found.vectors.ravel(), SOUND, atol=1e-4)


@pytest.mark.parametrize("shape", [[1, 20, 30], [30, 20, 1], [30, 20]])
def test_a_spectrogram_is_turned_and_scaled_as_the_model_takes_it(described, shape):
    network = dense(shape)
    spec = "front-end: log-mel\nn_fft: 256\nhop_samples: 100\nbands: 20\nmean: -30\ndeviation: 20\nlog: dB"
    mel = librosa.feature.melspectrogram(y=SOUND, sr=8000, n_fft=256, hop_length=100, n_mels=20, center=False)
    windows = np.array([(10 * np.log10(mel[:, first : first + 30]) + 30) / 20 for first in range(0, 150, 15)])
    expected = special.expit(network(windows if shape[0] == 1 else windows.swapaxes(1, 2)))
    np.testing.assert_allclose(scores_of(described(PLAIN + spec), SOUND)[:10, 1:], expected[:, :3], atol=1e-3)


@pytest.mark.parametrize("shape", [[3, 64, 64], [64, 64, 3]])
def test_utrechts_front_end_is_their_recipe_on_a_file_of_one_window(described, shape):
    network = dense(shape, count=2, gain=0.5)
    samples = np.random.default_rng(0).normal(0, 0.05, 64 * 376 - 1) * np.hanning(64 * 376 - 1) ** 2
    filtered = signal.sosfiltfilt(signal.butter(5, (100, 2000), "band", fs=48000, output="sos"), np.pad(samples, 9000))
    mel = librosa.feature.melspectrogram(
        y=filtered[9000:-9000], sr=48000, n_fft=750, hop_length=376, n_mels=64, window="hamming"
    )
    pcen = librosa.pcen(mel * 2**31, sr=48000, hop_length=376, time_constant=1.5)
    model = described(UTRECHT)
    (window,) = np.concatenate(list(model.card.front_end.windows(48000).of([np.float32(samples[:, None])])))
    levels = (pcen - pcen.mean(axis=1, keepdims=True)) / pcen.std(axis=1, keepdims=True)
    image = np.stack([levels, *(librosa.feature.delta(levels, order=order) for order in (1, 2))])
    np.testing.assert_allclose(window.T.reshape(3, 64, 64), image, atol=0.02)
    expected = special.softmax(network([image if shape[0] == 3 else image.transpose(1, 2, 0)]))
    np.testing.assert_allclose(model.score(window[None]), expected, atol=1e-3)


@pytest.mark.parametrize(
    ("network", "spec", "options", "message"),
    [
        ({}, "labels: a, b, c, d", [], "needs a line `sample_rate"),
        ({}, PLAIN + "window_s: 2", [], "has 16000 samples, but the model takes 8000"),
        ({}, PLAIN + "license: MIT", [], "did you mean 'licence'"),
        ({}, PLAIN + "bands: 64", [], "also needs `front_end: mel`"),
        ({}, PLAIN + "front_end: mel", [], "not one channel of `front_end: mel`"),
        ({}, PLAIN + "activation: none", [], "no probabilities"),
        ({}, PLAIN + "output: score", [], "did you mean 'scores'"),
        ({}, PLAIN + "high_hz: 5000", [], "cannot hold"),
        ({}, "sample_rate: 8000\nlabels: a, b", [], "lists 2 labels, but the model gives 4"),
        ({}, "sample_rate: 8000\nlabels: a_x, b_x, c, d?", ["--labels", "x"], "may mean 'a_x', 'b_x'"),
        ({}, "sample_rate: 8000\nlabels: a_x, b_x, c, d?", [], "--label-map 3=NAME"),
        ({}, PLAIN, ["--labels", "wistle"], "did you mean 'Whistle'"),
        ({}, PLAIN, ["--labels", "background"], "no label is left"),
        ({}, PLAIN, ["--label-map", "hoot"], "OLD=NEW"),
        ({}, PLAIN, ["--step-s", 2], "does not suit a window of 1 s"),
        ({}, PLAIN, ["--threshold", "hot=0.5"], "did you mean 'hoot'"),
        ({}, PLAIN, ["--threshold", "hoot=5"], "less than or equal to 1"),
        ({}, PLAIN, ["--out", "net.onnx"], "cannot be the model file"),
        ({"last": "Sigmoid"}, PLAIN + "activation: softmax", [], "not those of a softmax"),
        ({"last": "Log"}, PLAIN, [], "no numbers"),
        ({"last": "Reciprocal"}, PLAIN, [], "no numbers for silence"),
        ({"batch": 8}, PLAIN, [], "exactly 8 windows"),
        ({"outputs": ("raw", "scores")}, PLAIN, [], "`output: NAME`"),
        ({"shape": [9, 9]}, PLAIN + "front_end: mel\nn_fft: 256\nhop_samples: 99\nbands: 9", [], "needs `layout"),
    ],
)
def test_a_description_that_does_not_fit_is_refused_in_one_line(described, network, spec, options, message):
    dense(**{"shape": [8000]} | network)
    (line,) = described(spec, *options, status=1).splitlines()
    assert message in line


def test_files_that_are_no_source_are_named(refused, scene):
    dense([8000])
    for source, message in (("net.onnx", "--spec"), (STARTER, "needs no import"), (scene, "as TFLite or ONNX")):
        assert message in refused("import", source, "--out", "m.onnx")


def test_importing_needs_no_training_library():
    code = "import sys; from panthoot_edge.cli.main import run; assert not run(sys.argv[1:]); print(*sys.modules)"
    words = ["import", SAMPLES / "replaced.tflite", "--out", "m.onnx", "--labels", "0"]
    loaded = subprocess.check_output([sys.executable, "-c", code, *words], text=True).splitlines()[-1].split()
    assert {"torch", "scipy", "sklearn", "tensorflow", "panthoot_trainer"}.isdisjoint(loaded)
