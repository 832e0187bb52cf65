"""Results name a model by its id. Its file has the rest of what a paper must state."""

import hashlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from panthoot_edge.common.errors import PanthootError, listed
from panthoot_edge.common.settings import BUNDLED_MODELS
from panthoot_edge.detect.model import LIMIT_MB, Model, load_model
from panthoot_hub.report.survey import UsedModel


def find_models(ids: set[str], given: Sequence[str], folders: Iterable[Path]) -> dict[str, Model]:
    """Those that are given, and the others among the bundled ones or in `folders`. Older results name no ids."""
    found = {model.id: model for model in map(load_model, given)}
    if ids and (wrong := next((model for model in found.values() if model.id not in ids), None)):
        raise PanthootError(
            f"{wrong.name} is the model {wrong.id}, but these results are from {listed(sorted(ids))}; "
            "give that very file as --model, or leave --model out"
        )
    found |= {
        model.id: model for model in map(load_model, BUNDLED_MODELS if ids - found.keys() else ()) if model.id in ids
    }
    for path in sorted(path for folder in set(folders) for path in folder.glob("*.onnx")):
        with suppress(PanthootError, OSError):
            is_wanted = ids - found.keys() and path.stat().st_size <= LIMIT_MB * 2**20
            if is_wanted and (digest := hashlib.sha256(path.read_bytes()).hexdigest()[:8]) in ids - found.keys():
                found[digest] = load_model(path)
    return found


def describe(used: UsedModel, model: Model) -> None:
    used.name, used.card = Path(model.name).name, model.card
    used.sha256 = hashlib.sha256(model.content).hexdigest()
