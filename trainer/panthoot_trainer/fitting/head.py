"""Training a head: logistic regression on the embeddings that an imported model gives for each window."""

import logging
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from scipy.special import softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedGroupKFold

from panthoot_edge.archive.executors import cores
from panthoot_edge.audio.file import AudioFile
from panthoot_edge.common.arrays import Floats
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.common.files import write_durably
from panthoot_edge.common.progress import progress
from panthoot_edge.detect.model import Model, load_model
from panthoot_trainer.data.examples import Example
from panthoot_trainer.data.loading import require_every_label
from panthoot_trainer.run import Heard, RunFolder, RunRecord
from panthoot_trainer.settings import TrainSettings

log = logging.getLogger(__name__)
WEIGHT = 30
"""Of all the windows together, against the penalty on large weights."""
MOST_WINDOWS = 4000
"""Of each label."""
FOLDS = 4
CHECKED_EXAMPLES = 32


class Head(NamedTuple):
    weights: Floats
    bias: Floats

    def scores(self, embeddings: Floats) -> Floats:
        return np.asarray(softmax(embeddings @ self.weights + self.bias, axis=1))


def train_head(
    run: RunFolder, record: RunRecord, settings: TrainSettings, examples: list[Example], unreadable: list[str]
) -> RunRecord:
    """It learns every example. Its thresholds come from heads that had not learnt the examples that they score."""
    base, labels, rng = load_model(settings.embedding or ""), record.labels, np.random.default_rng(settings.seed)
    embedded = _embed_all(base, examples, unreadable)
    require_every_label(labels, embedded, unreadable)
    read, heard = list(embedded), list[Heard]()
    for fitted, aside in progress(_folds(read, settings.seed), "validating"):
        head = fit_head({own: embedded[own] for own in fitted}, labels, rng)
        heard += (Heard(own.label, (), head.scores(embedded[own]), own.duration_s) for own in aside if not own.also)
    head = fit_head(embedded, labels, rng)

    checked = [read[place] for place in rng.permutation(len(read))[:CHECKED_EXAMPLES]]
    windows = np.stack([next(batch for batch in _windows_of(base, own) if len(batch))[0] for own in checked])
    np.savez(run.reference, windows=windows, probabilities=head.scores(base.embed(windows)), **head._asdict())
    run.write_resampled(heard)
    write_durably(run.embedding, base.content)
    return record.model_copy(update={"is_resampled": True, "training": record.training | {"embedding": base.id}})


def fit_head(embedded: dict[Example, Floats], labels: Sequence[str], rng: np.random.Generator) -> Head:
    """Every label weighs the same, and every window of a label."""
    parts = [np.concatenate([own for example, own in embedded.items() if example.label == label]) for label in labels]
    parts = [rng.permutation(part)[:MOST_WINDOWS] for part in parts]
    rows, classes = np.concatenate(parts), np.repeat(range(len(labels)), list(map(len, parts)))
    # A number that hardly varies here must not be blown up.
    mean, spread = rows.mean(axis=0), rows.std(axis=0) + 0.1 * rows.std() + 1e-9
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        fitted = LogisticRegression(C=WEIGHT / len(rows), class_weight="balanced").fit((rows - mean) / spread, classes)
    weights, bias = fitted.coef_, fitted.intercept_
    if len(labels) == 2:
        weights, bias = np.concatenate([-weights, weights]) / 2, np.concatenate([-bias, bias]) / 2
    weights = (weights / spread).T
    return Head(weights.astype(np.float32), (bias - mean @ weights).astype(np.float32))


def _folds(examples: list[Example], seed: int) -> list[tuple[list[Example], list[Example]]]:
    """By group where that leaves every label in every training part, else by example."""
    labels = [example.label for example in examples]
    for groups in ([example.recording.group for example in examples], range(len(examples))):
        if (count := min(FOLDS, len(set(groups)), *Counter(labels).values())) >= 2:
            folds = list(StratifiedGroupKFold(count, shuffle=True, random_state=seed).split(labels, labels, groups))
            if all({labels[place] for place in fitted} == set(labels) for fitted, _ in folds):
                return [([examples[i] for i in fitted], [examples[i] for i in aside]) for fitted, aside in folds]
            log.warning("a label lies in too few groups to be validated on others, so its figures will flatter it")
    raise PanthootError("a head needs at least two examples of each label")


def _embed_all(base: Model, examples: list[Example], unreadable: list[str]) -> dict[Example, Floats]:
    def embed(example: Example) -> Floats | str:
        try:
            return np.concatenate([base.embed(batch) for batch in _windows_of(base, example)])
        except PanthootError as error:
            return str(error)

    with ThreadPoolExecutor(cores()) as pool:
        results = dict(zip(examples, progress(pool.map(embed, examples), "listening", len(examples)), strict=True))
    unreadable += dict.fromkeys(result for result in results.values() if isinstance(result, str))
    return {example: result for example, result in results.items() if not isinstance(result, str)}


def _windows_of(base: Model, example: Example) -> Iterator[Floats]:
    """A box that is shorter than a window lies in the middle of one."""
    front, box = base.card.front_end, example.box
    length_s = max(example.duration_s, front.timing.span_s)
    start_s = max(0, min((box.start_s + box.end_s - length_s) / 2, example.recording.duration_s - length_s))
    with AudioFile(example.recording.path) as audio:
        front.check_source(audio.rate, audio.path)
        blocks = audio.blocks(base.block_s, start_s=start_s, end_s=None if example.is_clip else start_s + length_s)
        yield from front.windows(audio.rate, audio.channels).of(blocks)
