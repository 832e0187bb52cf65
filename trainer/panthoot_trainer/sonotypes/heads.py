"""What is learnt on top of the frozen features."""

import copy
from collections import Counter
from collections.abc import Sequence

import numpy as np
import torch
from sklearn.linear_model import Ridge
from torch import Tensor, nn
from torch.nn import functional

from panthoot_edge.common.progress import progress
from panthoot_edge.features.boxes import VALUES
from panthoot_trainer.fitting.schedule import Epoch
from panthoot_trainer.settings import TrainSettings
from panthoot_trainer.sonotypes.embedding import Embedded

RIDGE = 0.3


def stacked(items: Sequence[Embedded], labels: Sequence[str]) -> tuple[Tensor, Tensor, Tensor]:
    """Features, values and class numbers, a row for each copy."""
    numbers = {label: index for index, label in enumerate(labels)}
    classes = np.repeat([numbers[item.example.label] for item in items], [len(item.features) for item in items])
    parts = (
        np.concatenate([item.features for item in items]),
        np.concatenate([item.values for item in items]),
        classes,
    )
    return tuple(map(torch.from_numpy, parts))  # type: ignore[return-value]


class LinearHead(nn.Module):
    """Ridge regression on centred features. It has nothing to stop early, so it needs no validation examples."""

    def __init__(self, features: int, labels: int) -> None:
        super().__init__()
        self.centre = nn.Buffer(torch.zeros(features))
        self.output = nn.Linear(features, labels, bias=False)

    def forward(self, features: Tensor, values: Tensor) -> Tensor:
        logits: Tensor = self.output(functional.normalize(features - self.centre))
        return logits

    @classmethod
    def fit(cls, items: Sequence[Embedded], labels: Sequence[str]) -> "LinearHead":
        """Every class weighs the same, and so does every example within one, however many copies it has."""
        features, _, classes = stacked(items, labels)
        counts = Counter(item.example.label for item in items)
        shares = [len(items) / len(counts) / counts[item.example.label] / len(item.features) for item in items]
        weights = torch.tensor(shares).repeat_interleave(torch.tensor([len(item.features) for item in items]))
        head = cls(features.shape[1], len(labels)).requires_grad_(False)
        head.centre.copy_(weights @ features / weights.sum())
        targets = functional.one_hot(classes, len(labels)) - 1 / len(labels)
        ridge = Ridge(RIDGE, fit_intercept=False, solver="cholesky")
        ridge.fit(functional.normalize(features - head.centre).numpy(), targets.numpy(), weights.numpy())
        head.output.weight.copy_(torch.from_numpy(ridge.coef_))
        return head


class DenseHead(nn.Module):
    """The paper's: the features and the four standardised values, then twice 1,024 units with dropout."""

    def __init__(self, features: int, labels: int, dropout: float = 0) -> None:
        super().__init__()
        self.value_mean, self.value_std = nn.Buffer(torch.zeros(VALUES)), nn.Buffer(torch.ones(VALUES))
        sizes = [(features + VALUES, 1024), (1024, 1024)]
        self.dense = nn.Sequential(
            *(layer for size in sizes for layer in (nn.Linear(*size), nn.ReLU(), nn.Dropout(dropout)))
        )
        self.output = nn.Linear(1024, labels)

    def forward(self, features: Tensor, values: Tensor) -> Tensor:
        # A station's times count from its start, and soon lie far outside anything in training.
        values = ((values - self.value_mean) / self.value_std).clamp(-3, 3)
        logits: Tensor = self.output(self.dense(torch.cat([features, values], dim=1)))
        return logits

    @classmethod
    def fit(
        cls,
        training: Sequence[Embedded],
        validation: Sequence[Embedded],
        labels: Sequence[str],
        settings: TrainSettings,
    ) -> tuple["DenseHead", list[Epoch]]:
        """Adam, until the loss on the validation examples has not fallen for `patience` epochs. The best is kept."""
        torch.manual_seed(settings.seed)
        features, values, classes = stacked(training, labels)
        *check, truth = stacked([item.first(1) for item in validation], labels)
        head = cls(features.shape[1], len(labels), settings.dropout)
        head.value_mean.copy_(values.mean(dim=0))
        head.value_std.copy_(values.std(dim=0).clamp(min=1e-3))
        optimiser = torch.optim.Adam(head.parameters(), settings.learning_rate, fused=True)
        best, history = head, list[Epoch]()
        for epoch in progress(range(settings.epochs), "epochs"):
            head.train()
            losses = []
            for batch in torch.randperm(len(classes)).split(settings.batch_size):
                optimiser.zero_grad()
                (loss := functional.cross_entropy(head(features[batch], values[batch]), classes[batch])).backward()
                optimiser.step()
                losses.append(loss.item())
            with torch.no_grad():
                logits = head.eval()(*check)
            history.append(
                Epoch.of(
                    float(np.mean(losses)),
                    logits.softmax(1).numpy(),
                    truth.tolist(),
                    logits.argmax(1).tolist(),
                    settings.learning_rate,
                )
            )
            lowest = min(range(len(history)), key=lambda index: round(history[index].validation_loss, 3))
            if lowest == epoch:
                best = copy.deepcopy(head)
            elif epoch - lowest >= settings.patience:
                break
        return best.requires_grad_(False), history
