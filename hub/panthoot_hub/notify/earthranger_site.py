"""The few requests that Panthoot makes of an EarthRanger site.

Its makers' client sets no time limit on a request, and gives a repeat (409) the same error as a failure.
"""

import json
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote, urlsplit

import requests

from panthoot_edge.common.errors import PanthootError
from panthoot_edge.common.text import iso, printable
from panthoot_hub.settings import is_loopback

PROVIDER = "Panthoot"
PATIENCE_S = 30
Fields = dict[str, Any]


class Refusal(PanthootError):
    """`status` is 0 where no answer came."""

    def __init__(self, text: str, status: int = 0) -> None:
        super().__init__(text)
        self.status = status

    @property
    def is_final(self) -> bool:
        """The same request would always fail."""
        return self.status in (400, 404, 413, 415)


class Site:
    def __init__(self, address: str, name: str) -> None:
        """`address` is earthranger://TOKEN@HOST/EVENT_TYPE. It is reached by HTTPS, unless it is this machine."""
        try:
            parts = urlsplit(address.strip())
            token, host, self._type = unquote(parts.username or ""), parts.hostname, unquote(parts.path.strip("/"))
            is_whole = token.isascii() and token.isprintable() and token and host and parts.port != 0 and self._type
        except ValueError:
            is_whole = False
        if not is_whole or "/" in self._type or parts.password:
            raise PanthootError(f"write the address of {name} like earthranger://TOKEN@park.example.org/EVENT_TYPE")
        scheme = "http" if is_loopback(host or "") else "https"
        self._root = f"{scheme}://{parts.netloc.rpartition('@')[2]}/api/v1.0/activity"
        self._token, self._source = token, ""

    def post_event(self, fields: Fields, reference: str, at: float) -> tuple[str, bool]:
        """Gives its id, and whether it is new. The id is '' for one that is there, and that this login cannot find."""
        self._source = self._source or self._find_source()
        own = {"event_type": self._type, "eventsource": self._source, "external_event_id": reference, "time": iso(at)}
        try:
            return _id(self._ask("POST", "events", json=fields | own)), True
        except Refusal as refusal:
            if refusal.status != 409:
                self._source = "" if refusal.status == 400 else self._source  # somebody may have deleted it
                raise
        around = json.dumps({"date_range": {"lower": iso(at - 1), "upper": iso(at + 1)}})
        try:
            same = (own for own in self._all("events", filter=around) if reference in str(own.get("message")))
            return next(map(_id, same), ""), False
        except Refusal as refusal:
            if refusal.status != 403:
                raise
            return "", False

    def change_event(self, event: str, fields: Fields) -> None:
        self._ask("PATCH", f"event/{event}", json=fields)

    def attach(self, event: str, name: str, wav: bytes) -> None:
        """Unless an earlier try, whose answer was lost, has done it."""
        if not any(own.get("filename") == name for own in self._all(f"event/{event}/files/")):
            self._ask("POST", f"event/{event}/files/", files={"filecontent.file": (name, wav, "audio/wav")})

    def _find_source(self) -> str:
        """Repeats are known only within one event source, so an earlier one is always taken."""
        kind = f"panthoot-{self._type}"
        providers = [_id(own) for own in self._all("eventproviders/") if own.get("display") == PROVIDER]
        for provider in providers:
            for source in self._all(f"eventprovider/{provider}/eventsources"):
                if source.get("external_event_type") == kind:
                    return _id(source)
        named = {"display": PROVIDER, "additional": {}}
        providers = providers or [_id(self._ask("POST", "eventproviders/", json=named))]
        source = named | {"external_event_type": kind, "event_type": self._type}
        return _id(self._ask("POST", f"eventprovider/{providers[0]}/eventsources", json=source))

    def _all(self, path: str, **query: str) -> Iterator[Fields]:
        for page in range(1, 100):
            data = self._ask("GET", path, params=query | {"page": str(page), "page_size": "100"})
            listing = data if isinstance(data, dict) else {"results": data}
            yield from (own for own in listing.get("results") or () if isinstance(own, dict))
            if not listing.get("next"):
                return

    def _ask(self, method: str, path: str, **content: Any) -> Any:
        try:
            url = f"{self._root}/{path}"
            answer = requests.request(
                method, url, auth=self._sign, timeout=PATIENCE_S, allow_redirects=False, **content
            )
        except requests.exceptions.SSLError:
            raise Refusal(
                "EarthRanger's certificate cannot be checked; see that this machine's date is right"
            ) from None
        except (requests.RequestException, ValueError):  # a host's name may be impossible
            raise Refusal("EarthRanger cannot be reached") from None
        status = answer.status_code
        if status == 401:
            raise Refusal("EarthRanger does not accept the token; ask its administrator for a new one", status)
        if status >= 300:
            words = printable(answer.text.replace(self._token, "TOKEN")[:200])
            raise Refusal(f"EarthRanger answers {status}: {words}", status)
        try:
            return answer.json()["data"]
        except (ValueError, KeyError, TypeError):
            raise Refusal("what answers at this address is not EarthRanger") from None

    def _sign(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = f"Bearer {self._token}"
        return request


def _id(record: Any) -> str:
    if not isinstance(record, dict) or not str(record.get("id") or "").replace("-", "").isalnum():
        raise Refusal("EarthRanger's answer has no id")
    return str(record["id"])
