"""A source's graph, fitted with the input and the outputs of a model file."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import onnx

from panthoot_edge.common.arrays import Floats
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.detect.card import Activation
from panthoot_edge.detect.model import EMBEDDING, INPUT, PROBABILITIES
from panthoot_export.importing.cutting import cut_columns
from panthoot_export.importing.graph import Graph
from panthoot_export.importing.inlet import Inlet
from panthoot_export.importing.source import Source

_LAYERS = ("Gemm", "MatMul", "Conv", "LogSoftmax")
_PASSING = ("Identity", "Reshape", "Flatten", "Squeeze", "Concat", "Add", "QuantizeLinear", "DequantizeLinear")


@dataclass(frozen=True)
class Outlet:
    """From the source's scores to the probabilities of background and of the labels that are kept."""

    count: int
    """Of the source's scores."""
    activation: Activation
    is_activated: bool
    """Whether they are probabilities already."""

    @classmethod
    def of(cls, source: Source, scores: Floats) -> Self:
        """`scores` are the source's own, on varied sound."""
        stated, is_activated = source.spec.activation, bool(scores.min() >= -1e-6 and scores.max() <= 1 + 1e-6)
        if stated == "none" and not is_activated:
            raise PanthootError(
                f"the model's scores run from {scores.min():.3g} to {scores.max():.3g}, so they are no probabilities; "
                "describe it with `activation: sigmoid` or `activation: softmax`"
            )
        is_activated &= stated == "none" or not _ends_in_a_layer(Graph(source.graph, ""), source.scores or "")
        totals = (scores if is_activated else np.exp(scores.clip(max=1))).sum(axis=1)
        compete = scores.shape[1] > 1 and np.allclose(totals, 1, atol=1e-3 if source.precision == "float32" else 0.05)
        if stated == "softmax" and (scores.shape[1] == 1 or (is_activated and not compete)):
            raise PanthootError("the model's scores are not those of a softmax; describe it with `activation: sigmoid`")
        is_softmax = stated == "softmax" or (compete and (stated != "sigmoid"))
        return cls(scores.shape[1], "softmax" if is_softmax else "sigmoid", is_activated)

    def has_background(self, groups: list[list[int]]) -> bool:
        """A softmax of which every label is kept cannot say 'nothing'."""
        return self.activation == "sigmoid" or len({column for group in groups for column in group}) < self.count

    def apply(self, scores: Floats, groups: list[list[int]]) -> Floats:
        """The probability of each group of the source's labels."""
        if not self.is_activated and self.activation == "softmax":
            scores = np.exp(scores - np.logaddexp.reduce(scores, axis=1, keepdims=True))
        elif not self.is_activated:
            scores = np.exp(-np.logaddexp(0, -scores))
        join = np.sum if self.activation == "softmax" else np.max
        return np.stack([join(scores[:, group], axis=1) for group in groups], axis=1)

    def add_to(self, graph: Graph, scores: str, groups: list[list[int]]) -> None:
        columns = sorted({column for group in groups for column in group})
        if self.activation == "softmax":  # each probability rests on every score
            name, columns = graph.reshape(scores, [self.count]), list(range(self.count))
        else:
            name = scores if len(columns) == self.count else cut_columns(graph, scores, self.count, columns)
            name = graph.reshape(name, [len(columns)])
        if not self.is_activated:
            name = graph.add(self.activation.title(), name)
        join, widest = "ReduceSum" if self.activation == "softmax" else "ReduceMax", max(map(len, groups))
        places = {column: place for place, column in enumerate(columns)}
        table = np.array([[places[column] for column in own] + [-1] * (widest - len(own)) for own in groups], np.int64)
        if widest == 1:
            name = graph.add("Gather", name, table[:, 0], axis=1)
        else:
            name = graph.add("Mul", graph.add("Gather", name, table.clip(0), axis=1), (table >= 0).astype(np.float32))
            name = graph.reduce(join, name, [2], keep=False)
        rest = graph.add("Relu", graph.add("Sub", np.array(1, np.float32), graph.reduce(join, name, [1], keep=True)))
        graph.add("Concat", *[rest] * self.has_background(groups), name, axis=1, out=PROBABILITIES)


def wrap(source: Source, inlet: Inlet, outlet: Outlet | None, groups: list[list[int]]) -> onnx.ModelProto:
    model = onnx.ModelProto()
    model.CopyFrom(source.graph)
    graph, outputs = Graph(model, "panthoot/"), dict[str, list[int | str]]()
    del model.graph.node[:]
    inlet.add_to(graph, source.graph.graph.input[0].name)
    model.graph.node.extend(source.graph.graph.node)
    if outlet and source.scores:
        outlet.add_to(graph, source.scores, groups)
        outputs[PROBABILITIES] = [len(groups) + outlet.has_background(groups)]
    if source.embedding:
        graph.add("Flatten", source.embedding, out=EMBEDDING)
        outputs[EMBEDDING] = ["size"]
    return graph.finish({INPUT: inlet.front.shape}, outputs)


def _ends_in_a_layer(graph: Graph, name: str) -> bool:
    """Then its scores are no probabilities, even if they happen to lie between 0 and 1."""
    while (node := graph.maker(name)) and node.op_type in _PASSING:
        name = next((own for own in node.input if graph.maker(own)), "")
    return bool(node and node.op_type in _LAYERS)
