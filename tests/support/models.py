"""Small models, made by hand, whose scores can be foreseen."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from panthoot_edge.detect.card import ModelCard, Rule
from panthoot_edge.detect.model import Model
from panthoot_edge.features.waveform import WaveformFrontEnd
from panthoot_export.model_file import with_card


def loudness_model(window_s=3, step_s=1.5, rate=12000, labels=("loud",), gains=(10,), **rule):
    """A label's score is the window's peak times its gain. The embedding is that peak, and twice it."""
    front = WaveformFrontEnd(
        sample_rate=rate, low_hz=0, high_hz=rate / 2, window_samples=window_s * rate, step_samples=step_s * rate
    )
    values = {"gains": [[0, *gains]], "pair": [[1, 2]], "zero": 0, "one": 1}
    nodes = [
        helper.make_node("ReduceMax", ["windows"], ["peak"], axes=[1]),
        helper.make_node("Mul", ["peak", "pair"], ["embedding"]),
        helper.make_node("Mul", ["peak", "gains"], ["raw"]),
        helper.make_node("Clip", ["raw", "zero", "one"], ["probabilities"]),
    ]
    graph = helper.make_graph(
        nodes,
        "loudness",
        [helper.make_tensor_value_info("windows", TensorProto.FLOAT, ["batch", *front.shape])],
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in ("probabilities", "embedding")],
        [numpy_helper.from_array(np.array(value, np.float32), name) for name, value in values.items()],
    )
    card = ModelCard(
        format=2,
        kind="loudness",
        labels=("background", *labels),
        activation="sigmoid",
        precision="float32",
        front_end=front,
        clip_s=window_s,
        rules=dict.fromkeys(labels, Rule(**{"average_s": step_s} | rule)),
    )
    return Model(
        with_card(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), card), "loud"
    )
