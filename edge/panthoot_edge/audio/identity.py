"""Knowing a recording again, wherever it lies and whatever it is called."""

import hashlib
from pathlib import Path

_SAMPLES, _SAMPLE_BYTES = 16, 2**12


def recording_id(path: Path) -> str:
    """From the file's size and from bytes spread over all of it, so it takes no longer for a huge one.

    Verdicts and indexes are stored under this, so it must never change.
    """
    with path.open("rb", buffering=0) as file:
        size = file.seek(0, 2)
        digest = hashlib.sha256(b"%d " % size)
        for number in range(_SAMPLES):
            file.seek(max(0, size - _SAMPLE_BYTES) * number // (_SAMPLES - 1))
            digest.update(file.read(_SAMPLE_BYTES))
    return digest.hexdigest()[:24]
