"""The training loop of every network."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.optim.swa_utils import update_bn

from panthoot_edge.common.errors import PanthootError
from panthoot_edge.common.progress import progress
from panthoot_edge.detect.clips import ClipRule
from panthoot_edge.features.band import BandFrontEnd
from panthoot_trainer.augment.crops import Crops
from panthoot_trainer.augment.masks import spec_augment
from panthoot_trainer.data.store import Stored
from panthoot_trainer.fitting import checkpoint
from panthoot_trainer.fitting.schedule import Epoch, best_epoch, learning_rate
from panthoot_trainer.models.networks import Network, Scorer, build_network, weighted_layers
from panthoot_trainer.settings import TrainSettings

log = logging.getLogger(__name__)
POOL_BATCHES = 16


def pick_device(name: str) -> torch.device:
    """Apple's GPU must be asked for: nothing here has been run on one, and PyTorch has had silent faults there."""
    available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if name == "auto":
        return torch.device("cuda" if available["cuda"] else "cpu")
    if not available[(device := torch.device(name)).type]:
        raise PanthootError(f"this machine has no {name} device; leave the setting out to use what it has")
    return device


def move_to(device: torch.device, network: nn.Module) -> None:
    """Channels last is the quicker layout. On Apple's GPU, PyTorch gets batch norm and pooling wrong in it."""
    layout = torch.contiguous_format if device.type == "mps" else torch.channels_last
    network.to(device, memory_format=layout)  # type: ignore[call-overload]


def has_fast_bf16(device: torch.device) -> bool:
    """Where the hardware lacks it, bf16 is emulated and far slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and bool(torch.cpu._is_avx512_bf16_supported())


@dataclass
class Fitter:
    """A network with its optimiser."""

    settings: TrainSettings
    front: BandFrontEnd
    labels: int
    history: list[Epoch] = field(default_factory=list)

    def __post_init__(self) -> None:
        settings = self.settings
        self.device = pick_device(settings.device)
        torch.manual_seed(settings.seed)
        torch.backends.cudnn.deterministic = True
        self.network = build_network(settings.model, self.front, self.labels, settings.dropout)
        move_to(self.device, self.network)
        self.optimiser = torch.optim.AdamW(
            self.network.parameters(), settings.learning_rate, weight_decay=settings.weight_decay, fused=True
        )
        self._bf16 = settings.bf16 and has_fast_bf16(self.device)
        self._weights = [layer.weight for layer in weighted_layers(self.network)]

    def step(self, windows: Tensor, targets: Tensor) -> Tensor:
        with self._autocast():
            logits = self.network(spec_augment(windows, self.settings))
        loss = self._loss(logits.float(), targets)
        self.optimiser.zero_grad()
        loss.backward()
        self.optimiser.step()
        if limit := self.settings.max_norm:
            with torch.no_grad():
                for weight in self._weights:
                    norms = torch.linalg.vector_norm(weight, dim=tuple(range(1, weight.ndim)), keepdim=True)
                    weight.mul_((limit / norms).clamp_(max=1))
        return loss.detach()

    def train_epoch(self, crops: Crops) -> tuple[float, float]:
        """Gives the mean loss and the last learning rate. An epoch's random numbers depend on its number alone."""
        settings, number = self.settings, len(self.history) + 1
        rng = np.random.default_rng([settings.seed, number])
        torch.manual_seed(int(rng.integers(2**63)))
        steps = -(-settings.crops_per_epoch // settings.batch_size)
        self.network.train()
        total, rate = torch.zeros((), device=self.device), 0.0
        batches = progress(self._batches(crops, rng), f"epoch {number} of {settings.epochs}", steps)
        for step, (windows, targets) in enumerate(batches):
            rate = self.optimiser.param_groups[0]["lr"] = learning_rate(settings, self.history, (step + 0.5) / steps)
            total += self.step(windows, targets)
        if not total.isfinite():
            raise PanthootError(
                f"training diverged in epoch {number}; try a learning_rate under {settings.learning_rate:g}"
            )
        self._measure_without_dropout(islice(self._batches(crops, rng), POOL_BATCHES))
        return float(total) / steps, rate

    def _measure_without_dropout(self, batches: Iterable[tuple[Tensor, Tensor]]) -> None:
        """Dropout widens what the next batch norm expects. A station has none, so all its sound would look faint.

        Training never reads these statistics, and so is not changed.
        """
        if layers := [layer for layer in self.network.body if isinstance(layer, nn.Dropout)]:
            for layer in layers:
                layer.p = 0
            with self._autocast():
                update_bn(batches, self.network)
            for layer in layers:
                layer.p = self.settings.dropout

    def train_unvalidated(self, crops: Crops, on_epoch: Callable[[], None] = lambda: None) -> Network:
        """Every epoch, with no example set aside and no checkpoint."""
        for _ in range(self.settings.epochs):
            loss, rate = self.train_epoch(crops)
            self.history.append(Epoch(loss=loss, validation_loss=0, validation_f1=0, learning_rate=rate))
            on_epoch()
        return self.network.eval()

    @torch.inference_mode()
    def validate(self, items: Sequence[Stored], rule: ClipRule, loss: float, rate: float) -> Epoch:
        """The record of the epoch just trained, from whole examples that are each scored by the rule for files."""
        scorer = Scorer(self.network, rule.activation).eval()
        truth, means = [rule.labels.index(item.example.label) for item in items], []
        for item in progress(items, "validating"):
            with self._autocast():
                scores = [scorer(torch.from_numpy(chunks).to(self.device)) for chunks in item.chunks(16)]
            means.append(rule.mean(torch.cat(scores).cpu().numpy()))
        return Epoch.of(loss, np.array(means), truth, [rule.choose(mean) for mean in means], rate)

    def _batches(self, crops: Crops, rng: np.random.Generator) -> Iterator[tuple[Tensor, Tensor]]:
        size, wanted = self.settings.batch_size, self.settings.crops_per_epoch
        for first in range(0, wanted, size * POOL_BATCHES):
            pool = crops.pool(min(size * POOL_BATCHES, wanted - first), rng)
            windows, targets = (torch.from_numpy(part).to(self.device) for part in pool)
            yield from zip(windows.split(size), targets.split(size), strict=True)

    def _loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        known, targets = ~targets.isnan(), targets.nan_to_num()
        if self.settings.activation == "softmax":
            return functional.cross_entropy(logits, targets / targets.sum(1, keepdim=True).clamp(min=1e-6))
        return functional.binary_cross_entropy_with_logits(logits, targets, known.float())

    def _autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self._bf16)


def fit_network(
    settings: TrainSettings, crops: Crops, validation: Sequence[Stored], rule: ClipRule, saved: Path
) -> tuple[Network, list[Epoch]]:
    """Train, going on from `saved` if it exists. The result is the same whether or not the run was interrupted."""
    fitter = Fitter(settings, crops.front, len(rule.labels))
    kept: dict[str, Tensor] = {}
    if saved.exists():
        fitter.history, kept = checkpoint.load(saved, fitter.network, fitter.optimiser)
        log.info("Training is resuming after epoch %d.", len(fitter.history))
    size = sum(parameter.numel() for parameter in fitter.network.parameters())
    log.info(
        "Training %s (%s parameters) on the %s, in %d rounds called epochs.",
        settings.model,
        f"{size:,}",
        fitter.device,
        settings.epochs,
    )

    while (number := len(fitter.history) + 1) <= settings.epochs:
        began = time.monotonic()
        fitter.history.append(epoch := fitter.validate(validation, rule, *fitter.train_epoch(crops)))
        if settings.keep == "last" or best_epoch(fitter.history) == number:
            kept = {name: value.clone() for name, value in fitter.network.state_dict().items()}
        checkpoint.save(saved, fitter.network, fitter.optimiser, fitter.history, kept)
        log.info(
            "Epoch %d of %d took %.0f s. On the examples set aside it scores %.3f, where 1 is perfect (F1).",
            *(number, settings.epochs, time.monotonic() - began, epoch.validation_f1),
        )
    fitter.network.load_state_dict(kept)
    return fitter.network.cpu().eval(), fitter.history
