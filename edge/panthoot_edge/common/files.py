"""Reading text files, knowing a file again, and writing any file whole or not at all."""

import hashlib
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from panthoot_edge.common.errors import PanthootError

ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_SAMPLES, _SAMPLE_BYTES = 4, 2**12


def read_text(path: Path, *, limit_mb: int) -> str:
    """The text of a file that a person saved, on whatever system."""
    from charset_normalizer import from_bytes  # most commands read no text

    with path.open("rb") as file:
        raw = file.read(limit_mb * 2**20 + 1)
    if len(raw) > limit_mb * 2**20:
        raise PanthootError(f"{path} is larger than the {limit_mb} MB that such a file may be")
    # With a sample of one character there is nothing to guess from, so the first encoding that fits is taken.
    match = from_bytes(raw, 1, 1, threshold=100, cp_isolation=ENCODINGS, preemptive_behaviour=False).best()
    if match is None or "\0" in str(match):
        raise PanthootError(f"{path} is not plain text: save it as UTF-8")
    return str(match)


def fingerprint(path: Path) -> bytes:
    """Changes when other content comes to lie at this path.

    Recorders on one schedule write files of one name, size and date, and their cards are mounted in one place.
    """
    with path.open("rb", buffering=0) as file:
        stat = os.fstat(file.fileno())
        digest = hashlib.sha256(b"%d %d %d" % (stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))
        for number in range(_SAMPLES):
            file.seek(max(0, stat.st_size - _SAMPLE_BYTES) * number // (_SAMPLES - 1))
            digest.update(file.read(_SAMPLE_BYTES))
    return digest.digest() + os.fsencode(path.absolute())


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
