"""The recipients behind one Apprise address.

An address can hold several services, and each of them several phones, chats or mailboxes. Apprise calls the whole a
failure if one of them refuses, so each becomes a service of its own here.
"""

import copy
import logging
import re

from apprise import Apprise, NotifyBase, NotifyFormat, OverflowMode
from apprise.plugins import url_to_dict
from apprise.utils.parse import parse_urls

_MARKUP = re.compile(r"[<>\[\]*_`~|&]")


class Recipient:
    def __init__(self, service: NotifyBase) -> None:
        if service.overflow_mode == OverflowMode.UPSTREAM:  # which leaves it to the service to refuse a long text
            service.overflow_mode = OverflowMode.SPLIT
        self._service, self._apprise = service, Apprise(service)

    def fits(self, title: str, body: str) -> bool:
        """In one message. Some services count the title too, and some count bytes."""
        text, service = f"{title}\r\n{body}", self._service
        size = len(text.encode()) if getattr(service, "maxlen_in_bytes", False) else len(text)
        return bool(size <= service.body_maxlen and not 0 < service.body_max_line_count <= text.count("\n"))

    def tell(self, title: str, body: str) -> bool:
        if self._service.title_maxlen <= 0 and body.startswith(title):  # an SMS would say it twice
            title = ""
        if self._service.notify_format != NotifyFormat.TEXT and _MARKUP.search(title):  # Apprise escapes only the body
            title = "Panthoot"
        return bool(self._apprise.notify(body, title, body_format=NotifyFormat.TEXT))

    def why_not(self, title: str, body: str) -> str | None:
        """Tells it, and gives a reason if that fails. Apprise's own words may hold the address."""
        if self.tell(title, body):
            return None
        return f"{self._service.service_name} refuses it or cannot be reached; check the address, and the internet"


def recipients_of(address: str) -> list[Recipient]:
    """Empty unless Apprise knows every service in it."""
    logging.getLogger("apprise").setLevel(logging.CRITICAL)  # its lines can hold the address, and so its secret
    services = [_one_for_each_target(url) for url in parse_urls(address)]  # type: ignore[no-untyped-call]
    return [Recipient(service) for own in services for service in own] if all(services) else []


def _one_for_each_target(url: str) -> list[NotifyBase]:
    """A service's length is the number of its requests. Targets that go in one request succeed or fail together."""
    if (whole := Apprise.instantiate(url)) is None:
        return []
    fields, best = url_to_dict(url), [whole]  # type: ignore[no-untyped-call]
    written = fields["targets"] if isinstance(fields.get("targets"), list) else []
    # One entry can be a list in itself, but a phone number or a person's name can hold spaces and commas too.
    for separator in (r"\n", r"[,;]", r"[,;\s]"):
        targets = dict.fromkeys(part.strip() for entry in written for part in re.split(separator, str(entry)))
        parts = [Apprise.instantiate(copy.deepcopy(fields) | {"targets": [target]}) for target in targets if target]
        alike = [part for part in parts if part is not None and _account(part) == _account(whole)]
        if parts and len(alike) == len(parts) and max(map(len, alike)) < max(map(len, best)):
            best = alike
    return best


def _account(service: NotifyBase) -> object:
    return service.url_id()  # type: ignore[no-untyped-call]
