"""Who may use the page: its own tabs, and with a login only those who know it."""

import base64
import secrets
from collections.abc import Awaitable, Callable
from urllib.parse import urlsplit

from fastapi import Request, Response
from fastapi.responses import JSONResponse

from panthoot_hub.settings import WebSettings, is_loopback

BODY_BYTES = 2**14
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache, private",
}


class Guard:
    def __init__(self, settings: WebSettings) -> None:
        password = settings.web_password and settings.web_password.get_secret_value()
        self._login = password and b"Basic " + base64.b64encode(f"{settings.web_username}:{password}".encode())

    async def check(self, request: Request, respond: Callable[[Request], Awaitable[Response]]) -> Response:
        response = self._refusal(request) or await respond(request)
        response.headers.update(HEADERS)
        return response

    def _refusal(self, request: Request) -> Response | None:
        headers = request.headers
        if self._login:
            if not secrets.compare_digest(headers.get("authorization", "").encode(), self._login):
                return _refuse(401, "log in first", {"WWW-Authenticate": 'Basic realm="Panthoot", charset="UTF-8"'})
        # Another site can point a name of its own at this machine, and would then count as the page's origin.
        elif not is_loopback(request.url.hostname or ""):
            return _refuse(403, "without a login, the hub answers only as localhost")
        foreign = headers.get("sec-fetch-site", "none") not in ("same-origin", "none")
        if "origin" in headers and "sec-fetch-site" not in headers:
            foreign = urlsplit(headers["origin"]).netloc != headers.get("host")
        if foreign and (request.method, request.url.path) != ("GET", "/"):
            return _refuse(403, "another site may only link to the page")
        if request.method not in ("GET", "HEAD"):
            # Browsers send this type across sites only after asking, and are never told yes.
            if headers.get("content-type", "").partition(";")[0] != "application/json":
                return _refuse(415, "send application/json")
            if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > BODY_BYTES:
                return _refuse(413, f"send at most {BODY_BYTES} bytes, with their length")
        return None


def _refuse(status: int, reason: str, headers: dict[str, str] | None = None) -> Response:
    return JSONResponse({"detail": reason}, status, headers)
