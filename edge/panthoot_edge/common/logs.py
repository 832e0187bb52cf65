"""Logs go to standard error, one line each."""

import faulthandler
import logging
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from panthoot_edge.common.text import printable


class _Formatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        return printable(
            (f"{record.levelname.lower()}: " if record.levelno >= logging.WARNING else "") + record.message
        )


class _StandardError(logging.Handler):
    """It looks standard error up for each line, since a live display replaces it."""

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):  # a log on a full card must not stop the station
            print(self.format(record), file=sys.stderr, flush=True)


def log_to_stderr() -> None:
    handler = _StandardError()
    handler.setFormatter(_Formatter())
    for package in ("edge", "trainer", "export", "hub"):
        logger = logging.getLogger(f"panthoot_{package}")
        logger.handlers, logger.propagate = [handler], False
        logger.setLevel(logging.INFO)


@contextmanager
def libraries_silenced() -> Iterator[None]:
    """Let only Python write to standard error: ALSA and PortAudio print many lines at each search for a microphone."""
    if (stream := sys.__stderr__) is None or stream is not sys.stderr:
        yield
        return
    with open(os.dup(2), "w", 1, stream.encoding, stream.errors) as own, open(os.devnull, "wb") as nothing:  # noqa: PTH123
        sys.stderr = own
        os.dup2(nothing.fileno(), 2)
        faulthandler.enable(own)
        try:
            yield
        finally:
            faulthandler.disable()
            os.dup2(own.fileno(), 2)
            sys.stderr = stream
            with suppress(OSError):  # on a full card
                own.close()


class Throttle:
    """Says each thing a few times and then once an hour, so that a fault which lasts a month cannot fill a card."""

    def __init__(self, log: logging.Logger, *, at_once: int = 3, every_s: float = 3600) -> None:
        self._log, self._at_once, self._every_s = log, at_once, every_s
        self._said: dict[str, tuple[int, float]] = {}
        self._last = ""

    def info(self, text: str) -> None:
        if self._is_due(text):
            self._log.info("%s", text)

    def warning(self, text: str, *, exc_info: bool = False) -> None:
        if self._is_due(text):
            self._log.warning("%s", text, exc_info=exc_info)

    def _is_due(self, text: str) -> bool:
        now = time.monotonic()
        self._said = {said: record for said, record in self._said.items() if now - record[1] < self._every_s}
        count, since = self._said.get(text, (0, now))
        if count >= (1 if text == self._last else self._at_once) or (not count and len(self._said) >= 50):
            return False
        self._said[text], self._last = (count + 1, since), text
        return True
