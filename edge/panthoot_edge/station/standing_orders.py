"""What commands have changed, kept across restarts."""

import json
import logging
import threading
from pathlib import Path
from typing import Any

from pydantic import Field

from panthoot_edge.errors import PanthootError
from panthoot_edge.files import write_durably
from panthoot_edge.settings import Record

log = logging.getLogger(__name__)
FORMAT = 1
SUBJECTS = 2000


class Choice(Record):
    models: tuple[str, ...]
    """By id."""
    thresholds: dict[str, float]


class Standing(Record):
    format: int = FORMAT
    obeyed: dict[str, int] = Field(default_factory=dict)
    """The number of the last command on each subject."""
    floor: int = 0
    """No command up to this number is obeyed."""
    configured: Choice | None = None
    """What the settings said when the commands came. If they change, the settings win."""
    chosen: Choice | None = None
    fallback: Choice | None = None
    """Set while a new model is on trial."""
    trial_number: int = 0
    stopped_cleanly: bool = True


class OrderBook:
    """Safe to use from any thread."""

    def __init__(self, state_dir: Path) -> None:
        self.models_folder, self._path = state_dir / "models", state_dir / "orders.json"
        self._lock = threading.RLock()
        self.damaged = False
        try:
            fields = json.loads(self._path.read_bytes())
            if fields["format"] > FORMAT:
                raise PanthootError(f"{self._path} is from a newer Panthoot; upgrade this one")
            self.standing = Standing.model_validate(fields)
        except (FileNotFoundError, NotADirectoryError):
            self.standing = Standing()
        except (OSError, ValueError, KeyError, TypeError):
            log.warning("%s cannot be read, so no command is obeyed until it is deleted", self._path)
            self.standing, self.damaged = Standing(), True

    def is_new(self, subject: str, number: int) -> bool:
        return not self.damaged and number > max(self.standing.floor, self.standing.obeyed.get(subject, 0))

    def note_obeyed(self, subject: str, number: int) -> None:
        """Before it is carried out. If this fails it must not be, for it could be replayed."""
        with self._lock:
            obeyed = sorted((self.standing.obeyed | {subject: number}).items(), key=lambda pair: pair[1])
            floor = max([self.standing.floor, *(old for _, old in obeyed[:-SUBJECTS])])
            self.update(obeyed=dict(obeyed[-SUBJECTS:]), floor=floor)

    def update(self, **changes: Any) -> None:
        with self._lock:
            standing = self.standing.model_copy(update=changes)
            write_durably(self._path, standing.model_dump_json().encode())
            self.standing = standing

    def model_path(self, model_id: str) -> Path:
        return self.models_folder / f"{model_id}.onnx"
