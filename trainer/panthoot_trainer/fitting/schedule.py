"""The learning rate and the best epoch. Both follow from the history alone, so a resumed run needs nothing else."""

import math
from collections.abc import Sequence

import numpy as np
from sklearn.metrics import f1_score

from panthoot_edge.common.settings import Record
from panthoot_trainer.settings import TrainSettings

WARM_UP = 0.15


class Epoch(Record):
    loss: float
    validation_loss: float
    validation_f1: float
    learning_rate: float

    @classmethod
    def of(cls, loss: float, probabilities: np.ndarray, truth: list[int], guesses: list[int], rate: float) -> "Epoch":
        """From the validation examples' probabilities, classes and predicted classes. F1 is a mean over classes."""
        surprise = -np.log(np.maximum(probabilities[range(len(truth)), truth], 1e-6)).mean()
        f1 = f1_score(truth, guesses, labels=sorted(set(truth)), average="macro")
        return cls(loss=loss, validation_loss=float(surprise), validation_f1=float(f1), learning_rate=rate)


def best_epoch(history: Sequence[Epoch]) -> int:
    """Counted from 1. On little validation data F1 often ties, and then the lower loss wins."""
    return 1 + max(range(len(history)), key=lambda i: (history[i].validation_f1, -history[i].validation_loss))


def learning_rate(settings: TrainSettings, history: Sequence[Epoch], within_epoch: float) -> float:
    if settings.schedule == "one-cycle":
        done = (len(history) + within_epoch) / settings.epochs
        share = done / WARM_UP if done < WARM_UP else (1 + math.cos(math.pi * (done - WARM_UP) / (1 - WARM_UP))) / 2
        return settings.learning_rate * share
    rate, best, stale = settings.learning_rate, -math.inf, 0
    for epoch in history:
        best, stale = max(best, epoch.validation_f1), 0 if epoch.validation_f1 > best else stale + 1
        if stale == settings.patience:
            rate, stale = max(rate * settings.rate_factor, min(rate, settings.min_learning_rate)), 0
    return rate
