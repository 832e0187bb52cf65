"""Training a sonotype model for a run."""

import logging
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from sklearn.metrics import recall_score
from sklearn.model_selection import GroupKFold
from torch import Tensor
from torch.nn import functional

from panthoot_edge.common.errors import PanthootError
from panthoot_edge.common.progress import progress
from panthoot_edge.detect.card import SonotypeCard
from panthoot_edge.features.band import BandFrontEnd
from panthoot_trainer.data.examples import Example
from panthoot_trainer.data.loading import require_every_label
from panthoot_trainer.data.split import split_validation
from panthoot_trainer.fitting.checkpoint import write_tensors
from panthoot_trainer.run import RunFolder, RunRecord
from panthoot_trainer.settings import TrainSettings
from panthoot_trainer.sonotypes.backbone import load_backbone
from panthoot_trainer.sonotypes.copies import box_settings
from panthoot_trainer.sonotypes.embedding import Embedded, Embedder
from panthoot_trainer.sonotypes.heads import DenseHead, LinearHead, stacked
from panthoot_trainer.sonotypes.network import Head, SonotypeNetwork

log = logging.getLogger(__name__)
ROWS_A_CLASS, MOST_ROWS = 300, 20_000
"""Large classes get fewer copies of each example: they need them less, and time and memory stay bounded."""
EXEMPLAR_VALUES = 4_000_000
STRANGE_SHARE = 0.02
"""At most about this share of a model's own kinds of call will be reported as unknown."""
CHECKED_WINDOWS = 48


def embedder_for(examples: list[Example], front: BandFrontEnd, settings: TrainSettings) -> Embedder:
    backbone = load_backbone(settings.backbone, flatten=settings.recipe == "paper")
    return Embedder(backbone, *box_settings(examples, front, settings, backbone.spec.fixed_size), settings)


def train_sonotypes(
    run: RunFolder, record: RunRecord, settings: TrainSettings, examples: list[Example], unreadable: list[str]
) -> RunRecord:
    embedder, labels = embedder_for(examples, record.band, settings), record.labels
    counts, items = Counter(example.label for example in examples), []
    rows = min(ROWS_A_CLASS, MOST_ROWS // len(labels))
    for example in progress(examples, "describing boxes"):
        try:
            items.append(embedder.embed(example, min(settings.copies, max(0, rows // counts[example.label] - 1))))
        except PanthootError as error:
            unreadable.append(str(error))
    require_every_label(labels, (item.example for item in items), unreadable)

    head, notes = fit_head(items, labels, settings)
    exemplars, familiar_from = _exemplars(items, len(labels))
    write_tensors(run.weights, SonotypeNetwork(embedder.backbone, head, exemplars).state_dict())
    checked = [items[index].example for index in np.random.default_rng(0).permutation(len(items))[:CHECKED_WINDOWS]]
    np.savez(run.reference, windows=np.concatenate([embedder.windows(example, 0) for example in checked]))
    card = SonotypeCard(format=embedder.format, taxa=taxa_of(examples, settings), familiar_from=familiar_from)
    notes["backbone"] = embedder.backbone.spec.model_dump(mode="json")
    return record.model_copy(
        update={"front_end": embedder.front, "sonotypes": card, "training": record.training | notes}
    )


def fit_head(items: Sequence[Embedded], labels: Sequence[str], settings: TrainSettings) -> tuple[Head, dict[str, Any]]:
    if settings.recipe == "paper":
        return _fit_as_published(items, labels, settings)
    head = LinearHead.fit(items, labels)
    logits, truth = _out_of_fold(items, labels)
    # Ridge gives scores near 0 and 1. Their scale as logits is the one that best predicts examples left out.
    scales = np.geomspace(3, 30, 20).tolist()
    head.output.weight.mul_(min(scales, key=lambda scale: float(functional.cross_entropy(logits * scale, truth))))
    uar = round(float(recall_score(truth, logits.argmax(1), average="macro")), 3)
    log.info(
        "Tested on each example without having learnt it, it names %.1f %% right, averaged over the labels.", 100 * uar
    )
    return head, {"cross_validated_uar": uar}


def taxa_of(examples: list[Example], settings: TrainSettings) -> dict[str, str]:
    """Each label's commonest wider group, from the tables or the settings."""
    votes = Counter((example.label, example.box.taxon) for example in examples if example.box.taxon)
    return dict(pair for pair, _ in reversed(votes.most_common())) | settings.taxa


def _out_of_fold(items: Sequence[Embedded], labels: Sequence[str]) -> tuple[Tensor, Tensor]:
    """Folds are by group where every class has several, and else by example: each fold needs every class."""
    groups = [item.example.recording.group for item in items]
    if (
        min(
            Counter(
                label for label, _ in {(item.example.label, group) for item, group in zip(items, groups, strict=True)}
            ).values()
        )
        < 3
    ):
        places = np.argsort(np.argsort([item.example.label for item in items], kind="stable"))
        groups = [str(place % 3) for place in places]
    logits = torch.zeros(len(items), len(labels))
    features, values, truth = stacked([item.first(1) for item in items], labels)
    for fit, test in GroupKFold(min(3, len(items))).split(groups, groups=groups):
        logits[test] = LinearHead.fit([items[index] for index in fit], labels)(features[test], values[test])
    return logits, truth


def _fit_as_published(
    items: Sequence[Embedded], labels: Sequence[str], settings: TrainSettings
) -> tuple[Head, dict[str, Any]]:
    """80 % to train, 10 % to stop and 10 % to test. With too few examples for that, all are trained on."""
    by_example, (training, validation, test) = (
        {item.example: item for item in items},
        (list(items), list(items), list[Embedded]()),
    )
    if min(Counter(item.example.label for item in items).values()) >= 10 or len(items) >= 20 * len(labels):
        rest, tested = split_validation(list(by_example), 0.1, settings.seed)
        parts = (*split_validation(rest, 1 / 9, settings.seed), tested)
        training, validation, test = ([by_example[example] for example in part] for part in parts)
    else:
        log.warning("there are too few examples to set any aside for a test, so it learns from them all")
    head, history = DenseHead.fit(training, validation, labels, settings)
    notes: dict[str, Any] = {
        "history": [epoch.model_dump() for epoch in history],
        "split": [len(training), len(validation), len(test)],
    }
    if test:
        *inputs, truth = stacked([item.first(1) for item in test], labels)
        notes["test_accuracy"] = round(float((head(*inputs).argmax(1) == truth).float().mean()), 3)
        log.info(
            "Of %d examples that it has not learnt, it names %.1f %% right.", len(test), 100 * notes["test_accuracy"]
        )
    return head, notes


def _exemplars(items: Sequence[Embedded], classes: int) -> tuple[Tensor, float]:
    """Some examples of each class, and the likeness to the nearest of them that nearly all other examples reach."""
    directions = functional.normalize(torch.from_numpy(np.stack([item.features[0] for item in items])))
    each, taken, kept = max(1, EXEMPLAR_VALUES // directions.shape[1] // classes), Counter[str](), []
    for index in np.random.default_rng(0).permutation(len(items)).tolist():
        taken[label := items[index].example.label] += 1
        if taken[label] <= each:
            kept.append(index)
    exemplars, labels = directions[kept], np.array([items[index].example.label for index in kept])
    nearest, rivals = [], []
    for index, item in enumerate(items):
        likeness = functional.normalize(torch.from_numpy(item.features)) @ exemplars.T
        likeness[:, torch.tensor(kept) == index] = -1
        nearest.append(likeness.amax(dim=1))
        rivals.append(likeness[:, labels != item.example.label].amax(dim=1))
    # A few examples from one bout are more alike than new calls will be. Other classes show how far off "unlike" is.
    alike, unlike = float(torch.cat(nearest).quantile(STRANGE_SHARE)), float(torch.cat(rivals).median())
    return exemplars, round(min(alike, (alike + unlike) / 2), 4)
