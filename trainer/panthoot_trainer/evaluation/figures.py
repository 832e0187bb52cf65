"""Classification figures, with intervals from resampling whole groups: a day's clips are not independent."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.special import betaincinv

from panthoot_edge.common.arrays import Floats
from panthoot_edge.common.labels import is_background

DRAWS = 500
LEVELS = 2048
"""Scores are ranked into at most this many levels, so that a million windows can be resampled."""
Indices = NDArray[np.int64]
Draws = NDArray[np.float64]
"""Row 0 is the data itself, and each further row one resampling of it."""


class Resampler:
    def __init__(self, groups: Indices) -> None:
        _, self._groups = np.unique(groups, return_inverse=True)
        self.count = int(self._groups.max()) + 1
        draws = np.random.default_rng(0).multinomial(self.count, np.full(self.count, 1 / self.count), DRAWS)
        self._weights = np.vstack([np.ones(self.count), draws][: 2 if self.count > 1 else 1])

    def tally(self, bins: Indices, size: int, weights: NDArray[Any]) -> Draws:
        """The summed weights of the items in each bin, for each draw."""
        by_group = coo_array((weights.astype(float), (self._groups, bins)), shape=(self.count, size)).tocsr()
        return np.asarray(self._weights @ by_group)


def interval(draws: Draws) -> dict[str, float | None]:
    """The figure and its 95 % interval. There is no figure without examples, and no interval from one group."""
    others = draws[1:][~np.isnan(draws[1:])]
    low, high = np.quantile(others, [0.025, 0.975]).round(4).tolist() if len(others) else (None, None)
    return {"value": None if np.isnan(draws[0]) else round(float(draws[0]), 4), "low": low, "high": high}


def share(hits: Draws, tries: Draws) -> dict[str, float | None]:
    """Resampling alone makes 14 of 14 certain, so the interval is never narrower than Clopper and Pearson's."""
    figure, hit, tried = interval(hits / np.where(tries, tries, np.nan)), hits[0], tries[0]
    if tried:
        low = betaincinv(hit, tried - hit + 1, 0.025) if hit else 0
        high = betaincinv(hit + 1, tried - hit, 0.975) if hit < tried else 1
        figure["low"] = round(float(min(low, 1 if figure["low"] is None else figure["low"])), 4)
        figure["high"] = round(float(max(high, figure["high"] or 0)), 4)
    return figure


def classification(
    labels: Sequence[str], truth: Indices, guesses: Indices, scores: Floats, groups: Indices, *, curves: bool = False
) -> dict[str, Any]:
    """Precision, recall, F1, AP and ROC AUC for each label and as means over the targets; UAR over all labels."""
    resampler, size, ones = Resampler(groups), len(labels), np.ones(len(truth))
    actual, guessed = resampler.tally(truth, size, ones), resampler.tally(guesses, size, ones)
    right = resampler.tally(truth, size, truth == guesses)
    absent = np.where(actual > 0, 0, np.nan)
    figures = {
        "precision": right / np.maximum(guessed, 1) + absent,
        "recall": right / np.maximum(actual, 1) + absent,
        "f1": 2 * right / np.maximum(actual + guessed, 1) + absent,
    }
    ranked = [_ranking(resampler, scores[:, index], truth == index) for index in range(size)]
    figures |= {name: np.transpose([own[place] for own in ranked]) for place, name in enumerate(("ap", "roc_auc"))}

    targets = [index for index, label in enumerate(labels) if not is_background(label)]
    by_label = [{name: interval(draws[:, index]) for name, draws in figures.items()} for index in range(size)]
    for index in np.flatnonzero(actual[0]).tolist():
        by_label[index]["recall"] = share(right[:, index], actual[:, index])
        if guessed[0, index]:
            by_label[index]["precision"] = share(right[:, index], guessed[:, index])

    def mean_of(name: str, chosen: list[int]) -> dict[str, float | None]:
        """A label without a mistake adds no spread to the draws, though it is as unsure as its count makes it."""
        figure = interval(_mean(figures[name][:, chosen]))
        own = [by_label[index][name] for index in chosen if actual[0, index]]
        margins = [1 - (one["low"] or 0) for one in own if one["value"] == 1 and name in ("recall", "precision")]
        if margins and figure["value"] is not None:
            low = figure["value"] - math.hypot(*margins) / len(own)
            figure |= {"low": round(min(low, figure["low"] or 1), 4), "high": figure["high"] or 1}
        return figure

    return {
        "count": len(truth),
        "groups": resampler.count,
        "uar": mean_of("recall", list(range(size))),
        "accuracy": share(right.sum(axis=1), actual.sum(axis=1)),
        **{name: mean_of(name, targets) for name in figures},
        "labels": {
            label: {"count": int(actual[0, index])} | by_label[index] | ({"curve": ranked[index][2]} if curves else {})
            for index, label in enumerate(labels)
        },
        "confusion": np.bincount(truth * size + guesses, minlength=size * size).reshape(size, size).tolist(),
    }


def _mean(draws: Draws) -> Draws:
    """Over the labels that have examples."""
    present = (~np.isnan(draws)).sum(axis=1)
    return np.asarray(np.nansum(draws, axis=1) / np.where(present, present, np.nan))


def _ranking(resampler: Resampler, scores: Floats, positive: NDArray[np.bool_]) -> tuple[Draws, Draws, dict[str, Any]]:
    """AP, ROC AUC and the precision-recall curve of one label."""
    edges = np.unique(scores)
    if len(edges) > LEVELS:  # half of the levels follow the positives, however rare they are
        shares = np.linspace(0, 1, LEVELS // 2)
        parts = [np.quantile(part, shares, method="lower") for part in (scores, scores[positive]) if len(part)]
        edges = np.unique(np.concatenate(parts))
    levels = len(edges) - np.searchsorted(edges, scores, side="right")
    hits, others = (resampler.tally(levels, len(edges), kind) for kind in (positive, ~positive))
    found, wrong = hits.cumsum(axis=1), others.cumsum(axis=1)
    positives, negatives = (np.where(total[:, -1] > 0, total[:, -1], np.nan) for total in (found, wrong))
    precision = found / np.maximum(found + wrong, 1)
    ap = (precision * hits).sum(axis=1) / positives
    auc = (others * (found - hits / 2)).sum(axis=1) / positives / negatives
    steps = np.flatnonzero(hits[0])
    steps = steps[np.unique(np.linspace(0, len(steps) - 1, min(len(steps), 200)).round().astype(int))]
    curve = {
        "recall": found[0, steps] / positives[0],
        "precision": precision[0, steps],
        "threshold": edges[::-1][steps],
    }
    return ap, auc, {name: values.astype(float).round(4).tolist() for name, values in curve.items()}


def in_words(figure: dict[str, float | None]) -> str:
    if figure["value"] is None:
        return "-"
    has_interval = figure["low"] is not None and figure["low"] != figure["high"]  # none can be had without a mistake
    return f"{figure['value']:.3f}" + ("" if not has_interval else f" [{figure['low']:.2f}-{figure['high']:.2f}]")
