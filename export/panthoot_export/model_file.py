"""A graph and its card as the bytes of one file."""

from collections.abc import Iterable, Iterator
from typing import Any

import onnx

from panthoot_edge.detect.card import METADATA_KEY, ModelCard


def with_card(graph: onnx.ModelProto, card: ModelCard) -> bytes:
    _drop_unused_domains(graph)
    _drop_notes(graph)
    onnx.helper.set_model_props(graph, {METADATA_KEY: card.model_dump_json()})
    return bytes(graph.SerializeToString())


def nodes_within(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
    """These, and those in their branches and loops."""
    for node in nodes:
        yield node
        for attribute in node.attribute:
            yield from nodes_within(attribute.g.node)


def _every_node(graph: onnx.ModelProto) -> Iterator[onnx.NodeProto]:
    return nodes_within([*graph.graph.node, *(node for own in graph.functions for node in own.node)])


def _drop_unused_domains(graph: onnx.ModelProto) -> None:
    """The quantiser declares every set of operators at its newest version, which an older runtime refuses."""
    used = {"", "ai.onnx", *(node.domain for node in _every_node(graph))}
    for unused in [declared for declared in graph.opset_import if declared.domain not in used]:
        graph.opset_import.remove(unused)


def _drop_notes(model: onnx.ModelProto) -> None:
    """Torch's exporter notes stack traces, and with them the paths of the machine that it ran on."""
    graph = model.graph
    parts: list[Any] = [graph, *_every_node(model), *graph.input, *graph.output, *graph.value_info, *graph.initializer]
    for part in parts:
        part.ClearField("metadata_props")
        part.ClearField("doc_string")
