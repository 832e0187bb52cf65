"""KML, from Google Earth, and GPX, from a GPS. Links in them are never followed."""

import re
from collections.abc import Iterator
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from panthoot_hub.maps.shapes import Form, Shape, shape

_FORMS: dict[str, Form] = {"Point": "point", "LineString": "line", "LinearRing": "line", "Polygon": "area"}


def xml_shapes(text: str, file_name: str) -> list[Shape]:
    if "<!ENTITY" in text:
        raise ValueError("it defines XML entities, which no map needs")
    try:
        root = ElementTree.fromstring(text)
    except ElementTree.ParseError as error:
        raise ValueError("it is cut short or damaged at line {}, column {}".format(*error.position)) from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    if root.tag not in ("kml", "Document", "gpx"):
        raise ValueError("it is XML, but neither KML nor GPX")
    return list(_gpx(root, file_name) if root.tag == "gpx" else _kml(root, "", [file_name]))


def _kml(element: Element, name: str, hints: list[str]) -> Iterator[Shape]:
    if element.tag in _FORMS:
        parts = [re.sub(r"\s*,\s*", ",", own.text or "").split() for own in element.iter("coordinates")]
        yield shape(_FORMS[element.tag], [[point.split(",") for point in part] for part in parts], name, [*hints, name])
    elif element.tag == "Track":
        yield shape("line", [[(own.text or "").split() for own in element.iter("coord")]], name, [*hints, name])
    else:
        if element.tag == "Placemark":
            name = element.findtext("name", "")
        elif element.tag == "Folder":
            hints = [element.findtext("name", ""), *hints]
        for child in element:
            yield from _kml(child, name, hints)


def _gpx(root: Element, file_name: str) -> Iterator[Shape]:
    for element in root:
        name = element.findtext("name", "")
        parts = {"wpt": [[element]], "rte": [element.findall("rtept")]}.get(element.tag)
        if parts := parts or [segment.findall("trkpt") for segment in element.findall("trkseg")]:
            points = [[(point.get("lon"), point.get("lat")) for point in part] for part in parts]
            hints = [element.findtext("type", ""), file_name, name]
            yield shape("point" if element.tag == "wpt" else "line", points, name, hints)
