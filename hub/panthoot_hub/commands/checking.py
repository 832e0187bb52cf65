"""Whether a station can safely be sent a command, judged by its last report."""

from collections import Counter
from dataclasses import dataclass

from panthoot_edge.common.errors import PanthootError, listed
from panthoot_edge.protocol.commands import InstallModel, ModelCommand, SetThreshold
from panthoot_edge.protocol.messages import Health, ModelInUse
from panthoot_edge.protocol.model_set import ModelSet
from panthoot_hub.commands.kept import Kept

FIRST_RELEASE = "it runs release 0.1, which can only change a label's threshold, or one model for another"


@dataclass(frozen=True)
class Checked:
    command: ModelCommand | SetThreshold
    """In the form that its station understands."""
    is_needed: bool = True
    supersedes: Kept | None = None
    note: str | None = None


def checked(
    command: ModelCommand | SetThreshold, health: Health | None, waiting: list[Kept], new: ModelInUse | None, words: str
) -> Checked:
    """Raises PanthootError with the reason against it.

    A station checks a change of models again, but one of the first release does not. So that one is sent only what its
    report shows to be safe, and one that has not reported gets a command that the first release would not obey.
    """
    earlier = next((kept for kept in waiting if kept.command.subject == "model"), None)
    if health and health.obeys == 0:
        raise PanthootError("it has no command_key in its settings, so it obeys no command")
    if health and health.obeys is None and not _is_of_first_release(command):
        raise PanthootError(f"{FIRST_RELEASE} with `panthoot fleet model`; upgrade it first")
    before = health and ModelSet.of(health)
    if isinstance(command, SetThreshold):
        if before and not earlier:
            before.check_threshold(command)
        if earlier:
            return Checked(command, note=f"it has yet to {earlier.words}; check the threshold once it has")
        return Checked(command)
    if earlier and earlier.words != words and not (_replaces(earlier.command) and _replaces(command)):
        raise PanthootError(
            f"it has yet to answer the command to {earlier.words}; wait for that, or take it back with "
            f"`panthoot fleet waiting --withdraw {command.station}`"
        )
    if not (health and before):
        return Checked(command, supersedes=earlier, note="it has not reported yet, and will check this itself")
    after = before.after(command, new)
    if after == before and not earlier:
        return Checked(command, is_needed=False)
    if health.obeys is None:
        assert new is not None
        # Named, so that it refuses if its models are no longer those of its report.
        old = new if after == before else before.replaced_by(new, getattr(command, "replaces", None))
        command = command.model_copy(update={"drop": None, "replaces": old.id})
        if lost := before.lost_in(after):  # its answer will not say so
            return Checked(command, supersedes=earlier, note=f"there will be no more alerts for {listed(lost)}")
    twice = [label for label in _raised_twice(after) if label not in _raised_twice(before)]
    note = f"two models will raise {listed(twice)}, so one sound may count twice" if twice else None
    return Checked(command, supersedes=earlier, note=note)


def _replaces(command: object) -> bool:
    return isinstance(command, InstallModel) and command.role is None


def _is_of_first_release(command: ModelCommand | SetThreshold) -> bool:
    return command.model is None if isinstance(command, SetThreshold) else _replaces(command)


def _raised_twice(models: ModelSet) -> list[str]:
    counts = Counter(label for model in models.models for label in model.thresholds)
    return [label for label, count in counts.items() if count > 1]
