"""Layers of boxes, regions or instants that Sonic Visualiser has exported as `.svl`."""

import math
from pathlib import Path
from xml.etree import ElementTree

from panthoot_edge.common.errors import PanthootError
from panthoot_edge.tables.boxes import Box, Selection, band_of
from panthoot_edge.tables.table import tidy


def selections(path: Path, text: str) -> list[Selection]:
    """Times are counted in samples, at the rate that the layer gives."""
    try:
        root, found = ElementTree.fromstring(text.strip()), list[Selection]()
        models = {model.get("dataset"): model for model in root.iter("model")}
        for dataset in root.iter("dataset"):
            model = models[dataset.get("id")]
            found += [
                Selection(_box(point, model), f"{path} point {number}")
                for number, point in enumerate(dataset.iter("point"), 1)
            ]
        if models:
            return found
    except (ElementTree.ParseError, KeyError, ValueError, ZeroDivisionError):
        pass
    raise PanthootError(f"{path} is not a whole Sonic Visualiser layer; use 'Export Annotation Layer' again")


def _box(point: ElementTree.Element, model: ElementTree.Element) -> Box:
    rate, first = float(model.attrib["sampleRate"]), float(point.attrib["frame"])
    low_hz = float(point.get("value") or point.get("frequency") or 0)
    high_hz = low_hz + float(point.get("extent", math.nan))
    band = band_of(low_hz, high_hz) if math.isfinite(high_hz) else (None, None)
    return Box(first / rate, (first + float(point.get("duration", 0))) / rate, tidy(point.get("label", "")), *band)
