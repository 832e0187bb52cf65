"""Training `guard`'s two dense layers again: on a site's forest, on made-up threats in it, and on its old examples."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from panthoot_edge.common.arrays import Floats
from panthoot_edge.common.progress import progress
from panthoot_edge.detect.model import Model
from panthoot_edge.features.band import BandFrontEnd
from panthoot_trainer.guard import sounds
from panthoot_trainer.guard.examples import Examples
from panthoot_trainer.guard.scenes import Scenes
from panthoot_trainer.guard.site import Site

STEPS, BATCH, LEARNING_RATE = 400, 256, 5e-4
MADE_UP, MIXTURES, POOL = 80, 4800, 600
FOREST_WEIGHT, MIXTURE_WEIGHT = 4.0, 0.5
"""The old examples weigh 1."""


def fit_head(guard: Model, layers: Sequence[Floats], site: Site, old: Examples, seed: int) -> list[Floats]:
    """`layers` are the weights and the bias of each dense layer. Gives new ones."""
    rng = np.random.default_rng(seed)
    forest = np.concatenate(site.embeddings)
    sources = [
        (old, 1.0),
        (Examples(forest, np.zeros((len(forest), len(guard.card.targets)), np.float32)), FOREST_WEIGHT),
        (_mixtures(guard, site, rng), MIXTURE_WEIGHT),
    ]
    parts = [torch.tensor(layer, requires_grad=True) for layer in layers]
    optimiser = torch.optim.Adam(parts, LEARNING_RATE)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, STEPS)
    for _ in progress(range(STEPS), "learning"):
        optimiser.zero_grad()
        torch.stack([weight * _loss(parts, examples, rng) for examples, weight in sources]).sum().backward()
        optimiser.step()
        schedule.step()
    return [part.detach().numpy() for part in parts]


def _mixtures(guard: Model, site: Site, rng: np.random.Generator) -> Examples:
    """Without these, the layers might learn that nothing at this site is a threat.

    A made-up sound is to score as it did. Asking for more makes the layers take odd forest sounds for threats.
    """
    front = guard.card.front_end
    assert isinstance(front, BandFrontEnd)
    makers = {"chainsaw": sounds.chainsaw, "speech": sounds.voice}
    calls = {label: [makers[label](rng, rng.uniform(4, 8)) for _ in range(MADE_UP)] for label in guard.card.targets}
    scenes = Scenes(front, site.backgrounds, (), calls, dict.fromkeys(calls, 0.45))
    pools = (scenes.pool(POOL, rng) for _ in progress(range(MIXTURES // POOL), "mixing"))
    heard = [(guard.embed(windows), (guard.score(windows) * targets)[:, 1:]) for windows, targets in pools]
    return Examples(*map(np.concatenate, zip(*heard, strict=True)))


def _loss(parts: Sequence[Tensor], examples: Examples, rng: np.random.Generator) -> Tensor:
    chosen = rng.integers(len(examples.targets), size=BATCH)
    embeddings, targets = (torch.from_numpy(own[chosen]) for own in examples)
    logits = functional.linear(functional.linear(embeddings, *parts[:2]).relu(), *parts[2:])[:, 1:]
    return functional.binary_cross_entropy_with_logits(logits, targets.nan_to_num(), (~targets.isnan()).float())
