"""Keeping a few of a graph's thousands of scores."""

from itertools import accumulate

import numpy as np
import onnx

from panthoot_export.importing.graph import Graph


def cut_columns(graph: Graph, name: str, count: int, columns: list[int]) -> str:
    """These of `count` columns, in rising order. Where it can, the last layer loses the weights of the others."""
    node = graph.maker(name) or onnx.NodeProto()
    options = {own.name: onnx.helper.get_attribute_value(own) for own in node.attribute}
    if node.op_type in ("Identity", "Sigmoid", "QuantizeLinear", "DequantizeLinear") and _is_uniform(graph, node):
        return graph.add(node.op_type, cut_columns(graph, node.input[0], count, columns), *node.input[1:], **options)
    if node.op_type == "Gemm":
        axes = zip(node.input[1:], (0 if options.get("transB") else 1, -1), strict=False)
        parts = [part for own, axis in axes if (part := _cut_weights(graph, own, axis, count, columns))]
        if len(parts) == len(node.input) - 1:
            return graph.add("Gemm", node.input[0], *parts, **options)
    if node.op_type == "Concat" and sum(widths := [_width(graph, own) for own in node.input]) == count and all(widths):
        parts = []
        for own, width, end in zip(node.input, widths, accumulate(widths), strict=True):
            if inside := [column - end + width for column in columns if end - width <= column < end]:
                parts.append(cut_columns(graph, own, width, inside))
        return graph.add("Concat", *parts, axis=1)
    return graph.add("Gather", graph.reshape(name, [count]), np.array(columns, np.int64), axis=1)


def _width(graph: Graph, name: str) -> int:
    """Of a dense layer's output, or 0 for anything else."""
    if not (node := graph.maker(name)) or node.op_type != "Gemm" or (weights := graph.value(node.input[1])) is None:
        return 0
    return int(weights.shape[0 if any(own.name == "transB" and own.i for own in node.attribute) else 1])


def _is_uniform(graph: Graph, node: onnx.NodeProto) -> bool:
    return all((value := graph.value(own)) is not None and value.size == 1 for own in node.input[1:])


def _cut_weights(graph: Graph, name: str, axis: int, count: int, columns: list[int]) -> str | None:
    if (value := graph.value(name)) is not None:
        return graph.constant(value.take(columns, axis)) if value.ndim and value.shape[axis] == count else None
    if not (node := graph.maker(name)) or node.op_type != "DequantizeLinear":
        return None
    stored, *scales = (graph.value(own) for own in node.input)
    if stored is None or [own.i for own in node.attribute] != [axis % stored.ndim]:
        return None
    parts = [own.take(columns) if own.size > 1 else own for own in scales if own is not None]
    return graph.add("DequantizeLinear", stored.take(columns, axis), *parts, axis=axis % stored.ndim)
