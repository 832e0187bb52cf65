"""`import`, from somebody else's model to a model file."""

import hashlib
from dataclasses import replace
from pathlib import Path

from panthoot_edge.audio.finding import is_hidden
from panthoot_edge.common.errors import PanthootError, listed
from panthoot_edge.common.files import replacing
from panthoot_edge.common.labels import BACKGROUND
from panthoot_edge.common.settings import read_settings_file
from panthoot_edge.detect.card import FORMAT, ModelCard, Provenance, Rule
from panthoot_edge.detect.model import LIMIT_MB, Model
from panthoot_edge.tables.table import tidy
from panthoot_export.importing.checking import Reference
from panthoot_export.importing.inlet import Inlet
from panthoot_export.importing.labels import choose_labels, label_file_beside, labels_inside, read_labels
from panthoot_export.importing.settings import ImportSettings
from panthoot_export.importing.source import Source
from panthoot_export.importing.spec import Spec
from panthoot_export.importing.wrapping import Outlet, wrap
from panthoot_export.model_file import with_card


def import_model(path: Path, out: Path, settings: ImportSettings) -> ModelCard:
    """Write the model file, or nothing."""
    path = _model_in(path) if path.is_dir() else path
    given = (path, settings.spec, settings.label_file, settings.species_list, settings.base)
    if out.is_dir() or (out.exists() and any(own and out.samefile(own) for own in given)):
        raise PanthootError(f"{out} cannot be the model file; give a new name such as model.onnx")
    source = _open(path, settings)
    inlet = Inlet.of(source)
    reference = Reference.of(source, inlet, settings.check_on)
    outlet = Outlet.of(source, reference.scores) if source.scores else None
    if not outlet and (settings.labels or settings.label_map or settings.species_list or settings.label_file):
        raise PanthootError(
            f"{path} gives only embeddings as it is described; name its scores in a line `output: NAME`"
        )
    kept = choose_labels(_labels(path, source, outlet.count, settings), settings) if outlet else {}
    settings.check_labels(list(kept), "the imported model")

    # The labels that are kept may be silent on the sound of the check, so all of the source's are compared first.
    every = {str(column): [column] for column in range(outlet.count if outlet else 0)}
    for labels, fixed in ((every, ImportSettings()), (kept, settings)):
        groups = list(labels.values())
        graph, card = wrap(source, inlet, outlet, groups), _card(path, source, inlet, outlet, labels, fixed)
        model = Model(with_card(graph, card), str(path))
        if source.batch > 1 and not reference.suits_batches(model):
            source, card = replace(source, batch=1), card.model_copy(update={"batch": 1})
            model = Model(with_card(graph, card), str(path))
        differences = reference.check(model, outlet, groups)
    card = card.model_copy(update={"validation": {"agreement": differences.figures | {"runtime": source.runtime}}})
    with replacing(out) as scratch:
        scratch.write_bytes(with_card(graph, card))
    return card


def _model_in(folder: Path) -> Path:
    """Of BirdNET's files, one tells species by place and date, and two are rounded copies."""
    found = sorted(
        own for own in folder.iterdir() if own.suffix.lower() in (".tflite", ".onnx") and not is_hidden(own.name)
    )
    found = [own for own in found if own.name.endswith("V2.4_Model_FP32.tflite")] or found
    if len(found) != 1:
        raise PanthootError(
            f"{folder} holds {listed(own.name for own in found) or 'no .tflite or .onnx file'}; give the model's file"
        )
    return found[0]


def _open(path: Path, settings: ImportSettings) -> Source:
    if path.stat().st_size > LIMIT_MB * 2**20:
        raise PanthootError(f"{path} is larger than the {LIMIT_MB} MB that a model may be")
    spec = read_settings_file(Spec, settings.spec) if settings.spec else None
    with path.open("rb") as file:
        is_tflite = file.read(8)[4:] == b"TFL3"
    if is_tflite:
        from panthoot_export.importing.from_tflite import from_tflite

        source = from_tflite(path, spec, settings.base)
    elif settings.base:
        raise PanthootError(f"--base is for BirdNET-Analyzer's .tflite classifiers, and {path} is none")
    else:
        from panthoot_export.importing.from_onnx import from_onnx

        label_file = settings.label_file or (spec and spec.label_file)
        source = from_onnx(path, spec, len(read_labels(label_file)) if label_file else None)
    if settings.step_s:
        return replace(source, spec=source.spec.model_copy(update={"step_s": settings.step_s}))
    return source


def _labels(path: Path, source: Source, count: int, settings: ImportSettings) -> list[str]:
    """All of the source's. Without a list, each is its number."""
    spec = source.spec
    file = settings.label_file or spec.label_file or (None if spec.labels else label_file_beside(path, source.kind))
    labels = read_labels(file, count) if file else [*map(tidy, spec.labels)] or labels_inside(path)
    if not (labels or file):
        if source.kind == "birdnet" and not (settings.labels or settings.label_map):
            raise PanthootError(f"there is no list of labels beside {path}; give it as --label-file")
        return [str(column) for column in range(count)]
    if len(labels) != count:
        raise PanthootError(
            f"{file or settings.spec or path} lists {len(labels):,} labels, but the model gives {count:,} scores; "
            "the list must have them all, in the model's order, and --labels chooses among them"
        )
    return labels


def _card(
    path: Path, source: Source, inlet: Inlet, outlet: Outlet | None, kept: dict[str, list[int]], fixed: ImportSettings
) -> ModelCard:
    spec, (window_s, step_s, _) = source.spec, inlet.front.timing
    usual = {"threshold": source.threshold, "average_s": source.average_s, "hold_s": max(2, 2 * step_s)}
    rules = {}
    for label, columns in kept.items():
        exceptions = [source.exceptions.get(column, {}) for column in columns]
        own = {part: max(each.get(part, value) for each in exceptions) for part, value in usual.items()}
        rule = fixed.applied_to(Rule(**own), label)
        rules[label] = rule.model_copy(update={"average_s": round(max(1, round(rule.average_s / step_s)) * step_s, 9)})
    return ModelCard(
        format=FORMAT,
        kind=source.kind,
        labels=(*[BACKGROUND] * bool(outlet and outlet.has_background(list(kept.values()))), *kept),
        activation=outlet.activation if outlet else "sigmoid",
        precision=source.precision,
        front_end=inlet.front,
        clip_s=window_s,
        rules=rules,
        notes=fixed.notes,
        origin=Provenance(
            name=spec.name or path.stem,
            licence=spec.licence,
            sha256=hashlib.sha256(path.read_bytes()).hexdigest(),
            url=spec.url,
        ),
        batch=source.batch,
    )
