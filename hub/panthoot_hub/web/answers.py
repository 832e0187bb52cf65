"""What the parts of the API share: the filters, answers that suit a slow link, and the page's own files."""

import gzip
import hashlib
from pathlib import Path
from typing import Annotated, Any

from fastapi import Query, Request, Response
from fastapi.staticfiles import StaticFiles
from pydantic_core import to_json

from panthoot_hub.store.events import Filter

Chosen = Annotated[Filter, Query()]
TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}


def polled(request: Request, content: Any) -> Response:
    """JSON that a phone asks for again and again. It is sent packed, and only when it has changed."""
    body = to_json(content, inf_nan_mode="null")
    headers = {"ETag": f'W/"{hashlib.sha256(body).hexdigest()[:24]}"', "Vary": "Accept-Encoding"}
    if request.headers.get("if-none-match") == headers["ETag"]:
        return Response(status_code=304, headers=headers)
    if len(body) > 1000 and "gzip" in request.headers.get("accept-encoding", ""):
        body, headers["Content-Encoding"] = gzip.compress(body, 3), "gzip"
    return Response(body, media_type="application/json", headers=headers)


class PageFiles(StaticFiles):
    """With their types stated. Python would ask Windows' registry, where other programs leave `.js` as plain text."""

    def __init__(self) -> None:
        super().__init__(directory=Path(__file__).with_name("static"), html=True)

    def file_response(self, full_path: Any, *others: Any, **named: Any) -> Response:
        response = super().file_response(full_path, *others, **named)
        if kind := TYPES.get(Path(full_path).suffix):
            response.headers["Content-Type"] = f"{kind}; charset=utf-8"
        return response
