"""Hearing, seeing and judging one event: the part of the API that is the same in every kind of review."""

import hashlib
import re
from typing import Annotated, Any

from fastapi import Depends, FastAPI, HTTPException, Query, Request, Response
from pydantic import BaseModel, Field

from panthoot_edge.audio.excerpt import flac_of
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.common.labels import is_background, is_unsure
from panthoot_edge.features.picture import spectrogram_png
from panthoot_edge.protocol.messages import Name
from panthoot_edge.tables.boxes import Box
from panthoot_edge.tables.verdicts import spelt_like
from panthoot_hub.review.excerpts import KNEE_HZ, Excerpt, excerpt, picture_of
from panthoot_hub.review.stretches import Event, Review
from panthoot_hub.store.clips import as_wav

Amount = Annotated[float, Field(ge=0, le=1e9)]
HighHz = Annotated[float | None, Query(ge=500, le=1e6)]
AUDIBLE_HZ, BAT_RATE = 12000, 96000
_RANGE = re.compile(r"bytes=(\d{0,18})-(\d{0,18})")


class Drawn(BaseModel):
    """Its times count as those of `clip.json` do."""

    start_s: Amount
    end_s: Amount
    low_hz: Amount
    high_hz: Amount


class Verdict(BaseModel):
    verdict: Name | None
    """The label that was heard, `background` for none, `?` for not sure, or null to take the verdict back."""
    part: Drawn | None = None


def add_judging(app: FastAPI, review: Review, usual_hz: float | None) -> None:
    """`usual_hz` is the top of the pictures, where the calls' band is known."""

    def top_hz(sound: Excerpt, asked_hz: float | None) -> float:
        return min(asked_hz or usual_hz or (AUDIBLE_HZ if sound.rate <= BAT_RATE else sound.rate), sound.rate / 2)

    def excerpt_of(n: int) -> Excerpt:
        if (place := review.place(n)) is None:
            raise HTTPException(404, "its clip is not here; ask the station for it")
        return excerpt(place)

    Sound = Annotated[Excerpt, Depends(excerpt_of)]

    @app.get("/api/events/{n}")
    def one_event(n: int) -> Event:
        return review.event(n)

    @app.put("/api/events/{n}/verdict")
    def give_verdict(n: int, given: Verdict) -> Event:
        heard, drawn = spelt_like(given.verdict or "", [review.event(n)["label"], *review.labels()]), None
        if given.part and not (is_background(heard) or is_unsure(heard)):
            drawn = _within(given.part, heard, excerpt_of(n))
        review.judge(n, heard or None, drawn)
        return review.event(n)

    @app.get("/api/events/{n}/clip.json")
    def measure(sound: Sound, high_hz: HighHz = None) -> dict[str, Any]:
        times = {name: round(getattr(sound, name), 3) for name in ("from_s", "to_s", "start_s", "end_s")}
        return times | {"high_hz": top_hz(sound, high_hz), "knee_hz": KNEE_HZ}

    @app.get("/api/events/{n}/clip.jpg")
    def see(sound: Sound, high_hz: HighHz = None) -> Response:
        return Response(picture_of(sound, top_hz(sound, high_hz)), media_type="image/jpeg")

    @app.get("/api/events/{n}/clip.png")
    def see_on_an_even_scale(sound: Sound, high_hz: HighHz = 4000) -> Response:
        picture = spectrogram_png(sound.samples, sound.rate, 0, top_hz(sound, high_hz))
        return Response(picture, media_type="image/png")

    @app.get("/api/events/{n}/clip.flac")
    def hear(sound: Sound, request: Request) -> Response:
        return _in_ranges(flac_of(sound.samples, sound.rate, 48000, loud=True), "audio/flac", request)

    @app.get("/api/events/{n}/clip.wav")
    def play(sound: Sound, request: Request) -> Response:
        return _in_ranges(as_wav(flac_of(sound.samples, sound.rate, 48000, loud=True)), "audio/wav", request)


def _within(part: Drawn, label: str, sound: Excerpt) -> Box:
    start_s, end_s = max(part.start_s, sound.from_s), min(part.end_s, sound.to_s)
    high_hz = min(part.high_hz, sound.rate / 2)
    if start_s >= end_s or part.low_hz >= high_hz:
        raise PanthootError("The box is empty, or lies outside the picture.")
    return Box(round(start_s, 3), round(end_s, 3), label, round(part.low_hz), round(high_hz))


def _in_ranges(content: bytes, kind: str, request: Request) -> Response:
    """Players seek by asking for a range of bytes, and those of iOS play nothing without."""
    size, headers = len(content), {"Accept-Ranges": "bytes", "ETag": f'"{hashlib.sha256(content).hexdigest()[:24]}"'}
    asked = _RANGE.fullmatch(request.headers.get("range", ""))
    if not (asked and any(asked.groups())) or request.headers.get("if-range", headers["ETag"]) != headers["ETag"]:
        return Response(content, media_type=kind, headers=headers)
    first = int(asked[1]) if asked[1] else max(0, size - int(asked[2]))
    last = min(int(asked[2]), size - 1) if asked[1] and asked[2] else size - 1
    if first > last:
        return Response(status_code=416, headers=headers | {"Content-Range": f"bytes */{size}"})
    return Response(content[first : last + 1], 206, headers | {"Content-Range": f"bytes {first}-{last}/{size}"}, kind)
