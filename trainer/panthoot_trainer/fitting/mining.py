"""Finding what fools a model in unlabelled audio, which also holds real calls.

A network that learns all of that audio as background cannot unlearn the real calls in it, since the labelled ones
sound the same and are drawn far more often. What it still hears is therefore left out, and the rest is background.
"""

import logging
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import torch

from panthoot_edge.common.labels import BACKGROUND, is_background
from panthoot_edge.common.progress import progress
from panthoot_edge.tables.boxes import Box
from panthoot_trainer.augment.crops import Crops
from panthoot_trainer.data.examples import Example, Recording
from panthoot_trainer.data.sampler import Sampler
from panthoot_trainer.data.store import Stored
from panthoot_trainer.fitting.loop import Fitter
from panthoot_trainer.models.networks import Scorer
from panthoot_trainer.settings import TrainSettings

log = logging.getLogger(__name__)
Shares = dict[Stored, float]
STRETCH_S = 4

ROUNDS = 2
ROUND_EPOCHS = 1 / 3
"""Each round's share of the epochs."""
CALL_FROM = 0.5
FOOLING_WORTH = 10
"""A stretch that fooled a network is drawn up to this much more often."""
SITE_SHARE = 0.5
"""Of the background."""


def stretches_of(site: Sequence[Recording], labelled: Sequence[Example], settings: TrainSettings) -> list[Example]:
    """Up to `mined_hours` of them, drawn by chance, and none beside a labelled example."""
    boxes = defaultdict[object, list[Box]](list)
    for example in labelled:
        boxes[example.recording.path.resolve()].append(example.box)
    counts = np.array([max(1, int(recording.duration_s / STRETCH_S)) for recording in site])
    ends, rng, found = np.cumsum(counts), np.random.default_rng(settings.seed), []
    wanted = min(int(ends[-1]), max(1, round(settings.mined_hours * 3600 / STRETCH_S)))
    for number in np.sort(rng.choice(ends[-1], wanted, replace=False)).tolist():
        recording = site[place := int(np.searchsorted(ends, number, side="right"))]
        start_s = STRETCH_S * int(number - ends[place] + counts[place])
        box = Box(start_s, min(start_s + STRETCH_S, recording.duration_s), BACKGROUND)
        if not any(own.overlaps(box.start_s - 1, box.end_s + 1) for own in boxes[recording.path.resolve()]):
            found.append(Example(recording, box))
    return found


def mine(
    labelled: Shares, site: Sequence[Stored], labels: int, settings: TrainSettings, crops_of: Callable[[Sampler], Crops]
) -> Shares:
    """How often to draw each labelled example, and each stretch of the site that can be learnt as background."""
    short = settings.model_copy(update={"epochs": max(1, round(settings.epochs * ROUND_EPOCHS))})
    fooled = _heard(crops_of(Sampler.by_shares(labelled)), site, labels, short)
    worth = dict[Stored, float]()
    for number in range(1, ROUNDS + 1):
        # Those in doubt stay in, at the least weight. Left out, all that fooled the first network would return.
        shares = _with_site(labelled, dict.fromkeys(site, 1.0) | worth)
        heard = _heard(crops_of(Sampler.by_shares(shares)), site, labels, short)
        calls = _with_neighbours([item for item in site if heard[item] >= CALL_FROM], site)
        worth = {item: 1 + FOOLING_WORTH * max(fooled[item], heard[item]) for item in site if item not in calls}
        fooling = sum(fooled[item] >= 0.5 for item in worth)
        log.info(
            "In round %d, of %d stretches of the site, %d fool the model, and %d may hold calls and are left out.",
            number,
            len(site),
            fooling,
            len(calls),
        )
    return _with_site(labelled, worth)


def _with_site(labelled: Shares, worth: Mapping[Stored, float]) -> Shares:
    background = sum(share for item, share in labelled.items() if is_background(item.example.label))
    each = background * SITE_SHARE / (sum(worth.values()) or 1)
    kept = {item: share * (1 - SITE_SHARE * is_background(item.example.label)) for item, share in labelled.items()}
    return kept | {item: each * own for item, own in worth.items()}


def _with_neighbours(calls: Sequence[Stored], site: Sequence[Stored]) -> set[Stored]:
    """They may hold the same call's quiet beginning or end."""
    places = {
        (own.example.recording, own.example.box.start_s + apart)
        for own in calls
        for apart in (-STRETCH_S, 0, STRETCH_S)
    }
    return {item for item in site if (item.example.recording, item.example.box.start_s) in places}


def _heard(crops: Crops, site: Sequence[Stored], labels: int, settings: TrainSettings) -> dict[Stored, float]:
    """Trains a network. Gives the highest score of any target in each stretch, over a second."""
    fitter = Fitter(settings, crops.front, labels)
    scorer, heard = Scorer(fitter.train_unvalidated(crops), settings.activation).eval(), {}
    with torch.inference_mode():
        for item in progress(site, "listening to the site"):
            scores = scorer(torch.from_numpy(np.concatenate(list(item.chunks(16)))).to(fitter.device))[:, 1:]
            heard[item] = float(scores.unfold(0, min(2, len(scores)), 1).mean(dim=2).max())
    return heard
