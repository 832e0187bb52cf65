"""From a trained network to an ONNX graph, in float32 or int8."""

import logging
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import onnx
import torch
from onnxruntime.quantization import CalibrationDataReader, QuantFormat, QuantType, quant_pre_process, quantize_static

from panthoot_edge.common.arrays import Floats
from panthoot_edge.detect.model import INPUT, PROBABILITIES


def to_onnx(scorer: torch.nn.Module, sample: Floats, outputs: Sequence[str] = (PROBABILITIES,)) -> onnx.ModelProto:
    with _quietly():
        program = torch.onnx.export(
            scorer,
            (torch.from_numpy(sample[[0, 0]]),),  # with a batch of one, the exporter takes the size for fixed
            input_names=[INPUT],
            output_names=list(outputs),
            dynamic_shapes=({0: torch.export.Dim("batch")},),
            opset_version=18,
            verbose=False,
        )
    assert program is not None
    return program.model_proto


def quantise(graph: onnx.ModelProto, windows: Floats, only: list[str] | None = None) -> onnx.ModelProto:
    """Int8 in QDQ form. The last layer stays in float32, so that scores near a threshold keep their detail.

    With `only`, so does everything but those kinds of operator.
    """

    class Reader(CalibrationDataReader):  # type: ignore[misc]
        batches = (windows[first : first + 8] for first in range(0, len(windows), 8))

        def get_next(self) -> dict[str, Floats] | None:
            return next(({INPUT: batch} for batch in self.batches), None)

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, _quietly():
        plain, prepared, quantised = (Path(folder, f"{name}.onnx") for name in ("plain", "prepared", "int8"))
        onnx.save(graph, plain)
        quant_pre_process(plain, prepared, skip_symbolic_shape=True)
        graph = onnx.load(prepared)
        _pool_by_convolution(graph.graph)
        onnx.save(graph, prepared)
        nodes = graph.graph.node
        last_layer = max((i for i, node in enumerate(nodes) if node.op_type in ("Gemm", "MatMul")), default=len(nodes))
        quantize_static(
            prepared,
            quantised,
            Reader(),
            quant_format=QuantFormat.QDQ,
            activation_type=QuantType.QUInt8,
            weight_type=QuantType.QInt8,
            op_types_to_quantize=only,
            per_channel=True,
            # With 7-bit weights no sum overflows on x86 without VNNI, so every processor gives the same scores.
            reduce_range=True,
            nodes_to_exclude=[node.name for node in nodes[last_layer:]],
        )
        return onnx.load(quantised)


def _pool_by_convolution(graph: onnx.GraphProto) -> None:
    """In int8, onnxruntime takes the mean of 2 x 2 values several times faster as a depthwise convolution."""
    shapes = {value.name: value.type.tensor_type.shape.dim for value in (*graph.input, *graph.value_info)}
    halving = {"kernel_shape": [2, 2], "strides": [2, 2], "pads": [0] * 4}
    for node in graph.node:
        given = {attribute.name: list(attribute.ints) for attribute in node.attribute}
        if node.op_type == "AveragePool" and halving.items() <= given.items():
            channels, name = shapes[node.input[0]][1].dim_value, f"{node.name}_weights"
            graph.initializer.append(onnx.numpy_helper.from_array(np.full((channels, 1, 2, 2), 0.25, np.float32), name))
            node.CopyFrom(
                onnx.helper.make_node(
                    "Conv", [node.input[0], name], node.output, node.name, group=channels, strides=[2, 2]
                )
            )


@contextmanager
def _quietly() -> Iterator[None]:
    """Both libraries talk of their own insides, at length."""
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(logging.NOTSET)
