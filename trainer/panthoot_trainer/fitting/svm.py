"""Training the SVM: rank the descriptors, keep the best, search the grid, calibrate."""

import logging
import warnings
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from skl2onnx import convert_sklearn
from skl2onnx.common.data_types import FloatTensorType
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import recall_score
from sklearn.model_selection import ParameterGrid, StratifiedGroupKFold
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from panthoot_edge.common.arrays import Floats
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.common.progress import progress
from panthoot_edge.detect.model import INPUT
from panthoot_edge.features.band import DESCRIPTORS, STEP_FRAMES, BandFrontEnd
from panthoot_edge.features.descriptors import DescriptorFrontEnd
from panthoot_trainer.data.loading import Parts
from panthoot_trainer.data.sampler import Sampler
from panthoot_trainer.data.store import Stored
from panthoot_trainer.fitting.ranking import Folds, eliminate, rank, read_ranking, write_ranking
from panthoot_trainer.run import RunFolder, RunRecord
from panthoot_trainer.settings import TrainSettings

log = logging.getLogger(__name__)
C = [1, 10, 100, 1000]
GRID = [{"kernel": ["rbf"], "gamma": [1e-3, 1e-4], "C": C}, {"kernel": ["linear"], "C": C}]
FOLDS = 4
SEARCH_WINDOWS = 2000
MAX_ITERATIONS = 200_000
"""On classes that overlap, a linear kernel with a large C takes hours to converge, and then loses."""


def train_svm(run: RunFolder, record: RunRecord, settings: TrainSettings, parts: Parts) -> RunRecord:
    rng, seed = np.random.default_rng(settings.seed), settings.seed
    everything = DescriptorFrontEnd.keeping(record.band, range(DESCRIPTORS))
    features, items = draw_windows(parts.training, everything, settings.svm_windows, rng)
    classes = np.array([record.labels.index(item.example.label) for item in items])
    folds = group_folds(items, classes, seed)

    count, notes = settings.svm_features, dict[str, Any]()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        if settings.ranking:
            ranking = read_ranking(settings.ranking, count)
            by_fold = [ranking] * len(folds)
        elif settings.rfe:
            ranking, by_fold, count, notes["elimination"] = eliminate(
                features, classes, folds, seed, run.path / "rfe.png"
            )
        else:
            ranking = rank(features, classes, seed)
            by_fold = [rank(features[fit], classes[fit], seed) for fit, _ in progress(folds, "ranking features")]
        write_ranking(run.ranking, ranking)

        scores = search(features, classes, folds, [own[:count] for own in by_fold], rng)
        best, uar = max(scores, key=lambda scored: round(scored[1], 3))
        log.info(
            "The best of %d settings on %d features is %s. It is right on %.3f of windows, as a mean over the classes.",
            len(scores),
            count,
            best,
            uar,
        )
        svm = fit_calibrated(features[:, ranking[:count]], classes, folds, best)

    front = DescriptorFrontEnd.keeping(record.band, ranking[:count].tolist())
    check, _ = draw_windows(parts.validation, front, 512, rng)
    np.savez(run.reference, windows=check, probabilities=svm.predict_proba(check))
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        graph = convert_sklearn(svm, "svm", [(INPUT, FloatTensorType([None, count]))], options={"zipmap": False})
    run.svm_graph.write_bytes(graph.SerializeToString())
    notes |= {"svm": best, "grid": [parameters | {"uar": round(score, 4)} for parameters, score in scores]}
    return record.model_copy(update={"front_end": front, "training": record.training | notes})


def draw_windows(
    items: Sequence[Stored], front: BandFrontEnd, count: int, rng: np.random.Generator
) -> tuple[Floats, list[Stored]]:
    """Up to `count` different windows, with the classes as even as the data allows, and the example of each."""
    sampler = Sampler(items)
    draws = Counter(sampler.draw(rng) for _ in range(count))
    features, owners = [], []
    for item, wanted in progress(draws.items(), "describing windows", len(draws)):
        low, high = (frame // STEP_FRAMES for frame in item.starts)
        chosen = rng.choice(np.arange(low, high + 1), min(wanted, high + 1 - low), replace=False)
        done = 0
        for batch in front.windows(item.rate).of(block[:, None] for block in item.blocks()):
            features.append(batch[chosen[(chosen >= done) & (chosen < done + len(batch))] - done])
            owners += [item] * len(features[-1])
            done += len(batch)
    return np.concatenate(features), owners


def group_folds(items: Sequence[Stored], classes: NDArray[np.int64], seed: int) -> Folds:
    """Folds by group; by example where some class has too few groups to be in every fold's training part."""
    for groups in ([item.example.recording.group for item in items], [str(item.stem) for item in items]):
        if (count := min(FOLDS, len(set(groups)), np.bincount(classes).min())) >= 2:
            folds = StratifiedGroupKFold(count, shuffle=True, random_state=seed).split(classes, classes, groups)
            folds = [(fit, test) for fit, test in folds if len(test)]
            if all(len(set(classes[fit])) == len(set(classes)) for fit, _ in folds):
                return folds
    raise PanthootError("too few examples to search for an SVM's settings; give at least three of each class")


def build_svm(parameters: dict[str, Any]) -> Pipeline:
    return make_pipeline(StandardScaler(), SVC(class_weight="balanced", max_iter=MAX_ITERATIONS, **parameters))


def search(
    features: Floats,
    classes: NDArray[np.int64],
    folds: Folds,
    kept: Sequence[NDArray[np.int64]],
    rng: np.random.Generator,
) -> list[tuple[dict[str, Any], float]]:
    """Each setting's UAR. Every fold has its own choice of features and its own scaling."""
    folds = [(rng.permutation(fit)[:SEARCH_WINDOWS], test) for fit, test in folds]
    scores = []
    for parameters in progress(list(ParameterGrid(GRID)), "searching settings"):
        guesses = np.empty_like(classes)
        for (fit, test), columns in zip(folds, kept, strict=True):
            svm = build_svm(parameters).fit(features[np.ix_(fit, columns)], classes[fit])
            guesses[test] = svm.predict(features[np.ix_(test, columns)])
        scores.append((parameters, float(recall_score(classes, guesses, average="macro"))))
    return scores


def fit_calibrated(features: Floats, classes: NDArray[np.int64], folds: Folds, parameters: dict[str, Any]) -> Any:
    """Probabilities are fitted to decisions on groups that the deciding SVM had not seen, for even classes."""
    weights = len(classes) / np.bincount(classes)[classes] / len(set(classes))
    # The scaler stays outside: inside the calibration, skl2onnx gets the sign of a two-class decision wrong.
    calibrated = CalibratedClassifierCV(SVC(max_iter=MAX_ITERATIONS, **parameters), cv=folds, ensemble=False)
    svm = make_pipeline(StandardScaler(), calibrated)
    return svm.fit(features, classes, calibratedclassifiercv__sample_weight=weights)
