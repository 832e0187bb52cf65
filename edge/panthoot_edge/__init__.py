"""Panthoot's station, and everything else that only runs a model. `docs/python.md` shows the interface."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from panthoot_edge.detect.clips import Prediction, predict
    from panthoot_edge.detect.detector import Detector, scan
    from panthoot_edge.detect.embeddings import embed
    from panthoot_edge.detect.events import Event
    from panthoot_edge.detect.model import Model, load_model
    from panthoot_edge.errors import PanthootError

__version__ = "0.1.0"
__all__ = ["Detector", "Event", "Model", "PanthootError", "Prediction", "embed", "load_model", "predict", "scan"]


def __getattr__(name: str) -> Any:
    # Loaded on first use: the command must limit NumPy's threads before anything imports it.
    if name in __all__:
        for module in (
            "errors",
            "detect.events",
            "detect.model",
            "detect.detector",
            "detect.clips",
            "detect.embeddings",
        ):
            if found := getattr(import_module(f"{__name__}.{module}"), name, None):
                return found
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
