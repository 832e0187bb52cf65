"""Learning from few sure examples and much audio that a model has labelled, without setting any example aside.

Two networks each learn half, and score the other half. Those scores validate the recipe, and show which of the
unsure background fools a network. The second network then goes on to learn everything, and that background most.
"""

import logging
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import NamedTuple

from panthoot_edge.common.arrays import Floats
from panthoot_edge.common.labels import is_background
from panthoot_edge.common.progress import progress
from panthoot_edge.features.band import STEP_FRAMES
from panthoot_trainer.data.store import Stored
from panthoot_trainer.fitting.stretches import fit_stretches, scores_of
from panthoot_trainer.models.networks import Network
from panthoot_trainer.settings import TrainSettings

log = logging.getLogger(__name__)
BACKGROUND_SHARE = 1.5
"""As many draws as this many labels get, and one more for every two further labels."""
UNSURE_WORTH = 0.5
"""Of a sure example. Together, the unsure ones of a label get at most the share that follows."""
MOST_UNSURE_CALLS, MOST_UNSURE_BACKGROUND = 0.5, 0.7
FOOLING_WORTH = 4
"""Background that fools a network is drawn up to this much more often. No more, since it may hold a call after all."""
EVEN_ENOUGH = 0.75


class Taught(NamedTuple):
    item: Stored
    is_sure: bool
    groups: tuple[Hashable, ...]
    """What it has in common with examples that may hold the same call, widest first: a day, a recording."""

    @property
    def label(self) -> str:
        return self.item.example.label


def fit_by_resampling(
    taught: Sequence[Taught],
    labels: Sequence[str],
    settings: TrainSettings,
    noises: Sequence[Stored] = (),
    report: Callable[[str, float], None] = lambda *_: None,
) -> tuple[Network, dict[Stored, Floats]]:
    """The network, and the scores of each example by one that had not learnt it, where there was such a one."""
    done, total = 0, 3 * settings.epochs

    def fit(what: str, shares: Mapping[Stored, float], start: Network | None = None) -> Network:
        def on_epoch() -> None:
            nonlocal done
            report(what, (done := done + 1) / total)

        began = time.monotonic()
        report(what, done / total)
        network = fit_stretches(shares, labels, settings, noises=noises, start=start, on_epoch=on_epoch)
        log.info("%s took %.0f s.", what, time.monotonic() - began)
        return network

    unlearnt: dict[Stored, Floats] = {}
    for name, aside in zip(("first", "second"), halves(taught), strict=True):
        network = fit(f"the {name} check", _shares([own for own in taught if own.item not in aside]))
        unlearnt |= {
            own.item: scores_of(network, own.item) for own in progress(taught, "checking") if own.item in aside
        }
    fooling = {
        item: float(scores[item.starts[0] // STEP_FRAMES :, 1:].max())
        for item, scores in unlearnt.items()
        if is_background(item.example.label)
    }
    return fit("learning from everything", _shares(taught, fooling), network), unlearnt


def halves(taught: Sequence[Taught]) -> tuple[set[Stored], set[Stored]]:
    """Whole groups, the widest that part each label's calls about evenly. A label's only sure call is in neither."""
    calls = Counter(own.label for own in taught if own.is_sure and not is_background(own.label))
    every = Counter(own.label for own in taught)
    parted = [own for own in taught if (calls.get(own.label) or every[own.label]) > 1]
    levels = len(taught[0].groups)
    for level in range(levels + 1):
        groups = defaultdict[Hashable, list[Taught]](list)
        for own in parted:
            groups[own.groups[level] if level < levels else own.item].append(own)
        sides, counts = _dealt(list(groups.values()))
        wanted = [(label, label in calls) for label in {own.label for own in parted}]
        pairs = [[side[label, True] + side[label, False] * (not sure) for side in counts] for label, sure in wanted]
        if all(max(pair) <= EVEN_ENOUGH * sum(pair) for pair in pairs):
            break
    return sides


def _dealt(groups: list[list[Taught]]) -> tuple[tuple[set[Stored], set[Stored]], list[Counter[tuple[str, bool]]]]:
    """Each group goes to the side that has less of what it holds. Rare kinds of example count the most."""
    kinds = [Counter((own.label, own.is_sure) for own in group) for group in groups]
    totals = Counter((own.label, own.is_sure) for group in groups for own in group)
    sides, counts = (set[Stored](), set[Stored]()), [Counter[tuple[str, bool]]() for _ in range(2)]
    weights = [max(n / totals[kind] for kind, n in held.items()) for held in kinds]
    for _, group, held in sorted(zip(weights, groups, kinds, strict=True), key=lambda own: -own[0]):
        side = int(sum((counts[0][kind] - counts[1][kind]) * n / totals[kind] ** 2 for kind, n in held.items()) > 0)
        sides[side].update(own.item for own in group)
        counts[side] += held
    return sides, counts


def _shares(taught: Sequence[Taught], fooling: Mapping[Stored, float] | None = None) -> dict[Stored, float]:
    kinds = defaultdict[tuple[str, bool], dict[Stored, float]](dict)
    for own in taught:
        kinds[own.label, own.is_sure][own.item] = 1 + FOOLING_WORTH * (fooling or {}).get(own.item, 0)
    targets, shares = len({label for label, _ in kinds}) - 1, dict[Stored, float]()
    for (label, is_sure), weights in kinds.items():
        sure, unsure = len(kinds.get((label, True), ())), UNSURE_WORTH * len(kinds.get((label, False), ()))
        whole = BACKGROUND_SHARE + (targets - 1) / 2 if is_background(label) else 1
        most = MOST_UNSURE_BACKGROUND if is_background(label) else MOST_UNSURE_CALLS
        unsure_share = min(unsure / (sure + unsure), most) if sure else 1
        each = whole * (1 - unsure_share if is_sure else unsure_share) / sum(weights.values())
        shares |= {item: each * weight for item, weight in weights.items()}
    return shares
