"""Panthoot's station, and everything else that only runs a model. `docs/python.md` shows the interface."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from panthoot_edge.common.errors import PanthootError
    from panthoot_edge.detect.clips import Prediction, predict
    from panthoot_edge.detect.detector import Detector
    from panthoot_edge.detect.embeddings import embed
    from panthoot_edge.detect.events import Event
    from panthoot_edge.detect.model import Model, load_model
    from panthoot_edge.detect.scanning import scan

# Unless this is set before it loads, onnxruntime keeps an id of the machine and reports on its use to its makers.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

__version__ = "0.1.0"
__all__ = ["Detector", "Event", "Model", "PanthootError", "Prediction", "embed", "load_model", "predict", "scan"]
_HOMES = {
    "Detector": "detect.detector",
    "Event": "detect.events",
    "Model": "detect.model",
    "PanthootError": "common.errors",
    "Prediction": "detect.clips",
    "embed": "detect.embeddings",
    "load_model": "detect.model",
    "predict": "detect.clips",
    "scan": "detect.scanning",
}


def __getattr__(name: str) -> Any:
    # Loaded on first use: the command must limit NumPy's threads before anything imports it.
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
