"""`export`, from a run folder to a model file."""

import logging
from collections.abc import Iterator
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from panthoot_edge.audio.file import AudioFile
from panthoot_edge.common.arrays import Floats
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.common.files import replacing
from panthoot_edge.common.labels import is_background
from panthoot_edge.detect.card import ModelCard, Precision, Rule
from panthoot_edge.detect.model import EMBEDDING, INPUT, PROBABILITIES, Model, load_model
from panthoot_export.importing.graph import Graph
from panthoot_export.model_file import with_card
from panthoot_export.settings import ExportSettings
from panthoot_export.thresholds import calibrated_card
from panthoot_export.verify import compare
from panthoot_trainer.run import RunFolder, RunRecord

log = logging.getLogger(__name__)
WINDOWS = 512
"""Of validation audio for the comparison, and as many others for the int8 ranges."""


def export(run_path: Path, out: Path, settings: ExportSettings) -> tuple[ModelCard, list[str]]:
    """Write the model file, or nothing. Gives its card, and a line for each site recording that was left out."""
    run = RunFolder(run_path)
    record = run.read()
    if not record.finished:
        raise PanthootError(f"{run_path} is not finished; run its `panthoot train` command again to resume it")
    if out.is_dir() or out.resolve() in (
        path.resolve() for path in (run.svm_graph, run.embedding, run.record_file, run.weights)
    ):
        raise PanthootError(f"{out} cannot be the model file; give a new name such as model.onnx")
    if record.sonotypes and settings.model_fields_set - {"precision", "notes"}:
        raise PanthootError("a sonotype model raises no alerts, so it has no thresholds to set")
    rules = {}
    if not record.sonotypes:
        settings.check_steps(step_s := record.front_end.timing.step_s)
        rules = {label: Rule(average_s=step_s) for label in record.labels if not is_background(label)}
    is_svm, base = record.kind == "svm", load_model(run.embedding) if record.kind == "head" else None
    usual = base.card.precision if base else "float32" if is_svm or record.sonotypes else "int8"
    if (precision := settings.precision or usual) != usual and (is_svm or base):
        raise PanthootError(f"{'an SVM' if is_svm else 'this head'} has no {precision} form; leave --precision out")

    graph, windows, expected = _head(run, base) if base else _svm(run) if is_svm else _network(run, record, precision)
    card = ModelCard(
        **record.model_dump(
            include={"kind", "labels", "activation", "front_end", "clip_s", "training", "seen", "sonotypes"}
        ),
        **base.card.model_dump(include={"format", "origin", "batch"}) if base else {},
        precision=precision,
        rules=rules,
        notes=settings.notes,
    )
    model = Model(with_card(graph, card), str(out))
    agreement = compare(expected, model.score(windows), precision, is_svm=is_svm)
    card, left_out = (card, []) if record.sonotypes else calibrated_card(model, run, record, settings)
    card = card.model_copy(update={"validation": card.validation | {"agreement": agreement}})
    with replacing(out) as scratch:
        scratch.write_bytes(with_card(graph, card))
    return card, left_out


def _network(run: RunFolder, record: RunRecord, precision: Precision) -> tuple[onnx.ModelProto, Floats, Floats]:
    """The graph, real windows, and the trained network's probabilities for them."""
    import torch

    from panthoot_export.convert import quantise, to_onnx
    from panthoot_trainer.fitting.network import load_scorer
    from panthoot_trainer.sonotypes.network import load_network

    network: torch.nn.Module
    if record.sonotypes:
        with np.load(run.reference, allow_pickle=False) as reference:
            network, windows = load_network(run, record), reference["windows"]
        outputs, in_int8, for_ranges, for_comparing = ["likeness", PROBABILITIES], ["Conv"], windows, windows
    else:
        network, windows = load_scorer(run, record), np.concatenate(list(_validation_windows(run, record)))
        outputs, in_int8, for_ranges, for_comparing = [PROBABILITIES], None, windows[::2], windows[1::2]
    graph = to_onnx(network, windows, outputs)
    with torch.inference_mode():
        given = map(network, torch.from_numpy(for_comparing).split(4))
        expected = torch.cat([own[-1] if record.sonotypes else own for own in given]).numpy()
    return quantise(graph, for_ranges, in_int8) if precision == "int8" else graph, for_comparing, expected


def _svm(run: RunFolder) -> tuple[onnx.ModelProto, Floats, Floats]:
    try:
        with np.load(run.reference, allow_pickle=False) as reference:
            return onnx.load(run.svm_graph), reference["windows"], reference["probabilities"]
    except (DecodeError, ValueError, KeyError):
        raise PanthootError(f"the SVM in {run.path} is damaged; train again into a new folder") from None


def _head(run: RunFolder, base: Model) -> tuple[onnx.ModelProto, Floats, Floats]:
    """The embedding's graph, with the head in place of any scores of its own."""
    try:
        with np.load(run.reference, allow_pickle=False) as saved:
            weights, bias, windows, expected = (saved[name] for name in ("weights", "bias", "windows", "probabilities"))
    except (ValueError, KeyError, EOFError, BadZipFile):
        raise PanthootError(f"the head in {run.path} is damaged; train again into a new folder") from None
    graph, inputs = Graph(onnx.load_from_string(base.content), f"head-{base.id}-"), {INPUT: base.card.front_end.shape}
    graph.finish(inputs, outputs := {EMBEDDING: [base.embedding_size]})
    graph.add("Softmax", graph.add("Gemm", EMBEDDING, weights, bias), axis=1, out=PROBABILITIES)
    return graph.finish(inputs, {PROBABILITIES: [len(bias)]} | outputs), windows, expected


def _validation_windows(run: RunFolder, record: RunRecord) -> Iterator[Floats]:
    """Real windows, spread over the validation clips."""
    rng = np.random.default_rng(0)
    clips = [record.validation[index] for index in rng.permutation(len(record.validation))[:WINDOWS]]
    for clip in clips:
        with AudioFile(run.validation / clip.file) as audio:
            blocks = audio.blocks(end_s=clip.lead_s + 30)
            windows = np.concatenate(list(record.front_end.windows(audio.rate).of(blocks)))
        own = windows[min(round(clip.lead_s * 4), len(windows) - 1) :]
        yield rng.permutation(own)[: -(-2 * WINDOWS // len(clips))]
