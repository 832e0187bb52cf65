"""The precision that the verdicts on a sample imply.

The events of a label and a band of scores have a random order, their `draw`, and the sample is the first few. An event
keeps its draw from scan to scan, so a later sample is as random as the first, and mostly made of the same events.
"""

import math
import sqlite3
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from panthoot_edge.common.labels import is_background, is_unsure

BANDS = (0, 0.3, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
"""The lower edges of the score bands."""
COLUMNS = ("label", "threshold", "events", "reviewed", "precision", "low", "high")
Row = Any
"""Of the table `events`."""
_BAND = " + ".join(f"(score >= {edge})" for edge in BANDS)
# The unjudged events of a band come as one row, since a scan may have found a million.
_JUDGED_AND_THE_REST = f"""
    SELECT label, score, verdict, sampled, carried, draw, clip, 1 AS events FROM events WHERE verdict IS NOT NULL
    UNION ALL SELECT label, score, NULL, 0, 0, min(draw), clip, count(*) FROM events NOT INDEXED
    WHERE verdict IS NULL AND draw IS NOT NULL GROUP BY label, clip, {_BAND}
"""


class Counts(NamedTuple):
    events: int
    reviewed: int
    unsure: int
    counted: int
    right: int
    """Of those that are counted."""


def band_of(score: float) -> int:
    return bisect_right(BANDS, score) - 1


def by_band(events: Iterable[Row]) -> dict[tuple[str, int], list[Row]]:
    bands = defaultdict[tuple[str, int], list[Row]](list)
    for event in events:
        if not is_background(event["label"]):
            bands[event["label"], band_of(event["score"])].append(event)
    return bands


def counted_in(band: Sequence[Row]) -> list[Row]:
    """Those whose verdicts are a fair sample of the band.

    Older verdicts are all on what an older scan found, so each counts only once all that are drawn before it have one.
    """
    counted, is_unbroken = [], True
    for event in sorted(band, key=lambda event: event["draw"]):
        is_unbroken &= event["verdict"] is not None or event["clip"] != "here"
        if event["verdict"] and (is_unbroken or (event["sampled"] and not event["carried"])):
            counted.append(event)
    return counted


def with_next_draws(events: Sequence[Row]) -> Iterator[tuple[Row, float]]:
    """Those that count go first, so that they count again where the next scan finds the same."""
    for band in by_band(event for event in events if event.get("draw") is not None).values():
        counted = {event["n"] for event in counted_in(band)}
        ordered = sorted(band, key=lambda event: (event["n"] not in counted, event["draw"]))
        yield from zip(ordered, sorted(event["draw"] for event in band), strict=True)


def precision(database: sqlite3.Connection) -> dict[str, Any]:
    """At each band's lower edge, from the bands above it, each weighted by all that `scan` found in it."""
    events = database.execute(_JUDGED_AND_THE_REST).fetchall()
    drawn = by_band(event for event in events if event["draw"] is not None)
    bands, rows = {key: _count(band) for key, band in sorted(drawn.items())}, []
    for label, band in bands:
        above = [counts for key, counts in bands.items() if key[0] == label and key[1] >= band]
        sums = Counts(*map(sum, zip(*above, strict=True)))._asdict()
        del sums["right"]
        rows.append({"label": label, "threshold": BANDS[band]} | sums | estimate(above))
    unflagged = [event["verdict"] for event in events if is_background(event["label"]) and event["draw"] is not None]
    sure = [verdict for verdict in unflagged if not is_unsure(verdict or "")]
    return {
        "rows": rows,
        "unflagged": {"reviewed": len(sure), "with_calls": sum(not is_background(verdict) for verdict in sure)},
        "other_verdicts": sum(event["draw"] is None and event["verdict"] is not None for event in events),
    }


def _count(band: Sequence[Row]) -> Counts:
    verdicts = [event["verdict"] for event in band if event["verdict"]]
    counted = [event["verdict"] == event["label"] for event in counted_in(band) if not is_unsure(event["verdict"])]
    events = sum(event["events"] for event in band)
    return Counts(events, len(verdicts), sum(map(is_unsure, verdicts)), len(counted), sum(counted))


def estimate(bands: list[Counts]) -> dict[str, float | None]:
    """The interval is Wilson's at 95 %, for the sample size that such weighting is worth."""
    if not all(band.counted for band in bands):
        return dict.fromkeys(("precision", "low", "high"))
    total, z = sum(band.events for band in bands), 1.96
    share = sum(band.events * band.right / band.counted for band in bands) / total
    size = total**2 / sum(band.events**2 / band.counted for band in bands)
    middle, spread = share + z**2 / (2 * size), z * math.sqrt(share * (1 - share) / size + z**2 / (4 * size**2))
    low, high = ((middle + sign * spread) / (1 + z**2 / size) for sign in (-1, 1))
    return {"precision": round(share, 3), "low": abs(round(low, 3)), "high": round(high, 3)}
