"""How likely each stretch of the archive is to hold a label: a ridge regression on the vectors.

It is solved anew for every round, in a few milliseconds. Importing scikit-learn would take longer than the round may.
"""

from collections.abc import Sequence

import numpy as np

from panthoot_edge.common.arrays import Floats
from panthoot_edge.common.labels import UNSURE
from panthoot_trainer.search.embedding import unpacked
from panthoot_trainer.search.index import Index
from panthoot_trainer.search.verdicts import Verdict

SAMPLE = 300
"""Unjudged stretches that stand for the archive. Most hold no call, so each counts as a weak `no`."""
RIDGE, SAMPLE_WEIGHT = 0.6, 0.03
MIDDLES = np.linspace(0.1, 0.9, 41)[:, None, None]
SLOPES = np.geomspace(6, 40, 9)[None, :, None]
"""The curves from score to probability, among which the verdicts choose."""
USUAL_MIDDLE, USUAL_SLOPE = 0.4, 14


class Heads:
    def __init__(self, labels: Sequence[str], verdicts: Sequence[Verdict], index: Index) -> None:
        self._index = index
        drawn = np.random.default_rng(0).choice(index.length, min(SAMPLE, index.length), replace=False)
        sample = unpacked(index.rows(sorted(drawn.tolist())))
        sample = sample[sample.any(axis=1)] if sample.any() else sample
        sure = [verdict for verdict in verdicts if verdict.verdict != UNSURE]
        owners = np.repeat(np.arange(len(sure)), [len(verdict.vectors) for verdict in sure])
        judged = len(owners)

        # Only what stands out counts. A call must not score less because the usual insects are missing.
        self._floor = sample.mean(axis=0)
        features = np.maximum(np.concatenate([*(verdict.vectors for verdict in sure), sample]), self._floor)
        features -= (centre := features[judged:].mean(axis=0))
        spread = float(np.square(features).sum(axis=1).mean()) or 1
        ridge = np.where(np.arange(len(features)) < judged, RIDGE, RIDGE / SAMPLE_WEIGHT)
        inverse = np.linalg.inv(features @ features.T / spread + 1 + np.diag(ridge))
        truth = np.array([[verdict.verdict == label for label in labels] for verdict in sure], float)
        shares = inverse[:, :judged] @ truth[owners]
        self._weights = features.T @ (shares / spread).astype(np.float32)
        self._bias = shares.sum(axis=0) - centre @ self._weights

        # What each verdict would score had it not been given, by the identity for leaving one out.
        unseen = truth[owners] - shares[:judged] / np.diag(inverse)[:judged, None]
        offered = [number for number, verdict in enumerate(sure) if not verdict.is_example]
        scores = np.array([unseen[owners == number].max(axis=0) for number in offered]).reshape(-1, len(labels))
        curves = [_curve(scores[:, column], truth[offered, column]) for column in range(len(labels))]
        self._middles, self._slopes = np.array(curves).T

    def log_odds(self) -> Floats:
        """Shaped (rows of the index, labels), and NaN where the microphone was dead."""
        parts = []
        for rows in self._index.parts():
            vectors = unpacked(rows)
            parts.append(scores := np.maximum(vectors, self._floor, out=vectors) @ self._weights)
            scores[rows["scale"] == 0] = np.nan
        odds: Floats = ((np.concatenate(parts) + self._bias - self._middles) * self._slopes).astype(np.float32)
        return odds


def _curve(scores: np.ndarray, truth: np.ndarray) -> tuple[float, float]:
    """The middle and slope of the likeliest logistic curve. Few verdicts cannot move it far from the usual one."""
    surprise = np.logaddexp(0, (scores - MIDDLES) * SLOPES * (1 - 2 * truth)).sum(axis=2, keepdims=True)
    surprise += np.square((MIDDLES - USUAL_MIDDLE) / 0.2) / 2 + np.square(np.log(SLOPES / USUAL_SLOPE) / 0.5) / 2
    middle, slope, _ = np.unravel_index(surprise.argmin(), surprise.shape)
    return float(MIDDLES.flat[middle]), float(SLOPES.flat[slope])
