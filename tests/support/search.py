"""A small archive with calls in it, and a project on it, for the tests of the search and of its page."""

from datetime import date, timedelta

import numpy as np
from onnx import TensorProto, helper

from panthoot_edge.cli.main import run
from panthoot_edge.detect.card import ModelCard
from panthoot_export.model_file import with_card
from panthoot_export.search.embedding import front_end_for
from tests.support import sounds

BAND = "200:2500"
QUICK = {"PANTHOOT_EPOCHS": "2", "PANTHOOT_CROPS_PER_EPOCH": "2048"}
"""With these variables, a project is trained in seconds."""


def peak_embedding(path):
    """A model file whose embedding is how far each band's peak lies above its mean. It needs no download."""
    nodes = [
        helper.make_node("ReduceMax", ["windows"], ["peak"], axes=[1], keepdims=0),
        helper.make_node("ReduceMean", ["windows"], ["mean"], axes=[1], keepdims=0),
        helper.make_node("Sub", ["peak", "mean"], ["embedding"]),
    ]
    front = front_end_for((200, 2500))
    windows = helper.make_tensor_value_info("windows", TensorProto.FLOAT, ["n", *front.shape])
    embedding = helper.make_tensor_value_info("embedding", TensorProto.FLOAT, ["n", front.bands])
    graph = helper.make_graph(nodes, "peaks", [windows], [embedding])
    card = ModelCard(
        format=2,
        kind="peaks",
        labels=(),
        activation="sigmoid",
        precision="float32",
        front_end=front,
        clip_s=8,
        rules={},
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    path.write_bytes(with_card(model, card))
    return path


def card(folder, recorders=("north", "south"), days=6, seed=0):
    """Recordings of 64 s, each with one `hoot` and one `whistle`. Gives {file name: [(label, start_s, end_s)]}."""
    rng, calls = np.random.default_rng(seed), {}
    for recorder in recorders:
        for day in range(days):
            name = f"{recorder}_{date(2026, 3, 1) + timedelta(day):%Y%m%d}_060000.wav"
            starts_s = (8 * rng.permutation([0, 3, 6])[:2] + rng.uniform(1, 5, 2)).round(1).tolist()
            calls[name] = [(label, at, at + 2) for label, at in zip(("hoot", "whistle"), starts_s, strict=True)]

            sounds.write(folder / recorder / name, sounds.recording(64, calls[name], int(rng.integers(2**31))))
    return calls


def truth(calls, file, start_s, end_s, labels=("hoot",)):
    """The verdict of a reviewer who makes no mistakes."""
    heard = [label for label, first_s, last_s in calls[file.name] if first_s < end_s and start_s < last_s]
    return next((label for label in heard if label in labels), "background")


def example(path, label="hoot"):
    return sounds.write(path, sounds.recording(8, [(label, 3, 5)], seed=999))


def small_project(folder):
    """Makes `folder/card`, and `folder/project` with one example of `hoot`. Gives the project and the card's calls."""
    calls = card(folder / "card")
    options = ["--example", example(folder / "hoot.wav"), "--label", "hoot", "--band", BAND, "--workers", 1]
    arguments = [folder / "project", folder / "card", *options, "--embedding", peak_embedding(folder / "peaks.onnx")]
    assert run(["search", "start", *map(str, arguments)]) == 0
    return folder / "project", calls
