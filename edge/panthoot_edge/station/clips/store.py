"""Clips on the card, under a quota. The oldest go first."""

import logging
import shutil
import threading
from collections import deque
from contextlib import suppress
from pathlib import Path

from panthoot_edge.audio.excerpt import Excerpt
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.common.files import write_durably
from panthoot_edge.common.logs import Throttle
from panthoot_edge.common.private import keep_private, private_folder
from panthoot_edge.station.clips.voices import holds_speech

log = logging.getLogger(__name__)
FOLDER = "clips"
RESERVE_BYTES = 100 * 2**20
"""Left free for the journal and the system; on a small disk, a tenth of it."""
WITHHELD = "this clip is withheld for privacy: it seemed to hold a voice, or another private sound"


class ClipStore:
    """Safe to use from any thread."""

    def __init__(self, state_dir: Path, quota_mb: float) -> None:
        self.folder, self._quota = state_dir / FOLDER, quota_mb * 1e6
        self.problem: str | None = None
        self.coming: set[str] = set()
        """Clips that are still being recorded."""
        self._lock, self._throttle = threading.RLock(), Throttle(log)
        self._clips: deque[tuple[Path, int]] = deque()
        self._withheld: deque[str] = deque(maxlen=10_000)
        keep_private(self.folder)
        with suppress(OSError):
            stats = sorted(
                ((path.stat(), path) for path in self.folder.glob("*.flac")), key=lambda pair: pair[0].st_mtime
            )
            self._clips.extend((path, stat.st_size) for stat, path in stats)
        self.bytes = sum(size for _, size in self._clips)

    def add(self, name: str, clip: Excerpt, note: str = "", *, keep_speech: bool) -> None:
        """A clip that cannot be checked or kept is no reason to stop listening."""
        try:
            if not keep_speech and holds_speech(clip):
                self.withhold(name)
                return
        except (PanthootError, OSError) as error:
            self.problem = "clips are not kept, since they cannot be checked for voices"
            self._throttle.warning(f"{self.problem}: {error}")
            return
        self._write(name, clip.flac(note))

    def _write(self, name: str, flac: bytes) -> None:
        with self._lock:
            try:
                private_folder(self.folder)
                while len(flac) <= self._quota and not self._has_room(len(flac)) and self.drop_oldest():
                    pass
                if not self._has_room(len(flac)):
                    raise OSError(0, "no room")
                write_durably(path := self.folder / f"{name}.flac", flac)
            except OSError as error:
                self.problem = f"clips cannot be kept ({error.strerror})"
                self._throttle.warning(self.problem)
            else:
                self._clips.append((path, len(flac)))
                self.bytes, self.problem = self.bytes + len(flac), None

    def withhold(self, name: str) -> None:
        """Note why there is no such clip, for whoever asks for it."""
        with self._lock:
            self._withheld.append(name)

    def to_send(self, name: str, *, keep_speech: bool) -> Path:
        """A clip is heard again before it leaves, since it may have been kept when voices were allowed."""
        with self._lock:
            if name in self._withheld:
                raise PanthootError(WITHHELD)
        if not (path := self.folder / f"{name}.flac").is_file():
            raise PanthootError("there is no such clip: it was private, never kept, or has made room for newer ones")
        if not keep_speech and holds_speech(path.read_bytes()):
            raise PanthootError(WITHHELD)
        return path

    def drop_oldest(self) -> bool:
        """Says whether one was dropped."""
        with self._lock, suppress(OSError, IndexError):
            self._clips[0][0].unlink(missing_ok=True)
            self.bytes -= self._clips.popleft()[1]
            return True
        return False

    def _has_room(self, size: int) -> bool:
        disk = shutil.disk_usage(self.folder)
        return self.bytes + size <= self._quota and disk.free - size >= min(RESERVE_BYTES, disk.total / 10)
