"""Training on stretches of which it is known only that a call lies somewhere in them, or that none does."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from panthoot_edge.common.arrays import Floats
from panthoot_trainer.augment.crops import PER_STRETCH, Crops, StretchCrops
from panthoot_trainer.data.sampler import Sampler, Targets
from panthoot_trainer.data.store import Stored
from panthoot_trainer.fitting.loop import Fitter
from panthoot_trainer.models.networks import Network, Scorer
from panthoot_trainer.settings import TrainSettings


class StretchFitter(Fitter):
    """The first label is background."""

    def _batches(self, crops: Crops, rng: np.random.Generator) -> Iterator[tuple[Tensor, Tensor]]:
        for _ in range(0, self.settings.crops_per_epoch, self.settings.batch_size):
            windows, targets = crops.pool(self.settings.batch_size, rng)
            yield torch.from_numpy(windows).to(self.device), torch.from_numpy(targets).to(self.device)

    def _loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        calls = logits[:, 1:].unflatten(0, (-1, PER_STRETCH))
        wanted = targets[:, 1:].unflatten(0, (-1, PER_STRETCH)).amax(dim=1)
        known, wanted = ~wanted.isnan(), wanted.nan_to_num()
        scores = calls.sigmoid()
        # The mean of the scores, each weighted by itself. Raising it lifts the best windows and lowers the others.
        pooled = scores.square().sum(dim=1) / scores.sum(dim=1).clamp(min=1e-7)
        loss = functional.binary_cross_entropy(pooled.clamp(1e-6, 1 - 1e-6), wanted, known.float())
        nothing = 1 - scores.detach().amax(dim=2).flatten()
        return loss + 0.1 * functional.binary_cross_entropy_with_logits(logits[:, 0], nothing)


def fit_stretches(
    shares: Mapping[Stored, float],
    labels: Sequence[str],
    settings: TrainSettings,
    *,
    noises: Sequence[Stored] = (),
    start: Network | None = None,
    on_epoch: Callable[[], None] = lambda: None,
) -> Network:
    """`shares` says how often each stretch is drawn. Training goes on from the weights of `start`."""
    front = next(iter(shares)).front
    crops = StretchCrops(front, settings, Sampler.by_shares(shares), Targets(labels), noises)
    fitter = StretchFitter(settings, front, len(labels))
    if start:
        fitter.network.load_state_dict(start.state_dict())
    return fitter.train_unvalidated(crops, on_epoch)


@torch.inference_mode()
def scores_of(network: Network, item: Stored) -> Floats:
    """Of every window, as a station would score them, from the start of the lead-in."""
    windows = np.concatenate(list(item.front.windows(item.rate).of([item.audio()[:, None]])))
    scores: Floats = Scorer(network, "sigmoid")(torch.from_numpy(windows).to(network.output.bias.device)).cpu().numpy()
    return scores
