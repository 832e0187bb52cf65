"""Signed commands to stations.

Each is a retained message under a topic of its own, so it waits at the broker for a station that is offline. The
station clears it once it has answered. A model travels beside its command as retained pieces, fetched one at a time.
Some brokers send no retained message to a wildcard subscription, so a retained list names the commands that wait.
"""

import base64
import hashlib
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal, TypeVar

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from pydantic import Field, TypeAdapter, ValidationError

from panthoot_edge.common.errors import PanthootError
from panthoot_edge.common.settings import Record
from panthoot_edge.protocol.messages import LIMIT_BYTES, Count, Name, Resend, StationName, topic

PIECE_BYTES, MOST_PIECES = 2**12, 800
WAITING, MOST_LISTED = "commands", 20
"""The last level of the list's topic, and its greatest length."""
_CONTEXT = b"panthoot command 1\n"
Digest = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
ModelId = Annotated[str, Field(pattern=r"^[0-9a-f]{8}$")]

_DIGEST_BYTES, _WRAPPING_BYTES = 67, 700
"""What a piece adds to its command, and more than the rest of that or of a piece's packet can take."""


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
    missing: list[tuple[Count, Count]] | None = Field(default=None, min_length=1, max_length=50)
    """Only these bytes, each from one offset up to another. Stations that send clips whole do not understand it."""

    @property
    def subject(self) -> str:
        return f"clip {self.event}"


class SetThreshold(_Command):
    action: Literal["threshold"] = "threshold"
    label: Name
    threshold: float = Field(gt=0, le=1)
    model: ModelId | None = None
    """Only for this model, which may be in shadow."""

    @property
    def subject(self) -> str:
        return f"threshold {self.label}" if self.model is None else f"model {self.model} threshold {self.label}"


class _ModelCommand(_Command):
    drop: list[Name] | None = None
    """The labels that the station may cease to raise. The first release obeys no command that has this field."""

    @property
    def subject(self) -> str:
        return "model"


class InstallModel(_ModelCommand):
    action: Literal["model"] = "model"
    pieces: list[Digest] = Field(min_length=1, max_length=MOST_PIECES)
    replaces: str | None = None
    role: Literal["beside", "shadow"] | None = None
    """Without one, it takes the place of another."""

    def piece_topic(self, index: int) -> str:
        return topic(self.station, f"piece/{self.number}/{index}")


class PromoteModel(_ModelCommand):
    action: Literal["promote"] = "promote"
    model: ModelId | None = None
    """Without one, the only model in shadow."""
    replaces: ModelId | None = None
    role: Literal["beside"] | None = None


class RemoveModel(_ModelCommand):
    action: Literal["remove"] = "remove"
    model: ModelId


class RollBack(_ModelCommand):
    action: Literal["rollback"] = "rollback"


class SendAgain(_Command, Resend):
    """It is not retained, and has no answer but the messages: the hub asks for as long as it lacks them."""

    action: Literal["resend"] = "resend"

    @property
    def topic(self) -> str:
        return topic(self.station, "resend")


ModelCommand = InstallModel | PromoteModel | RemoveModel | RollBack
Command = SendClip | SetThreshold | ModelCommand
COMMAND: TypeAdapter[Command] = TypeAdapter(Annotated[Command, Field(discriminator="action")])
SEND_AGAIN, NUMBERS = TypeAdapter(SendAgain), TypeAdapter(list[Count])
C = TypeVar("C", bound=_Command)


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def pieces_of(content: bytes, largest_packet: int = 2**28) -> list[bytes]:
    """Small ones, but few enough that the command which lists them is not too large either."""
    room = largest_packet - _WRAPPING_BYTES
    most = min(MOST_PIECES, room // _DIGEST_BYTES)
    if most < 1 or len(content) > most * room:
        raise PanthootError(
            f"a model of {len(content):,} bytes cannot pass a broker that takes packets of only {largest_packet:,}; "
            "raise the broker's limit, or use a smaller model"
        )
    size = max(min(PIECE_BYTES, room), -(-len(content) // most))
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
            return cls(path.read_text("utf-8-sig").strip() or "empty")
        except ValueError:
            raise PanthootError(f"{path} is not a signing key") from None

    def messages(self, command: Command, pieces: list[bytes] | None = None) -> Iterator[tuple[str, bytes]]:
        """Topics and payloads, to be retained in this order."""
        if isinstance(command, InstallModel):
            yield from ((command.piece_topic(index), piece) for index, piece in enumerate(pieces or ()))
        yield command.topic, self.signed(command)

    def signed(self, command: _Command) -> bytes:
        """Its signature, a line break and its JSON."""
        body = command.model_dump_json(exclude_none=True).encode()
        return base64.b64encode(self._key.sign(_CONTEXT + body)) + b"\n" + body


def verified(payload: bytes, public_key: str, station: str, kind: TypeAdapter[C]) -> C:
    """Raises ValueError unless the fleet's key signed this very command for this station."""
    signature, _, body = payload[:LIMIT_BYTES].partition(b"\n")
    try:
        Ed25519PublicKey.from_public_bytes(base64.b64decode(public_key)).verify(
            base64.b64decode(signature), _CONTEXT + body
        )
        command = kind.validate_json(body)
    except ValidationError:
        raise ValueError("this version does not understand it") from None
    except (InvalidSignature, ValueError):
        raise ValueError("it is not signed with this fleet's key") from None
    if command.station != station:
        raise ValueError("it is meant for another station")
    return command
