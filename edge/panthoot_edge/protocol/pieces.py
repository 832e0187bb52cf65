"""A clip on its way to base camp, in pieces that each say where they belong."""

import hashlib
from typing import Annotated, Self

from pydantic import ConfigDict, Field, ValidationError

from panthoot_edge.common.settings import Record, first_problem
from panthoot_edge.protocol.messages import topic

PIECE_BYTES = 3000
"""1.2 s at 2,500 bytes a second."""
LARGEST_CLIP_BYTES = 2**26
SUFFIX = ".part"


def piece_topic(station: str, event: str) -> str:
    return topic(station, f"clip/{event}{SUFFIX}")


def clip_digest(flac: bytes) -> str:
    return hashlib.sha256(flac).hexdigest()[:16]


class Heading(Record):
    """The first line of a piece. `size` and `digest` are those of the whole clip."""

    model_config = ConfigDict(extra="ignore")

    size: int = Field(gt=0, le=LARGEST_CLIP_BYTES)
    digest: Annotated[str, Field(pattern=r"^[0-9a-f]{16}$")]
    offset: int = Field(ge=0)

    def line(self) -> bytes:
        return self.model_dump_json().encode() + b"\n"

    @classmethod
    def split(cls, payload: bytes) -> tuple[Self, bytes]:
        """A piece's heading and its content. Raises ValueError."""
        line, _, content = payload.partition(b"\n")
        try:
            heading = cls.model_validate_json(line[:1000])
        except ValidationError as error:
            raise ValueError(first_problem(error)) from None
        if not 0 < len(content) <= heading.size - heading.offset:
            raise ValueError("the piece is empty, or lies outside its clip")
        return heading, content
