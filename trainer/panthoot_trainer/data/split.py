"""Setting examples aside, so that nothing which training hears is also its judge."""

import logging
import re
from collections.abc import Callable, Hashable, Sequence
from datetime import date

import numpy as np

from panthoot_edge.audio.finding import shared_depth
from panthoot_edge.common.dates import read_dates, readings_in
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.tables.table import tidy
from panthoot_trainer.data.examples import Example, Recording, labels_of

log = logging.getLogger(__name__)
_TRIES = 20
_DAY = re.compile(r"\d{4}-\d\d-\d\d")


def held_out(recordings: Sequence[Recording], choices: Sequence[str], *, must_match: bool = True) -> set[Recording]:
    """The recordings of the given sites, recorders, groups, folders, dates or ranges of dates."""
    held: set[Recording] = set()
    for choice in choices:
        is_chosen = _dates(choice) if is_of_dates(choice) else _place(choice, recordings)
        if not (chosen := {recording for recording in recordings if is_chosen(recording)}) and must_match:
            places = sorted({name for recording in recordings if (name := recording.site or recording.recorder)})
            days = sorted(recording.day for recording in recordings if recording.day)
            raise PanthootError(
                f"--hold-out {choice} matches no recording; the data has the sites {', '.join(places[:12]) or '(none)'}"
                + (f" and the dates {days[0]}:{days[-1]}" if days else " and no dates")
            )
        held |= chosen
    return held


def split_validation(examples: list[Example], share: float, seed: int) -> tuple[list[Example], list[Example]]:
    """Training and validation examples. Whole groups are set aside, about `share` of each class where that can be."""
    units: list[tuple[str, Callable[[Example], Hashable]]] = [
        ("group", lambda example: example.recording.group),
        ("file", lambda example: example.recording.path),
        ("box", lambda example: (example.recording.path, example.box.start_s)),
    ]
    for unit, key in units:
        keys = [key(example) for example in examples]
        aside = _choose(keys, examples, share, np.random.default_rng(seed))
        validation = [example for example, key in zip(examples, keys, strict=True) if key in aside]
        if len(labels_of(validation)) < 2:
            continue
        if unit != "group":
            log.warning(
                "the examples come from too few days or groups to set any aside whole. They are split by %s, so the "
                "figures will flatter the model",
                unit,
            )
        if absent := set(labels_of(examples)) - set(labels_of(validation)):
            log.warning(
                "%s comes from too few days or groups to be checked, and gets a default threshold",
                ", ".join(sorted(absent)[:12]),
            )
        return [example for example, key in zip(examples, keys, strict=True) if key not in aside], validation
    raise PanthootError("too few examples to set any aside for validation; give at least two of each class")


def _choose(keys: list[Hashable], examples: list[Example], share: float, rng: np.random.Generator) -> set[Hashable]:
    groups = {key: index for index, key in enumerate(dict.fromkeys(keys))}
    labels = {label: index for index, label in enumerate(labels_of(examples))}
    shares = np.zeros((len(groups), len(labels)))
    np.add.at(shares, ([groups[key] for key in keys], [labels[example.label] for example in examples]), 1)
    shares /= shares.sum(axis=0)

    def distance(taken: np.ndarray) -> float:
        """From the wanted share of each class. Having none of a class is bad, and leaving none to train on is out."""
        return float(np.square(taken - share).sum() + 0.2 * (taken == 0).sum()) if taken.max() < 0.67 else np.inf

    tries = []
    for _ in range(_TRIES if len(groups) < 5000 else 1):
        taken, chosen = np.zeros(len(labels)), set()
        for group in rng.permutation(len(groups)).tolist():
            if distance(taken + shares[group]) < distance(taken):
                taken += shares[group]
                chosen.add(group)
        # Of splits that are about as even, the one with more groups has heard more of the world.
        tries.append((distance(taken) + 0.02 * len(labels) / (1 + len(chosen)), chosen))
    best = min(tries, key=lambda attempt: attempt[0])[1]
    return {key for key, index in groups.items() if index in best}


def is_of_dates(choice: str) -> bool:
    ends = re.split(r":|\.\.", choice)
    return len(ends) <= 2 and any(ends) and all(not end or _DAY.fullmatch(end) or readings_in(end) for end in ends)


def _dates(choice: str) -> Callable[[Recording], bool]:
    ends = re.split(r":|\.\.", choice)
    try:
        days = read_dates(ends)
        first, last = (days[end] if end else open_end for end, open_end in ((ends[0], date.min), (ends[-1], date.max)))
    except (KeyError, PanthootError):
        raise PanthootError(f"--hold-out {choice}: write dates as YYYY-MM-DD, or a range as FIRST:LAST") from None
    return lambda recording: recording.day is not None and first <= recording.day <= last


def _place(choice: str, recordings: Sequence[Recording]) -> Callable[[Recording], bool]:
    """Any folder counts but those that all the recordings are in."""
    shared = shared_depth(recording.path.absolute().parent.parts for recording in recordings)

    def is_there(recording: Recording) -> bool:
        folders = recording.path.absolute().parent.parts
        names = (recording.site, recording.recorder, recording.group, folders[-1], *folders[shared:])
        return tidy(choice).casefold() in (tidy(name).casefold() for name in names if name)

    return is_there
