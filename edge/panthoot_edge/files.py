"""Reading text files, and writing any file whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from panthoot_edge.errors import PanthootError


def read_text(path: Path, *, limit_mb: int) -> str:
    """The text of a file that a person saved, on whatever system."""
    from bs4.dammit import UnicodeDammit  # most commands read no text, and it is slow to import

    with path.open("rb") as file:
        raw = file.read(limit_mb * 2**20 + 1)
    if len(raw) > limit_mb * 2**20:
        raise PanthootError(f"{path} is larger than the {limit_mb} MB that such a file may be")
    text = UnicodeDammit(raw, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    if "\0" in text:
        raise PanthootError(f"{path} is not plain text: save it as UTF-8")
    return text


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch path that takes the place of `path` if the block succeeds, so no file is ever half written."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{secrets.token_hex(4)}.{path.name}")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_durably(path: Path, content: bytes, mode: int = 0o666) -> None:
    """So that a power cut leaves the old content or the new."""
    with replacing(path) as scratch:
        scratch.touch(mode)
        with scratch.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
