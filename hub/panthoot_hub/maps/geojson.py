"""GeoJSON, as QGIS, ArcGIS and OpenStreetMap's tools save it."""

import json
from collections.abc import Iterator
from typing import Any

from panthoot_hub.maps.shapes import Form, Shape, shape

_FORMS: dict[str, Form] = {"Point": "point", "LineString": "line", "Polygon": "area"}
_TELLING = ("kind", "type", "fclass", "class", "layer", "category")


def geojson_shapes(text: str, file_name: str) -> list[Shape]:
    try:
        return list(_shapes(json.loads(text), "", [file_name]))
    except json.JSONDecodeError as error:
        raise ValueError(f"it is cut short or damaged at line {error.lineno}, column {error.colno}") from None
    except (KeyError, TypeError, AttributeError):
        raise ValueError("it is JSON, but not laid out as GeoJSON is") from None


def _shapes(node: Any, name: str, hints: list[str]) -> Iterator[Shape]:
    kind = node["type"]
    if kind in ("FeatureCollection", "GeometryCollection"):
        for child in node["features" if kind == "FeatureCollection" else "geometries"]:
            yield from _shapes(child, name, hints)
    elif kind == "Feature":
        facts = {key.lower(): value for key, value in (node.get("properties") or {}).items() if value}
        name = str(facts.get("name", ""))
        # OpenStreetMap tells what a thing is by its keys, as in "waterway" and "highway".
        own = [*(str(facts[key]) for key in _TELLING if key in facts), " ".join(facts), str(facts.get("natural", ""))]
        if node["geometry"]:
            yield from _shapes(node["geometry"], name, [*own, *hints, name])
    else:
        form = _FORMS[kind.removeprefix("Multi")]
        for own in filter(None, node["coordinates"] if kind.startswith("Multi") else [node["coordinates"]]):
            yield shape(form, {"point": [[own]], "line": [own], "area": own}[form], name, hints)
