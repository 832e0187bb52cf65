"""Signed commands to stations.

Each is a retained message under a topic of its own, so it waits at the broker for a station that is offline. The
station clears it when it is done. A model travels beside its command as retained pieces, fetched one at a time.
"""

import base64
import hashlib
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from pydantic import Field, TypeAdapter, ValidationError

from panthoot_edge.errors import PanthootError
from panthoot_edge.report.messages import LIMIT_BYTES, Name, StationName, topic
from panthoot_edge.settings import Record

PIECE_BYTES, MOST_PIECES = 2**16, 800
_CONTEXT = b"panthoot command 1\n"
Digest = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]


class _Command(Record):
    station: StationName
    number: int = Field(default_factory=lambda: time.time_ns() // 1000, ge=0, lt=2**53)
    """A station obeys a command only if its number is above that of the last one on the same subject."""

    @property
    def topic(self) -> str:
        return topic(self.station, f"command/{self.number}")


class SendClip(_Command):
    action: Literal["clip"] = "clip"
    event: Annotated[str, Field(pattern=r"^[\w-]{1,100}$")]

    @property
    def subject(self) -> str:
        return f"clip {self.event}"


class SetThreshold(_Command):
    action: Literal["threshold"] = "threshold"
    label: Name
    threshold: float = Field(gt=0, le=1)

    @property
    def subject(self) -> str:
        return f"threshold {self.label}"


class InstallModel(_Command):
    action: Literal["model"] = "model"
    pieces: list[Digest] = Field(min_length=1, max_length=MOST_PIECES)
    replaces: str | None = None

    @property
    def subject(self) -> str:
        return "model"

    def piece_topic(self, index: int) -> str:
        return topic(self.station, f"piece/{self.number}/{index}")


Command = SendClip | SetThreshold | InstallModel
_COMMAND: TypeAdapter[Command] = TypeAdapter(Annotated[Command, Field(discriminator="action")])


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def pieces_of(content: bytes) -> list[bytes]:
    size = max(PIECE_BYTES, -(-len(content) // MOST_PIECES))
    return [content[first : first + size] for first in range(0, len(content), size)]


class SigningKey:
    def __init__(self, secret: str | None = None) -> None:
        """From its text, or a new one."""
        self._key = (
            Ed25519PrivateKey.from_private_bytes(base64.b64decode(secret)) if secret else Ed25519PrivateKey.generate()
        )
        self.secret = base64.b64encode(self._key.private_bytes_raw()).decode()
        self.public = base64.b64encode(self._key.public_key().public_bytes_raw()).decode()

    @classmethod
    def read(cls, path: Path | None) -> "SigningKey":
        if path is None:
            raise PanthootError("commands must be signed: give the hub.yaml that `provision` wrote, or --signing-key")
        try:
            return cls(path.read_text().strip() or "empty")
        except ValueError:
            raise PanthootError(f"{path} is not a signing key") from None

    def messages(self, command: Command, pieces: list[bytes] | None = None) -> Iterator[tuple[str, bytes]]:
        """Topics and payloads, to be retained in this order. A command is its signature, a line break and its JSON."""
        if isinstance(command, InstallModel):
            yield from ((command.piece_topic(index), piece) for index, piece in enumerate(pieces or ()))
        body = command.model_dump_json().encode()
        yield command.topic, base64.b64encode(self._key.sign(_CONTEXT + body)) + b"\n" + body


def verified(payload: bytes, public_key: str, station: str) -> Command:
    """Raises ValueError unless the fleet's key signed this very command for this station."""
    signature, _, body = payload[:LIMIT_BYTES].partition(b"\n")
    try:
        Ed25519PublicKey.from_public_bytes(base64.b64decode(public_key)).verify(
            base64.b64decode(signature), _CONTEXT + body
        )
        command = _COMMAND.validate_json(body)
    except ValidationError:
        raise ValueError("this version does not understand it") from None
    except (InvalidSignature, ValueError):
        raise ValueError("it is not signed with this fleet's key") from None
    if command.station != station:
        raise ValueError("it is meant for another station")
    return command
