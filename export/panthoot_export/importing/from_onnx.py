"""An ONNX file as a source. OpenSoundscape's describe themselves, and any other needs a description."""

import json
import math
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

from panthoot_edge.common.arrays import Floats
from panthoot_edge.common.errors import PanthootError, listed, nearest
from panthoot_edge.detect.card import METADATA_KEY
from panthoot_edge.detect.model import EMBEDDING, open_graph, reason_of
from panthoot_export.importing.source import Source, window_shape
from panthoot_export.importing.spec import Spec

PREFIX = "source/"
_INT8 = {"QuantizeLinear", "DynamicQuantizeLinear", "QLinearConv", "QLinearMatMul"}
_OPENSOUNDSCAPE = {"sample_rate", "sample_duration", "classes"}


def from_onnx(path: Path, given: Spec | None, label_count: int | None) -> Source:
    try:
        model = onnx.load(path, format="protobuf")
        session = open_graph(model.SerializeToString(), full_int8=True)
    except Exception as error:  # protobuf's, onnx's and onnxruntime's have no other common base
        raise PanthootError(
            f"{path} cannot be opened as TFLite or ONNX ({reason_of(error)}); "
            "a PyTorch or Keras model must be exported to ONNX first"
        ) from None
    facts = {own.key: own.value for own in model.metadata_props}
    if METADATA_KEY in facts:
        raise PanthootError(f"{path} is a Panthoot model already, and needs no import")
    known = _opensoundscape(path, facts) if facts.keys() >= _OPENSOUNDSCAPE else None
    if not (spec := given.over(known) if given and known else given or known):
        raise PanthootError(f"{path} does not say what it hears; describe it with --spec FILE, as in docs/import.md")
    if len(inputs := session.get_inputs()) != 1 or inputs[0].type != "tensor(float)" or len(inputs[0].shape) < 2:
        takes = listed(f"{own.type} {own.shape}" for own in inputs)
        raise PanthootError(f"{path} takes {takes}; export it with one float32 input that has the batch first")
    if isinstance(batch := inputs[0].shape[0], int) and batch > 1:
        raise PanthootError(f"{path} takes exactly {batch} windows at once; export it for one, or for any number")
    scores, embedding = _outputs(path, model, spec, label_count or len(spec.labels))
    graph = onnx.compose.add_prefix(model, PREFIX, rename_functions=False, inplace=True)
    # Old exporters list the weights among the inputs.
    sound = next(own for own in graph.graph.input if own.name == PREFIX + inputs[0].name)
    del graph.graph.input[:]
    graph.graph.input.append(sound)

    def run(windows: Floats) -> Floats:
        return np.stack([session.run([scores or embedding], {inputs[0].name: own[None]})[0].ravel() for own in windows])

    return Source(
        graph,
        scores and PREFIX + scores,
        embedding and PREFIX + embedding,
        spec,
        f"onnxruntime {onnxruntime.__version__}",
        run,
        kind="opensoundscape" if known else "onnx",
        precision="int8" if any(node.op_type in _INT8 for node in graph.graph.node) else "float32",
        batch=1 if batch == 1 else 4,
    )


def _opensoundscape(path: Path, facts: dict[str, str]) -> Spec:
    try:
        return Spec(
            name=f"{path.stem}, made with OpenSoundscape",
            sample_rate=round(float(facts["sample_rate"])),
            window_s=float(facts["sample_duration"]),
            labels=tuple(map(str, json.loads(facts["classes"]))) if "class_outputs_key" in facts else (),
            output=facts.get("class_outputs_key"),
        )
    except (ValueError, TypeError, OverflowError):
        raise PanthootError(f"{path} has a damaged description; save it again from OpenSoundscape") from None


def _outputs(path: Path, model: onnx.ModelProto, spec: Spec, label_count: int) -> tuple[str | None, str | None]:
    """The scores and the embedding."""
    sizes = {own.name: math.prod(size or 0 for size in window_shape(own)) for own in model.graph.output}
    for name in (spec.output, spec.embedding):
        if name and name not in sizes:
            raise PanthootError(f"{path} has no output {name!r}; did you mean {nearest(name, sizes)!r}?")
    embedding = spec.embedding or (EMBEDDING if EMBEDDING in sizes else None)
    if spec.output or (embedding and not label_count and not spec.activation):
        return spec.output, embedding
    others = [name for name in sizes if name != embedding]
    fitting = others if len(others) == 1 else [name for name in others if sizes[name] == label_count]
    if len(fitting) != 1:
        raise PanthootError(f"{path} gives {listed(sizes)}; name the one with the scores in a line `output: NAME`")
    return fitting[0], embedding
