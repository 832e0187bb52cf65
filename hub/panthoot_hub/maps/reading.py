"""From map files to one drawing that is small enough for a phone on a slow link."""

import logging
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from panthoot_edge.archive.sites import km_between
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.common.files import read_text
from panthoot_hub.maps.geojson import geojson_shapes
from panthoot_hub.maps.kml_gpx import xml_shapes
from panthoot_hub.maps.shapes import Shape, simplified
from panthoot_hub.places import Places

log = logging.getLogger(__name__)
LIMIT_MB, MOST_PARTS, MOST_POINTS = 20, 10_000, 60_000
FINEST_DEGREES = 3e-5
"""About 3 m."""
FAR_KM = 100
CUT_IT = "cut it down to the park, or simplify it, in a program such as QGIS"


def read_maps(paths: Sequence[Path], places: Places) -> list[dict[str, Any]]:
    """The shapes as the page draws them. Their points are latitude and longitude, like every position of the API."""
    shapes = []
    for path in paths:
        shapes += (own := _read(path))
        _warn_if_far(path, own, places)
        if sum(len(one.parts) for one in shapes) > MOST_PARTS:
            raise PanthootError(f"with {path}, the map has more than {MOST_PARTS:,} lines and points; {CUT_IT}")
    tolerance = FINEST_DEGREES
    while tolerance == FINEST_DEGREES or sum(len(part) for one in shapes for part in one.parts) > MOST_POINTS:
        shapes = [replace(one, parts=[simplified(part, tolerance) for part in one.parts]) for one in shapes]
        tolerance *= 3
    return [vars(one) | {"parts": [part[:, ::-1].round(5).tolist() for part in one.parts]} for one in shapes]


def _read(path: Path) -> list[Shape]:
    try:
        if path.stat().st_size > LIMIT_MB * 2**20:
            raise ValueError(f"it is larger than {LIMIT_MB} MB; {CUT_IT}")
        text = _text(path).lstrip("\ufeff \t\r\n")
        if not text.startswith(("{", "<")):
            raise ValueError("it is not GeoJSON, KML or GPX; save it as one of those")
        shapes = [one for one in (geojson_shapes if text[0] == "{" else xml_shapes)(text, path.stem) if one.parts]
        if not shapes:
            raise ValueError("it holds no line, area or point")
        return shapes
    except RecursionError:
        reason = "its parts are nested too deeply"
    except OSError as error:
        reason = str(error.strerror).lower()
    except ValueError as error:
        reason = str(error)
    raise PanthootError(f"{path} cannot be used as a map: {reason}")


def _text(path: Path) -> str:
    if not zipfile.is_zipfile(path):
        try:
            return read_text(path, limit_mb=LIMIT_MB)
        except PanthootError:  # a shapefile, or a picture
            return ""
    try:
        with zipfile.ZipFile(path) as archive:
            if not (names := [name for name in archive.namelist() if name.lower().endswith(".kml")]):
                return ""
            with archive.open(names[0]) as file:
                content = file.read(LIMIT_MB * 2**20 + 1)
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError):
        raise ValueError("it is a damaged or locked KMZ") from None
    if len(content) > LIMIT_MB * 2**20:
        raise ValueError(f"it unpacks to more than {LIMIT_MB} MB; {CUT_IT}")
    return content.decode(errors="replace")


def _warn_if_far(path: Path, shapes: list[Shape], places: Places) -> None:
    points = np.concatenate([part for one in shapes for part in one.parts])[:, ::-1]
    positions = [position for name in places.stations if (position := places.of(name).position)]
    corners = points.min(axis=0), points.max(axis=0)
    km = min((km_between(own, tuple(np.clip(own, *corners))) for own in positions), default=0)
    if km > FAR_KM:
        log.warning(
            "%s lies %.0f km from the nearest station; see whether latitude and longitude are swapped, or a minus "
            "sign is missing, there or in the stations' table",
            *(path, km),
        )
