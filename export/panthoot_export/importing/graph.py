"""Adding to an ONNX graph, and taking away what it no longer needs."""

from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from panthoot_export.model_file import nodes_within

Array = NDArray[Any]
Shapes = Mapping[str, Sequence[int | str]]


class Graph:
    """Values go by their names. Those that are added begin with `prefix`."""

    def __init__(self, model: onnx.ModelProto, prefix: str) -> None:
        self.model = model
        self._names = (f"{prefix}{number}" for number in count())
        self._opset = next(own.version for own in model.opset_import if own.domain in ("", "ai.onnx"))

    def add(self, operator: str, *inputs: str | Array, out: str = "", **attributes: Any) -> str:
        names = [own if isinstance(own, str) else self.constant(own) for own in inputs]
        out = out or next(self._names)
        self.model.graph.node.append(onnx.helper.make_node(operator, names, [out], out, **attributes))
        return out

    def constant(self, value: Array) -> str:
        self.model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(value), name := next(self._names)))
        return name

    def reshape(self, name: str, shape: Sequence[int], out: str = "") -> str:
        """`shape` is that of one window."""
        return self.add("Reshape", name, np.array([-1, *shape], np.int64), out=out)

    def reduce(self, operator: str, name: str, axes: Sequence[int], *, keep: bool) -> str:
        if self._opset >= (13 if operator == "ReduceSum" else 18):
            return self.add(operator, name, np.array(axes, np.int64), keepdims=keep)
        return self.add(operator, name, axes=axes, keepdims=keep)

    def maker(self, name: str) -> onnx.NodeProto | None:
        return next((node for node in self.model.graph.node if name in node.output), None)

    def value(self, name: str) -> Array | None:
        """Of a constant."""
        found = next((own for own in self.model.graph.initializer if own.name == name), None)
        return onnx.numpy_helper.to_array(found) if found else None

    def finish(self, inputs: Shapes, outputs: Shapes) -> onnx.ModelProto:
        """With these ends and their shapes for one window, and with nothing that the outputs do not rest on."""
        graph, needed = self.model.graph, set(outputs)
        for index in reversed(range(len(graph.node))):
            if needed.isdisjoint(graph.node[index].output):
                del graph.node[index]
            else:
                needed.update(name for node in nodes_within([graph.node[index]]) for name in node.input)
        for index in reversed(range(len(graph.initializer))):
            if graph.initializer[index].name not in needed:
                del graph.initializer[index]
        del graph.value_info[:]
        for ends, shapes in ((graph.input, inputs), (graph.output, outputs)):
            del ends[:]
            ends.extend(
                onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["batch", *shape])
                for name, shape in shapes.items()
            )
        return self.model
