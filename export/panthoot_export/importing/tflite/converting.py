"""TFLite's operators as ONNX's."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx

from panthoot_export.importing.graph import Array, Graph
from panthoot_export.importing.tflite.reading import RESHAPING, NotConvertible, Operator, Tensor, operators_to

OPSET, IR_VERSION = 18, 9
_SAME_PADDING, _RELU, _RELU6 = 0, 1, 3
_TO_CHANNELS_FIRST, _TO_CHANNELS_LAST = [0, 3, 1, 2], [0, 2, 3, 1]
_EACH_VALUE = {"LOGISTIC": "Sigmoid", "MAXIMUM": "Max", "MINIMUM": "Min", "HARD_SWISH": "HardSwish"} | {
    name.upper(): name for name in ("Add", "Sub", "Mul", "Div", "Pow", "Relu", "Tanh", "Exp", "Log", "Sqrt", "Abs")
}
_REDUCTIONS = {"MEAN": "ReduceMean", "SUM": "ReduceSum", "REDUCE_MAX": "ReduceMax", "REDUCE_MIN": "ReduceMin"}
_POOLS = {"AVERAGE_POOL_2D": "AveragePool", "MAX_POOL_2D": "MaxPool"}

Made = tuple[str, bool]
"""A value's name, and whether its channels come first."""


def convert(start: Tensor, name: str, ends: dict[str, Tensor]) -> onnx.ModelProto:
    """The graph from `start` to `ends`, under these names, for batches of any size. Each end is flattened."""
    converter = _Converter(start, name)
    for operator in operators_to(*ends.values()):
        converter.take(operator)
    sizes = {end: (math.prod(tensor.shape),) for end, tensor in ends.items()}
    for end, tensor in ends.items():
        if len(tensor.shape) == 2:
            converter.graph.add("Identity", converter.plain(tensor), out=end)
        else:
            converter.graph.reshape(converter.plain(tensor), sizes[end], out=end)
    return converter.graph.finish({name: start.shape[1:]}, sizes)


class _Converter:
    """TFLite keeps an image's channels last and ONNX keeps them first, so each is turned only where it must be."""

    def __init__(self, start: Tensor, name: str) -> None:
        empty, opsets = onnx.helper.make_graph([], "tflite", [], []), [onnx.helper.make_opsetid("", OPSET)]
        self.graph = Graph(onnx.helper.make_model(empty, opset_imports=opsets, ir_version=IR_VERSION), f"{name}_")
        self._made: dict[Tensor, Made] = {start: (self._rounded(name, start), False)}
        self._ways: dict[str, Callable[[Operator], Made]] = {
            **dict.fromkeys(_EACH_VALUE, self._each_value),
            **dict.fromkeys(_REDUCTIONS, self._reduction),
            **dict.fromkeys(_POOLS, self._pool),
            **dict.fromkeys(RESHAPING, self._reshape),
            **dict.fromkeys(("QUANTIZE", "DEQUANTIZE", "SPLIT"), self._unchanged),
            **dict.fromkeys(("CONV_2D", "DEPTHWISE_CONV_2D"), self._convolution),
            "CONCATENATION": self._concatenation,
            "FILTER_BANK": self._filter_bank,
            "FULLY_CONNECTED": self._dense,
            "PAD": self._pad,
            "REVERSE_V2": self._reverse,
            "SOFTMAX": self._softmax,
            "SQUARE": self._square,
            "TRANSPOSE": self._transpose,
        }

    def take(self, operator: Operator) -> None:
        fused = operator.options.get("fusedActivationFunction", 0)
        if operator.kind not in self._ways or fused not in (0, _RELU, _RELU6):
            raise NotConvertible(f"the operator {operator.kind}" + " with an unusual activation" * bool(fused))
        name, is_first = self._ways[operator.kind](operator)
        if fused == _RELU:
            name = self.graph.add("Relu", name)
        elif fused == _RELU6:
            name = self.graph.add("Clip", name, np.array(0, np.float32), np.array(6, np.float32))
        self._made[operator.output] = self._rounded(name, operator.output), is_first

    def plain(self, tensor: Tensor) -> str:
        if tensor not in self._made:
            return self.graph.constant(tensor.value)
        name, is_first = self._made[tensor]
        return self.graph.add("Transpose", name, perm=_TO_CHANNELS_LAST) if is_first else name

    def _channels_first(self, tensor: Tensor) -> str:
        shape = (1,) * (4 - len(tensor.shape)) + tensor.shape
        if tensor not in self._made:
            return self.graph.constant(tensor.value.reshape(shape).transpose(_TO_CHANNELS_FIRST))
        name, is_first = self._made[tensor]
        if is_first:
            return name
        if shape[1:3] == (1, 1) or shape[3] == 1:
            return self._rounded(self.graph.reshape(name, [shape[3], *shape[1:3]]), tensor)
        return self._rounded(self.graph.add("Transpose", name, perm=_TO_CHANNELS_FIRST), tensor)

    def _rounded(self, name: str, tensor: Tensor) -> str:
        """To the steps of an int8 tensor, in the unsigned form that onnxruntime runs fastest."""
        if not tensor.scale:
            return name
        step, zero = np.array(tensor.scale.step[0]), np.array(tensor.scale.zero[0] + 128, np.uint8)
        return self.graph.add("DequantizeLinear", self.graph.add("QuantizeLinear", name, step, zero), step, zero)

    def _weights(self, operator: Operator, order: list[int]) -> list[str | Array]:
        """With any bias."""
        source, weights, *biases = operator.inputs
        if not (source.scale and weights.scale and weights.stored is not None):
            return [weights.value.transpose(order), *(bias.value for bias in biases)]
        count = weights.shape[order[0]]
        steps = np.broadcast_to(weights.scale.step, count)
        parts: list[Any] = [(weights.stored.transpose(order), steps, np.int8(0))]
        parts += [(own.stored, steps * source.scale.step[0], np.int32(0)) for own in biases]
        return [self.graph.add("DequantizeLinear", *part[:2], np.full(count, part[2]), axis=0) for part in parts]

    def _each_value(self, operator: Operator) -> Made:
        is_first = any(self._made[own][1] for own in operator.inputs if own in self._made)
        inputs = map(self._channels_first if is_first else self.plain, operator.inputs)
        return self.graph.add(_EACH_VALUE[operator.kind], *inputs), is_first

    def _square(self, operator: Operator) -> Made:
        name, is_first = self._made[operator.inputs[0]]
        return self.graph.add("Mul", name, name), is_first

    def _softmax(self, operator: Operator) -> Made:
        return self.graph.add("Softmax", self.plain(operator.inputs[0])), False

    def _unchanged(self, operator: Operator) -> Made:
        if operator.inputs[-1].shape != operator.output.shape:
            raise NotConvertible("the operator SPLIT with several parts")
        return self._made[operator.inputs[-1]]

    def _reshape(self, operator: Operator) -> Made:
        source, shape = operator.inputs[0], operator.output.shape
        name = self._made[source][0] if source.shape[1:3] == (1, 1) else self.plain(source)
        return self.graph.reshape(name, shape[1:]), False

    def _transpose(self, operator: Operator) -> Made:
        source, order = operator.inputs
        return self.graph.add("Transpose", self.plain(source), perm=order.value.tolist()), False

    def _reverse(self, operator: Operator) -> Made:
        source, axes = operator.inputs
        last, end = (np.full(axes.value.size, value, np.int64) for value in (-1, -(2**62)))
        return self.graph.add("Slice", self.plain(source), last, end, axes.value.astype(np.int64), last), False

    def _concatenation(self, operator: Operator) -> Made:
        axis = operator.options["axis"] % len(operator.output.shape)
        if len(operator.output.shape) == 4:
            return self.graph.add(
                "Concat", *map(self._channels_first, operator.inputs), axis=_TO_CHANNELS_LAST[axis]
            ), True
        return self.graph.add("Concat", *map(self.plain, operator.inputs), axis=axis), False

    def _pad(self, operator: Operator) -> Made:
        (name, is_first), sides = self._made[operator.inputs[0]], operator.inputs[1].value.astype(np.int64)
        return self.graph.add("Pad", name, (sides[_TO_CHANNELS_FIRST] if is_first else sides).T.ravel()), is_first

    def _reduction(self, operator: Operator) -> Made:
        (source, given), keep = operator.inputs, operator.options["keepDims"]
        axes = sorted((given.value.ravel() % len(source.shape)).tolist())
        if operator.kind == "MEAN" and axes == [1, 2] and len(source.shape) == 4:
            pooled = self.graph.add("GlobalAveragePool", self._channels_first(source))
            return (pooled, True) if keep else (self.graph.reshape(pooled, source.shape[3:]), False)
        return self.graph.reduce(_REDUCTIONS[operator.kind], self.plain(source), axes, keep=keep), False

    def _dense(self, operator: Operator) -> Made:
        source, weights = operator.inputs[:2]
        name, shape = self.plain(source), operator.output.shape
        if source.shape[1:] != weights.shape[1:]:
            name = self._rounded(self.graph.reshape(name, weights.shape[1:]), source)
        name = self.graph.add("Gemm", name, *self._weights(operator, [0, 1]), transB=1)
        return name if len(shape) == 2 else self.graph.reshape(name, shape[1:]), False

    def _convolution(self, operator: Operator) -> Made:
        (source, weights), options = operator.inputs[:2], operator.options
        is_depthwise = operator.kind == "DEPTHWISE_CONV_2D"
        dilations = [options["dilationHFactor"], options["dilationWFactor"]]
        reach = [(size - 1) * gap + 1 for size, gap in zip(weights.shape[1:3], dilations, strict=True)]
        return self.graph.add(
            "Conv",
            self._channels_first(source),
            *self._weights(operator, [3, 0, 1, 2] if is_depthwise else _TO_CHANNELS_FIRST),
            group=source.shape[3] if is_depthwise else source.shape[3] // weights.shape[3],
            dilations=dilations,
            **_sliding(operator, reach),
        ), True

    def _pool(self, operator: Operator) -> Made:
        size = [operator.options["filterHeight"], operator.options["filterWidth"]]
        source = self._channels_first(operator.inputs[0])
        return self.graph.add(_POOLS[operator.kind], source, kernel_shape=size, **_sliding(operator, size)), True

    def _filter_bank(self, operator: Operator) -> Made:
        samples, filters = operator.inputs
        name = self.graph.reshape(self.plain(samples), [1, samples.shape[-1]])
        name = self.graph.add("Conv", name, filters.value[:, None], strides=[operator.options["hop"]])
        return self.graph.reshape(self.graph.add("Transpose", name, perm=[0, 2, 1]), operator.output.shape[1:]), False


def _sliding(operator: Operator, reach: list[int]) -> dict[str, Any]:
    """TensorFlow's `same` padding puts an odd row or column at the end."""
    strides = np.array([operator.options["strideH"], operator.options["strideW"]])
    lacking = (np.array(operator.output.shape[1:3]) - 1) * strides + reach - operator.inputs[0].shape[1:3]
    lacking = lacking.clip(0) * (operator.options["padding"] == _SAME_PADDING)
    return {"strides": strides.tolist(), "pads": np.concatenate([lacking // 2, lacking - lacking // 2]).tolist()}
