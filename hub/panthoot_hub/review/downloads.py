"""Verdicts as tables and as training data. A rejected alert is background: a hard example for the next model."""

import io
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime, tzinfo
from pathlib import Path
from typing import IO, Any

from panthoot_edge.audio.excerpt import flac_of
from panthoot_edge.audio.file import AudioFile
from panthoot_edge.audio.names import date_in_name
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.common.labels import UNSURE, is_background
from panthoot_edge.common.rows import write_rows
from panthoot_edge.tables.verdicts import LONGEST_S
from panthoot_hub.review.excerpts import excerpt
from panthoot_hub.review.stretches import Event, Place, Review

EVENT_COLUMNS = (
    *("file", "label", "start_s", "end_s", "score", "verdict", "start", "site", "clock"),
    *("judged_from_s", "judged_to_s", "low_hz", "high_hz", "recording_id"),
)
MANIFEST_COLUMNS = (
    *(
        "file",
        "label",
        "group",
        "recorder",
        "start_s",
        "end_s",
        "low_hz",
        "high_hz",
        "site",
        "recording_id",
        "no_audio",
    ),
)
Row = dict[str, Any]


def event_row(event: Event) -> Row:
    """With the part of it that its verdict speaks of."""
    if not event["verdict"]:
        return event
    part = _part(event, event["start_s"], event["end_s"])
    judged = {"judged_from_s": part.pop("start_s"), "judged_to_s": part.pop("end_s")}
    return event | judged | part


def manifest_rows(review: Review, events: Iterable[Event], zone: tzinfo) -> list[Row]:
    """For training on this machine. A verdict whose audio is not here has a row too, which says why."""
    rows, unjudged = {}, defaultdict[str | None, list[Event]](list)
    for event in events:
        if event["verdict"]:
            row = _manifest_row(review, event, zone)
            rows[tuple(row.values())] = row  # one verdict may speak for several events
        else:
            unjudged[event.get("file")].append(event)
    # Where an alert was rejected, another one that nobody has judged may be right.
    doubts = [
        row | {"label": UNSURE, "start_s": event["start_s"], "end_s": event["end_s"]}
        for row in rows.values()
        if row.get("file") and is_background(row["label"])
        for event in unjudged.get(row["file"], ())
        if event["start_s"] < row["end_s"] and row["start_s"] < event["end_s"] and not is_background(event["label"])
    ]
    return sorted([*rows.values(), *doubts], key=lambda row: (row.get("file", ""), row.get("start_s", 0)))


def write_archive(rows: list[Row], out: IO[bytes]) -> None:
    """The manifest with its audio, for training on another machine. Stretches that overlap share a clip."""
    listed = [row for row in rows if "file" not in row]
    with zipfile.ZipFile(out, "w") as archive:
        for number, together in enumerate(_overlapping([row for row in rows if "file" in row]), 1):
            sure = [row for row in together if row["label"] != UNSURE] or together
            file, start_s, end_s = sure[0]["file"], sure[0]["start_s"], max(row["end_s"] for row in sure)
            try:
                sound = excerpt(Place(Path(file), start_s, end_s), whole=True)
            except PanthootError as error:
                listed += [{"label": row["label"], "no_audio": str(error)} for row in sure]
                continue
            archive.writestr(name := f"clips/{number}.flac", flac_of(sound.samples, sound.rate, sound.rate))
            for row in together:
                first_s, last_s = max(row["start_s"], sound.from_s), min(row["end_s"], sound.to_s)
                span = {"start_s": round(first_s - sound.from_s, 3), "end_s": round(last_s - sound.from_s, 3)}
                own = {"file": name, "group": row["group"] or file, "recording_id": None}
                listed += [row | span | own] if first_s < last_s else []
        write_rows(listed, MANIFEST_COLUMNS, "csv", text := io.StringIO())
        archive.writestr("manifest.csv", text.getvalue())


def _overlapping(rows: list[Row]) -> Iterator[list[Row]]:
    together: list[Row] = []
    for row in rows:
        if together and (row["file"] != together[0]["file"] or row["start_s"] >= max(r["end_s"] for r in together)):
            yield together
            together = []
        together.append(row)
    if together:
        yield together


def _part(event: Event, start_s: float, end_s: float) -> Row:
    return dict(event["part"] or {"start_s": start_s, "end_s": min(end_s, start_s + LONGEST_S)})


def _manifest_row(review: Review, event: Event, zone: tzinfo) -> Row:
    """Its group is the one that `train` gives the recording itself: the day by the recorder's clock, or the hub's."""
    row = {"label": event["verdict"], "site": event.get("site"), "recorder": event.get("station") or event["site"]}
    try:
        if (place := review.place(event["n"])) is None:
            why = "has not been fetched" if event["clip"] in (None, "asked") else f"is lost ({event['clip']})"
            return row | {"no_audio": f"the clip of {event['station']} at {event['start']} {why}"}
        with AudioFile(place.path) as audio:
            origin = audio.origin()
    except PanthootError as error:
        return row | {"no_audio": f"{error}" + (f" (at {event['start_s']:g} s)" if "start_s" in event else "")}
    if "file" in event:
        day = date_in_name(place.path.stem) or (origin.start.written and origin.start.written.date())
        row |= {"recording_id": event["recording_id"], "recorder": origin.recorder or row["recorder"]}
    else:
        day = datetime.fromisoformat(event["start"]).astimezone(zone).date()
    return row | {"file": str(place.path.resolve()), "group": day and str(day)} | _part(event, *place[1:])
