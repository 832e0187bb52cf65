"""Reading text files, knowing a file again, and writing any file whole or not at all."""

import hashlib
import os
import re
import secrets
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from panthoot_edge.common.errors import PanthootError

ENCODINGS = ["utf_8", "utf_16", "cp1252"]
DEVICE_NAME = re.compile(r"^(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[\d¹²³])(?= *(\.|$))", re.IGNORECASE)
"""Windows keeps these names for itself, whatever follows a full stop."""
_SAMPLES, _SAMPLE_BYTES = 4, 2**12
_PAUSES_S = (0.01, 0.05, 0.2, 0.5, 1)


class InUse(PanthootError, PermissionError):
    """Windows lets nobody replace a file while a program has it open, and Excel keeps its tables open."""

    def __init__(self, path: Path | str) -> None:
        super().__init__(f"{path} is open in another program, such as Excel, or is locked; close it, and try again")
        self.strerror = self.args[0]

    @staticmethod
    def explains(error: OSError, path: Path | None = None) -> bool:
        name = path or error.filename
        return sys.platform == "win32" and isinstance(error, PermissionError) and bool(name) and Path(name).is_file()


def refuse_if_in_use(*paths: Path) -> None:
    """Before long work whose results are to take the place of these files."""
    for path in paths:
        try:
            if path.is_file():
                path.open("r+b").close()
        except OSError as error:
            if InUse.explains(error):
                raise InUse(path) from None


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
def replacing(path: Path, *, or_beside: bool = False) -> Iterator[Path]:
    """A scratch path that takes the place of `path` if the block succeeds, so no file is ever half written.

    `or_beside` is for long work: if `path` is in use by then, the file gets another name, which the error gives.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{secrets.token_hex(4)}.{path.name}")
    try:
        yield scratch
        try:
            _put_in_place(scratch, path)
        except InUse:
            if not or_beside:
                raise
            _put_in_place(scratch, beside := unused(path))
            raise PanthootError(f"{path} is open in another program, so the new one is {beside}") from None
    finally:
        with suppress(PermissionError):  # that must not hide why the block failed
            scratch.unlink(missing_ok=True)


def _put_in_place(scratch: Path, path: Path) -> None:
    """On Windows, virus scanners and OneDrive hold each new file for a moment, so it is tried a few times."""
    for pause_s in (*_PAUSES_S, None):
        try:
            scratch.replace(path)
            return
        except PermissionError as error:
            if sys.platform != "win32":
                raise
            if pause_s is None:
                raise (InUse(path) if InUse.explains(error, path) else error) from None
            time.sleep(pause_s)


def write_text(path: Path, text: str) -> None:
    """Whole or not at all, and the same bytes on every system."""
    with replacing(path) as scratch:
        scratch.write_bytes(text.encode(errors="replace"))


def unused(path: Path) -> Path:
    """Recorders on one schedule write files of one name. A table can only name what is UTF-8."""
    path = path.with_name(path.name.encode(errors="replace").decode().replace("?", "_"))
    names = (path.with_stem(f"{path.stem}_{number}" if number > 1 else path.stem) for number in range(1, 10**6))
    return next(name for name in names if not name.exists())


def write_durably(path: Path, content: bytes, mode: int = 0o666) -> None:
    """So that a power cut leaves the old content or the new."""
    with replacing(path) as scratch:
        scratch.touch(mode)
        with scratch.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
