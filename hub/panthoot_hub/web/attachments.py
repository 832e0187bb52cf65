"""Files for the browser to save."""

import io
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import tzinfo
from itertools import islice
from typing import Any

from fastapi import FastAPI, Response
from fastapi.responses import StreamingResponse

from panthoot_edge.common.rows import write_rows
from panthoot_hub.review import downloads
from panthoot_hub.review.stretches import Event, Review
from panthoot_hub.store.events import Filter
from panthoot_hub.web.answers import Chosen


def add_training_data(app: FastAPI, review: Review, events: Callable[[Filter], Iterable[Event]], zone: tzinfo) -> None:
    @app.get("/api/manifest.csv")
    def download_manifest(chosen: Chosen) -> Response:
        rows = downloads.manifest_rows(review, events(chosen.in_zone(zone)), zone)
        return csv_file("manifest.csv", rows, downloads.MANIFEST_COLUMNS)

    @app.get("/api/manifest.zip")
    def download_archive(chosen: Chosen) -> Response:
        rows = downloads.manifest_rows(review, events(chosen.in_zone(zone)), zone)
        downloads.write_archive(rows, file := tempfile.TemporaryFile())  # noqa: SIM115

        def parts() -> Iterator[bytes]:
            with file:
                file.seek(0)
                yield from iter(lambda: file.read(2**20), b"")

        headers = _named("verdicts.zip") | {"Content-Length": str(file.tell())}
        return StreamingResponse(parts(), media_type="application/zip", headers=headers)


def csv_file(name: str, rows: Iterable[Mapping[str, Any]], columns: Sequence[str]) -> Response:
    def parts() -> Iterator[str]:
        remaining, header = iter(rows), True
        while (batch := list(islice(remaining, 5000))) or header:
            write_rows(batch, columns, "csv", text := io.StringIO())
            yield text.getvalue() if header else text.getvalue().partition("\n")[2]
            header = False

    return csv_text(name, parts())


def csv_text(name: str, parts: Iterator[str]) -> Response:
    return StreamingResponse(parts, media_type="text/csv; charset=utf-8", headers=_named(name))


def _named(name: str) -> dict[str, str]:
    return {"Content-Disposition": f'attachment; filename="{name}"'}
