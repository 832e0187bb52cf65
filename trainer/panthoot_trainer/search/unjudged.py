"""What the unjudged archive can teach. There are calls in it too, so only what the search is sure of is used."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from panthoot_edge.common.arrays import Floats
from panthoot_edge.common.labels import BACKGROUND
from panthoot_trainer.search.choosing import SAME_CALL_S, Candidate, Taken, in_line
from panthoot_trainer.search.recordings import Recordings
from panthoot_trainer.search.verdicts import Verdict

CALL_FROM, BACKGROUND_UNDER = 2.2, -2.0
"""In log odds."""
OVERLAP = 1 / 8
"""So much of a stretch may lie in one that is learnt already."""
CONFIRMED = 3
"""A label with fewer calls than this is known too little for the search to be sure of others."""
CALLS, LIKE_CALLS, ANY = 150, 300, 700
"""The most stretches that are taken: calls of each label, background that is like the calls, and any background."""


class Guess(NamedTuple):
    candidate: Candidate
    label: str
    is_any: bool = False
    """Whether it is background drawn at random."""


def guesses(
    labels: Sequence[str], log_odds: Floats, verdicts: Sequence[Verdict], recordings: Recordings, seed: int
) -> list[Guess]:
    rng, found = np.random.default_rng(seed), list[Guess]()
    taken, calls = Taken(verdicts), Taken([own for own in verdicts if own.verdict != BACKGROUND])

    def take(rows: np.ndarray, most: int, label: str, *, is_any: bool = False) -> None:
        free = (
            own
            for own in in_line(recordings, rows)
            if not taken.is_near(own, -OVERLAP * (own.end_s - own.start_s))
            and not (label == BACKGROUND and is_beside_a_call(own))
        )
        for own in islice(free, most):
            taken.add(own.known.id, own.start_s, own.end_s)
            found.append(Guess(own, label, is_any))

    def is_beside_a_call(own: Candidate) -> bool:
        """It may hold the call's beginning or its end."""
        beside = [row for row in (own.row - 1, own.row + 1) if row in own.known.rows]
        return calls.is_near(own, SAME_CALL_S / 2) or bool((highest[beside] > 0).any())

    highest = log_odds.max(axis=1)
    for column, label in enumerate(labels):
        if sum(own.verdict == label for own in verdicts) >= CONFIRMED:
            others = np.delete(log_odds, column, axis=1).max(axis=1, initial=-np.inf)
            sure = (log_odds[:, column] >= CALL_FROM) & (others < BACKGROUND_UNDER)
            take(rng.permutation(np.flatnonzero(sure)), CALLS, label)
    quiet = np.flatnonzero(highest < BACKGROUND_UNDER)
    take(rng.permutation(quiet), ANY, BACKGROUND, is_any=True)
    # Drawn by their odds, so that those of a huge archive do not all lie right at the limit.
    take(quiet[np.argsort(-highest[quiet] - rng.gumbel(size=len(quiet)))], LIKE_CALLS, BACKGROUND)
    return found
