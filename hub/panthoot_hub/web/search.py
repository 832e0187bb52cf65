"""The part of the API that only a search project has."""

from itertools import dropwhile, islice
from typing import Annotated, Any

from fastapi import FastAPI, HTTPException, Query, Response
from fastapi.responses import FileResponse

from panthoot_edge.common.labels import is_background, is_unsure
from panthoot_hub.review import downloads
from panthoot_hub.review.searching import Search, Training
from panthoot_hub.review.stretches import Event
from panthoot_hub.store.events import Filter, Page
from panthoot_hub.web.attachments import csv_file


def add_search(app: FastAPI, search: Search, name: str) -> None:
    training, file_name = Training(search.project), name.removesuffix(".onnx") + ".onnx"

    def judged(chosen: Filter) -> list[Event]:
        return [event for event in search.judged() if _fits(event["verdict"], chosen)]

    @app.get("/api/events")
    def list_verdicts(page: Annotated[Page, Query()]) -> dict[str, Any]:
        found = iter(judged(page))
        if page.before is not None:
            found = islice(dropwhile(lambda event: event["n"] != page.before, found), 1, None)
        return {"events": list(islice(found, page.limit))}

    @app.get("/api/count")
    def count_verdicts(chosen: Annotated[Filter, Query()]) -> dict[str, int]:
        return {"events": len(judged(chosen))}

    @app.get("/api/events.csv")
    def download_verdicts(chosen: Annotated[Filter, Query()]) -> Response:
        return csv_file("events.csv", map(downloads.event_row, judged(chosen)), downloads.EVENT_COLUMNS)

    @app.get("/api/search")
    def standing() -> dict[str, Any]:
        return vars(search.project.standing()) | {"examples": search.examples(), "training": training.state()}

    @app.get("/api/search/round")
    def this_round() -> dict[str, Any]:
        return {"events": search.round()}

    @app.post("/api/search/round")
    def next_round() -> dict[str, Any]:
        return {"events": search.round(anew=True)}

    @app.post("/api/search/model")
    def train() -> dict[str, Any]:
        training.start()
        return standing()

    @app.get("/api/search/model.onnx")
    def download_model() -> Response:
        if training.model is None or not training.model.is_file():
            raise HTTPException(404, "there is no model yet; train one first")
        return FileResponse(training.model, media_type="application/octet-stream", filename=file_name)


def _fits(verdict: str, chosen: Filter) -> bool:
    """What was proposed is not kept, so any call counts as confirmed."""
    kind = "unsure" if is_unsure(verdict) else "rejected" if is_background(verdict) else "confirmed"
    return chosen.verdict in (None, "reviewed", kind) and chosen.label in (None, "", verdict)
