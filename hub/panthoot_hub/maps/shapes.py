"""What every kind of map file is turned into."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Form = Literal["point", "line", "area"]
Points = NDArray[np.float64]
"""A row of longitude and latitude for each point."""
NAME_LENGTH = 60
_KINDS = {
    "boundary": "boundary|boundaries|border|limit|limite|lindero|batas|mpaka",
    "trail": "trail|track|path|road|highway|transect|sentier|piste|route|sendero|camino|trilha|jalan|njia",
    "water": "river|stream|creek|lake|water|waterway|rivière|riviere|fleuve|lac|río|rio|quebrada|lago|sungai|danau|mto",
}


@dataclass(frozen=True)
class Shape:
    form: Form
    parts: list[Points]
    """An area's are its outline and its holes."""
    name: str
    kind: str


def shape(form: Form, parts: Sequence[Any], name: str, hints: Sequence[str]) -> Shape:
    """`hints` are the words that the file has for it, the most telling first. Raises ValueError."""
    found = (kind for hint in hints for kind, words in _KINDS.items() if _has_word(hint, words))
    kind = "landmark" if form == "point" else next(found, "trail" if form == "line" else "boundary")
    name = " ".join(name.split())[:NAME_LENGTH].encode(errors="replace").decode()  # JSON can hold half a character
    return Shape(form, [_points(part) for part in parts if len(part)], name, kind)


def _has_word(text: str, words: str) -> bool:
    return bool(re.search(rf"(?<![^\W_])({words})s?(?![^\W_])", text[:1000], re.IGNORECASE))


def _points(written: Sequence[Sequence[Any]]) -> Points:
    try:
        points = np.array([(float(point[0]), float(point[1])) for point in written])
    except (ValueError, TypeError, LookupError, OverflowError):
        raise ValueError("one of its positions is not a longitude and a latitude") from None
    if len(wrong := points[~(np.abs(points) <= (360, 90)).all(axis=1)]):
        raise ValueError(
            f"{wrong[0, 0]:.10g}, {wrong[0, 1]:.10g} is not a longitude and a latitude in degrees; "
            "save it in WGS 84 (EPSG:4326)"
        )
    return points


def simplified(points: Points, tolerance: float) -> Points:
    """Without the points that lie within `tolerance` degrees of the line through the others (Douglas and Peucker)."""
    cells = np.round(points / tolerance)
    moved = np.r_[True, (cells[1:] != cells[:-1]).any(axis=1)]
    moved[-1] = True
    points = points[moved]
    kept = np.zeros(len(points), bool)
    kept[::256] = kept[-1] = True  # which bounds the work on a line that winds like a spiral
    marks = np.flatnonzero(kept)
    spans = list(zip(marks[:-1].tolist(), marks[1:].tolist(), strict=True))
    while spans:
        first, last = spans.pop()
        if last - first < 2:
            continue
        along, offsets = points[last] - points[first], points[first + 1 : last] - points[first]
        shares = (offsets @ along / max(along @ along, 1e-24)).clip(0, 1)
        apart = np.hypot(*(offsets - shares[:, None] * along).T)
        if apart.max() > tolerance:
            kept[middle := first + 1 + int(apart.argmax())] = True
            spans += [(first, middle), (middle, last)]
    return points[kept]
