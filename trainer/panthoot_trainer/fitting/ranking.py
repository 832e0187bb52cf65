"""Which of the SVM's descriptors matter most."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import recall_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from panthoot_edge.common.arrays import Floats
from panthoot_edge.common.errors import PanthootError, nearest
from panthoot_edge.common.files import write_text
from panthoot_edge.common.progress import progress
from panthoot_edge.features.descriptors import NAMES
from panthoot_edge.tables.table import read_table
from panthoot_trainer.plots import figure

Indices = NDArray[np.int64]
Folds = list[tuple[Indices, Indices]]
COUNTS = (1140, 400, 200, 120, 80, 50, 35, 25, 15, 10, 5)
GOOD_ENOUGH = 0.005
"""Elimination keeps the fewest features whose UAR is this near the best."""


def rank(features: Floats, classes: Indices, seed: int) -> Indices:
    """Columns, the most important first."""
    trees = ExtraTreesClassifier(150, class_weight="balanced", min_samples_leaf=2, random_state=seed, n_jobs=-1)
    return np.argsort(-trees.fit(features, classes).feature_importances_, kind="stable")


def eliminate(
    features: Floats, classes: Indices, folds: Folds, seed: int, plot: Path
) -> tuple[Indices, list[Indices], int, dict[str, float]]:
    """Recursive elimination. Gives the ranking, each fold's own, the count to keep, and the UAR at each count."""

    def ranking_from(rows: Indices) -> Indices:
        order = np.arange(features.shape[1])
        for count in COUNTS:
            order[:count] = order[rank(features[np.ix_(rows, order[:count])], classes[rows], seed)]
        return order

    by_fold = [ranking_from(fit) for fit, _ in progress(folds, "eliminating features")]
    scores = {}
    for count in COUNTS:
        guesses = np.empty_like(classes)
        for (fit, test), order in zip(folds, by_fold, strict=True):
            svm = make_pipeline(StandardScaler(), SVC(class_weight="balanced"))
            svm.fit(features[np.ix_(fit, order[:count])], classes[fit])
            guesses[test] = svm.predict(features[np.ix_(test, order[:count])])
        scores[count] = float(recall_score(classes, guesses, average="macro"))
    kept = min(count for count, score in scores.items() if score >= max(scores.values()) - GOOD_ENOUGH)

    with figure(plot) as axes:
        axes.semilogx(list(scores), list(scores.values()), marker="o")
        axes.axvline(kept, color="grey", linestyle="--", label=f"{kept} kept")
        axes.set(xlabel="features", ylabel="UAR on windows of unseen groups", title="Recursive feature elimination")
        axes.legend()
    return ranking_from(np.arange(len(classes))), by_fold, kept, {str(n): round(uar, 4) for n, uar in scores.items()}


def write_ranking(path: Path, ranking: Indices) -> None:
    write_text(path, "".join(["rank,feature\n", *(f"{place},{NAMES[i]}\n" for place, i in enumerate(ranking, 1))]))


def read_ranking(path: Path, at_least: int) -> Indices:
    table, numbers = read_table(path, ["rank", "feature"]), {name: index for index, name in enumerate(NAMES)}
    ranks, ranking = table.numbers("rank"), dict[int, None]()
    for row in sorted(table.rows, key=lambda row: ranks.read(row, "rank")):
        if (name := row["feature"].lower()) not in numbers:
            raise row.error(f"{name!r} is not a feature; did you mean {nearest(name, NAMES)!r}?")
        ranking[numbers[name]] = None
    if len(ranking) < at_least:
        raise PanthootError(f"{path} ranks {len(ranking)} features, fewer than the {at_least} to be kept")
    return np.array(list(ranking))
