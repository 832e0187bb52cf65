"""Sending delivered messages again, when the hub finds that some never reached it."""

import time
from contextlib import suppress

from pydantic import ValidationError

from panthoot_edge.report.journal import Journal
from panthoot_edge.report.link import Received
from panthoot_edge.report.messages import LIMIT_BYTES, Resend

AT_ONCE, A_DAY = 2000, 5000
"""The request needs no key, so what it can cost in data is limited: to about 2 MB a day."""
EVERY_S = 5


class Resender:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._allowance, self._asked_at = float(AT_ONCE), -float("inf")

    def take(self, message: Received) -> None:
        if (passed_s := time.monotonic() - self._asked_at) < EVERY_S or message.retained:
            return
        with suppress(ValidationError):
            request = Resend.model_validate_json(message.payload[:LIMIT_BYTES])
            self._allowance, self._asked_at = min(AT_ONCE, self._allowance + passed_s * A_DAY / 86400), time.monotonic()
            for stream, first, last in request.gaps:
                if self._allowance >= 1:
                    self._allowance -= self._journal.send_again(
                        stream, [(first, min(last, first + int(self._allowance) - 1))]
                    )
