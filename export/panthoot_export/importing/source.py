"""Somebody else's model, as an ONNX graph together with its own runtime."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import onnx

from panthoot_edge.common.arrays import Floats
from panthoot_edge.detect.card import Precision
from panthoot_export.importing.spec import Spec

Run = Callable[[Floats], Floats]


@dataclass(frozen=True)
class Source:
    graph: onnx.ModelProto
    """With one input. Its names leave ours free."""
    scores: str | None
    embedding: str | None
    """The names of outputs. It has at least one of them."""
    spec: Spec
    runtime: str
    run: Run
    """The original's scores, or else its embeddings, for windows in the shape that it takes."""
    kind: str
    precision: Precision
    batch: int = 1
    own_samples: int | None = None
    """If the graph leaves the original's own front end out, `run` takes windows of this many samples."""
    threshold: float = 0.5
    average_s: float = 1
    exceptions: Mapping[int, Mapping[str, float]] = field(default_factory=dict)
    """The parts of the rule that differ for an output."""

    @property
    def shape(self) -> list[int | None]:
        return window_shape(self.graph.graph.input[0])


def window_shape(value: onnx.ValueInfoProto) -> list[int | None]:
    """Without the batch, and None where any size will do."""
    return [size.dim_value if size.dim_value > 0 else None for size in value.type.tensor_type.shape.dim[1:]]
