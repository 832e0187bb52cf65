"""`adapt`, from unlabelled recordings to a model file."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from panthoot_edge.audio.finding import find_audio, is_audio
from panthoot_edge.common.errors import PanthootError, listed
from panthoot_edge.common.files import replacing
from panthoot_edge.detect.card import ModelCard
from panthoot_edge.detect.model import GUARD, load_model
from panthoot_export.model_file import with_card
from panthoot_trainer.data.seen import seen_in
from panthoot_trainer.guard import examples
from panthoot_trainer.guard.head import fit_head
from panthoot_trainer.guard.site import Site, hear_site

LEAST_FOREST_S = 30


def adapt(audio: Sequence[Path], out: Path, seed: int = 0) -> tuple[ModelCard, Site]:
    """Write the model file, or nothing."""
    if out.is_dir() or is_audio(out) or out.resolve() == GUARD.resolve():
        raise PanthootError(f"{out} cannot be the model file; give a new name such as our-guard.onnx")
    guard = load_model(GUARD)
    site = hear_site(guard, find_audio(audio), np.random.default_rng(seed))
    _require_forest(site)
    graph = onnx.load_from_string(guard.content)
    stored = {tensor.name: tensor for tensor in graph.graph.initializer}
    layers = [stored[name] for node in graph.graph.node if node.op_type == "Gemm" for name in node.input[1:]]
    fitted = fit_head(guard, list(map(numpy_helper.to_array, layers)), site, examples.load(examples.FILE, guard), seed)
    for layer, values in zip(layers, fitted, strict=True):
        layer.CopyFrom(numpy_helper.from_array(values, layer.name))

    minutes = site.forest_s / 60
    card = guard.card.model_copy(
        update={
            "notes": f"Panthoot's guard {guard.id}, adapted to {minutes:.1f} minutes of a site. It knows no gunshot.",
            "training": guard.card.training | {"adapted_from": guard.id, "model_labelled_minutes": round(minutes, 1)},
            "seen": seen_in(site.recordings),
        }
    )
    with replacing(out) as scratch:
        scratch.write_bytes(with_card(graph, card))
    return card, site


def _require_forest(site: Site) -> None:
    if site.unreadable and not site.heard_s:
        raise PanthootError(f"no recording could be used: {listed(site.unreadable, 3)}")
    if site.forest_s < LEAST_FOREST_S or not site.backgrounds:
        raise PanthootError(
            f"only {site.forest_s:.0f} s of this audio is neither silent, nor too short, nor like a chainsaw or a "
            f"voice; adapting needs at least {LEAST_FOREST_S} s of forest, and gains from an hour or more"
        )
