"""What commands have changed, and those that are still under way, kept across restarts."""

import logging
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import Field

from panthoot_edge.common.files import write_durably
from panthoot_edge.common.private import keep_private
from panthoot_edge.common.settings import Record
from panthoot_edge.common.versioned import Damaged, Fields, read_versioned
from panthoot_edge.protocol.commands import Command

log = logging.getLogger(__name__)
FORMAT = 2
SUBJECTS, ANSWERS = 2000, 50


class Choice(Record):
    models: tuple[str, ...]
    """By id, but a bundled model by its name, since an upgrade may replace it."""
    thresholds: dict[str, float]
    shadows: tuple[str, ...] = ()
    own_thresholds: dict[str, dict[str, float]] = Field(default_factory=dict)
    """For single models. They outrank `thresholds`, which never hold for a shadow."""
    previous: "Choice | None" = None
    """What a roll-back brings: the choice before the last change of `models`."""

    def renamed(self, names: dict[str, str]) -> "Choice":
        models = tuple(names.get(name, name) for name in self.models)
        return self.model_copy(update={"models": models, "previous": self.previous and self.previous.renamed(names)})

    @property
    def files(self) -> set[str]:
        return {*self.models, *self.shadows, *(self.previous.models if self.previous else ())}


class Unfinished(Record):
    command: Command
    sent_bytes: int = 0
    """Of a clip."""
    loadings: int = 0
    """Of a model: how often the station has begun to load it, and not come through."""


class Answer(Record):
    done: bool
    text: str


class CommandState(Record):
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
    unfinished: dict[int, Unfinished] = Field(default_factory=dict)
    """By number: commands that were taken, and have no answer yet."""
    answers: dict[int, Answer] = Field(default_factory=dict)
    """The latest ones, for a base camp that did not hear them and asks again."""
    last_request: int = 0


def _upgraded(fields: Fields) -> Fields:
    """The first release kept no model to roll back to, but for the one in its settings."""
    chosen = fields.get("chosen") if fields["format"] == 1 else None
    before = fields.get("fallback") or fields.get("configured")
    if isinstance(chosen, dict) and isinstance(before, dict) and chosen.get("models") != before.get("models"):
        fields = fields | {"chosen": chosen | {"previous": before}}
    return fields | {"format": FORMAT}


class CommandLog:
    """Safe to use from any thread."""

    def __init__(self, state_dir: Path) -> None:
        self.models_folder, self._path = state_dir / "models", state_dir / "orders.json"
        self._lock = threading.RLock()
        self.damaged = False
        keep_private(self._path)
        keep_private(self.models_folder)
        try:
            stored = self._path.read_bytes()
            self.state = read_versioned(
                stored, CommandState, newest=FORMAT, name=self._path, remedy="", upgrade=_upgraded
            )
        except (FileNotFoundError, NotADirectoryError):
            self.state = CommandState()
        except (OSError, Damaged):
            log.warning("%s cannot be read, so no command is obeyed until it is deleted", self._path)
            self.state, self.damaged = CommandState(), True

    def is_new(self, subject: str, number: int) -> bool:
        return not self.damaged and number > max(self.state.floor, self.state.obeyed.get(subject, 0))

    def note_taken(self, command: Command) -> None:
        """Before it is carried out. If this fails it must not be, for it could be replayed."""
        with self._lock:
            obeyed = sorted((self.state.obeyed | {command.subject: command.number}).items(), key=lambda own: own[1])
            floor = max([self.state.floor, *(old for _, old in obeyed[:-SUBJECTS])])
            unfinished = self.state.unfinished | {command.number: Unfinished(command=command)}
            self.update(obeyed=dict(obeyed[-SUBJECTS:]), floor=floor, unfinished=unfinished)

    def note_progress(self, number: int, **changes: int) -> None:
        with self._lock:
            if own := self.state.unfinished.get(number):
                self.update(unfinished=self.state.unfinished | {number: own.model_copy(update=changes)})

    def note_answer(self, number: int, answer: Answer) -> Command | None:
        """Gives the command that this finishes, if any. If the card fails, a restart carries that out again."""
        with self._lock:
            unfinished = dict(self.state.unfinished)
            finished = unfinished.pop(number, None)
            answers = dict(list((self.state.answers | {number: answer}).items())[-ANSWERS:])
            self._update_if_possible(unfinished=unfinished, answers=answers)
            return finished.command if finished else None

    def note_request(self, number: int) -> bool:
        """Says whether a signed request to send messages again is new. A full card is no reason to refuse it."""
        with self._lock:
            if self.damaged or number <= self.state.last_request:
                return False
            self._update_if_possible(last_request=number)
            return True

    def update(self, **changes: Any) -> None:
        with self._lock:
            state = self.state.model_copy(update=changes)
            write_durably(self._path, state.model_dump_json().encode(), 0o600)
            self.state = state

    def model_path(self, model_id: str) -> Path:
        return self.models_folder / f"{model_id}.onnx"

    def _update_if_possible(self, **changes: Any) -> None:
        self.state = self.state.model_copy(update=changes)
        with suppress(OSError):
            self.update()
