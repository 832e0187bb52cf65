"""A TFLite file as plain operators, with every shape known."""

import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from panthoot_edge.common.arrays import Floats
from panthoot_export.importing.graph import Array

_KINDS = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
YAMNET_SAMPLES = 15_600
RESHAPING = ("RESHAPE", "SQUEEZE", "EXPAND_DIMS")


class NotConvertible(Exception):
    """Its message completes 'it has ...'."""


@dataclass(frozen=True)
class Scale:
    """A stored integer stands for `(integer - zero) * step`. There is one of each, or one for each along `axis`."""

    step: Array
    zero: Array
    axis: int


@dataclass(eq=False)
class Tensor:
    shape: tuple[int, ...]
    """For a batch of one."""
    scale: Scale | None = None
    stored: Array | None = None
    """Of one that does not depend on the sound."""
    maker: "Operator | None" = None
    index: int = -1
    """In its file."""

    @property
    def value(self) -> Array:
        if self.stored is None:
            raise NotConvertible("a changing value where a fixed one is expected")
        if not self.scale:
            return self.stored
        along = [-1 if axis == self.scale.axis else 1 for axis in range(max(1, len(self.shape)))]
        value: Array = (self.stored - self.scale.zero.reshape(along)) * self.scale.step.reshape(along)
        return value.astype(np.float32).reshape(self.shape)


@dataclass(eq=False)
class Operator:
    kind: str
    inputs: list[Tensor]
    output: Tensor
    options: dict[str, Any] = field(default_factory=dict)


def read_graph(content: bytes) -> tuple[Tensor, list[Tensor]]:
    """The input and the outputs."""
    trace = _tracer(content)
    model = schema.ModelT.InitFromPackedBuf(content, 0)
    graph = model.subgraphs[0]
    if len(graph.inputs) != 1 or (given := trace.get_input_details()[0])["dtype"] != np.float32:
        raise NotConvertible("an input other than one of float32")
    shapes = {own["index"]: tuple(own["shape"].tolist()) for own in trace.get_tensor_details()}
    tensors = [Tensor(shapes.get(i, ()), _scale(own.quantization), index=i) for i, own in enumerate(graph.tensors)]
    changing = {given["index"]}
    for own in graph.operators:
        code = model.operatorCodes[own.opcodeIndex]
        kind = _KINDS.get(max(code.builtinCode, code.deprecatedBuiltinCode), "CUSTOM")
        inputs = [index for index in own.inputs if index >= 0]
        if kind == "SHAPE" or changing.isdisjoint(inputs):
            continue
        for index in set(inputs) - changing:
            tensors[index].stored = trace.get_tensor(index) if all(tensors[index].shape) else np.empty(0)
        changing.update(own.outputs)
        options = vars(own.builtinOptions) if own.builtinOptions else {}
        for index in own.outputs:
            tensors[index].maker = Operator(kind, [tensors[i] for i in inputs], tensors[index], options)
    return tensors[given["index"]], [tensors[index] for index in graph.outputs]


def operators_to(*ends: Tensor) -> list[Operator]:
    """Those that these tensors rest on, each after its own inputs."""
    ordered, entered, waiting = list[Operator](), set[Operator](), [(end.maker, False) for end in ends]
    while waiting:
        operator, is_ready = waiting.pop()
        if operator and is_ready:
            ordered.append(operator)
        elif operator and operator not in entered:
            entered.add(operator)
            waiting += [(operator, True), *((own.maker, False) for own in operator.inputs)]
    return ordered


def run_in_litert(content: bytes, output: Tensor, windows: Floats) -> Floats:
    """The values of any tensor of the file, flattened, as LiteRT itself gives them."""
    interpreter = _interpreter(content)
    if output.index not in (own["index"] for own in interpreter.get_output_details()):
        interpreter = _tracer(content)
    given, rows = interpreter.get_input_details()[0], []
    for window in windows:
        interpreter.set_tensor(given["index"], window.reshape(given["shape"]))
        interpreter.invoke()
        rows.append(interpreter.get_tensor(output.index).ravel())
    return np.stack(rows)


def _tracer(content: bytes) -> Any:
    plain = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    return _interpreter(content, experimental_preserve_all_tensors=True, experimental_op_resolver_type=plain)


def _scale(given: Any) -> Scale | None:
    if given is None or given.scale is None or not len(given.scale):
        return None
    return Scale(given.scale, given.zeroPoint, given.quantizedDimension if len(given.scale) > 1 else 0)


def _interpreter(content: bytes, **options: Any) -> Any:
    """One that has run on silence, which settles all that the graph works out about shapes."""
    with _unheard():
        interpreter = Interpreter(model_content=content, num_threads=1, **options)
        first = interpreter.get_input_details()[0]
        if first["shape_signature"].tolist() == [-1]:  # one form of YAMNet takes sound of any length
            interpreter.resize_tensor_input(first["index"], [YAMNET_SAMPLES])
        interpreter.allocate_tensors()
        if first["dtype"] == np.float32:
            interpreter.set_tensor(first["index"], np.zeros(interpreter.get_input_details()[0]["shape"], np.float32))
            interpreter.invoke()
    return interpreter


@contextmanager
def _unheard() -> Iterator[None]:
    """LiteRT announces itself on standard error, from C++."""
    sys.stderr.flush()
    kept, nowhere = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    try:
        os.dup2(nowhere, 2)
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)
        os.close(nowhere)
