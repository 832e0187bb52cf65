"""Short hashes by which a model recognises what it was trained on, without telling anyone what or where that was."""

import hashlib
from collections.abc import Iterable, Mapping

from panthoot_trainer.data.examples import Recording

KINDS = ("content", "name", "group")
_SAMPLE_BYTES = 2**16


def marks(recording: Recording) -> dict[str, str]:
    """A renamed copy keeps its content, and a converted copy its name and length."""
    with recording.path.open("rb") as file:
        size = file.seek(0, 2)
        file.seek(max(0, size - _SAMPLE_BYTES) // 2)
        content = str(size).encode() + file.read(_SAMPLE_BYTES)
    found = {"content": content, "name": f"{recording.path.stem} {recording.duration_s:.1f}".encode(errors="replace")}
    if recording.group != str(recording.path):
        found["group"] = recording.group.encode()
    return {kind: hashlib.sha256(value).hexdigest()[:12] for kind, value in found.items()}


def seen_in(recordings: Iterable[Recording]) -> dict[str, tuple[str, ...]]:
    every = [marks(recording) for recording in set(recordings)]
    return {kind: tuple(sorted({m[kind] for m in every if kind in m})) for kind in KINDS}


def joined(*seen: Mapping[str, Iterable[str]]) -> dict[str, tuple[str, ...]]:
    return {kind: tuple(sorted({mark for own in seen for mark in own.get(kind, ())})) for kind in KINDS}
