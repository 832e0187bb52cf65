"""Sending one clip, a piece at a time, over as many connections as it takes."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from paho.mqtt.reasoncodes import ReasonCode

from panthoot_edge.common.errors import PanthootError
from panthoot_edge.mqtt.connection import Backoff
from panthoot_edge.mqtt.link import NO_SUBSCRIBERS, Link, Post, refusal_of
from panthoot_edge.protocol.pieces import LARGEST_CLIP_BYTES, PIECE_BYTES, Heading, clip_digest

TRIES = 10
"""In a row, without one piece getting through."""
NOTE_EVERY_BYTES = 30_000


class Upload:
    """For the sender's thread, on which `note` and `finish` are called too."""

    def __init__(
        self,
        on_topic: str,
        path: Path,
        spans: Sequence[tuple[int, int]] | None,
        sent: int,
        note: Callable[[int], None],
        finish: Callable[[bool, str], None],
    ) -> None:
        """Sends the `spans` of the file, or all of it, from the offset `sent` on. `note` is told of later offsets."""
        if not 0 < path.stat().st_size <= LARGEST_CLIP_BYTES:
            raise PanthootError(f"the clip is empty, or larger than {LARGEST_CLIP_BYTES // 2**20} MB")
        flac = path.read_bytes()
        self.is_over = False
        self.resume_at = 0.0
        self._topic, self._path, self._note, self._finish = on_topic, path, note, finish
        self._heading = Heading(size=len(flac), digest=clip_digest(flac), offset=0)
        self._spans = sorted((start, min(end, len(flac))) for start, end in spans or [(0, len(flac))])
        self._sent = self._next = self._noted = sent
        self._tries, self._backoff = 0, Backoff(2, 600)
        self._attempt = 0
        """Answers to the pieces of an earlier attempt say nothing about this one."""

    def begin(self) -> None:
        """There is a new connection. What was under way on the last one may not have arrived."""
        if self._next > self._sent:
            self._try_again("the connection broke at the same piece again and again")
        self.resume_at = 0

    def send(self, link: Link) -> bool:
        """One piece. Says whether there was one to send."""
        if self.is_over or time.monotonic() < self.resume_at:
            return False
        if (span := self._span_from(self._next)) is None:
            if self._span_from(self._sent) is None:
                self._end(True, "the clip is sent")
            return False
        line = self._heading.model_copy(update={"offset": span[0]}).line()
        try:
            with self._path.open("rb") as file:
                file.seek(span[0])
                content = file.read(min(span[1] - span[0], PIECE_BYTES, max(1, link.room_in(self._topic) - len(line))))
        except OSError:
            content = b""
        if not content:
            self._end(False, "the clip has made room for newer ones")
            return False
        self._next = span[0] + len(content)
        link.send(Post(self._topic, line + content), partial(self._answered, self._attempt, self._next))
        return True

    def _span_from(self, offset: int) -> tuple[int, int] | None:
        return next(((max(start, offset), end) for start, end in self._spans if max(start, offset) < end), None)

    def _answered(self, attempt: int, end: int, reason: ReasonCode) -> None:
        if attempt != self._attempt or self.is_over:
            return
        if reason.is_failure:
            self._try_again(refusal_of(self._topic, reason))
        elif reason == NO_SUBSCRIBERS:
            self._try_again("nobody at base camp was there to take the clip")
        else:
            self._sent, self._tries = max(self._sent, end), 0
            self._backoff.reset()
            if self._sent - self._noted >= NOTE_EVERY_BYTES:
                self._noted = self._sent
                self._note(self._sent)

    def _try_again(self, why: str) -> None:
        self._next, self._attempt, self._tries = self._sent, self._attempt + 1, self._tries + 1
        self.resume_at = time.monotonic() + self._backoff.next_s()
        if self._tries >= TRIES:
            self._end(False, f"the clip was given up after {TRIES} tries: {why}")

    def _end(self, done: bool, text: str) -> None:
        if not self.is_over:
            self.is_over = True
            self._finish(done, text)
