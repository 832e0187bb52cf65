"""`study`: how many examples must be labelled, and what helps when there are few."""

import csv
import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from panthoot_edge.common.errors import PanthootError
from panthoot_edge.common.progress import progress
from panthoot_trainer.data.band import choose_front_end
from panthoot_trainer.data.examples import Example, labels_of
from panthoot_trainer.data.split import split_validation
from panthoot_trainer.plots import figure
from panthoot_trainer.settings import TrainSettings
from panthoot_trainer.sonotypes.backbone import Backbone
from panthoot_trainer.sonotypes.embedding import Embedded
from panthoot_trainer.sonotypes.fitting import embedder_for, taxa_of
from panthoot_trainer.sonotypes.heads import DenseHead, LinearHead, stacked

log = logging.getLogger(__name__)
TEST_SHARE = 0.3
BASELINE = "four values only"
CONDITIONS = {
    "transfer and augmentation": (True, True),
    "transfer": (True, False),
    "augmentation": (False, True),
    "neither": (False, False),
    BASELINE: (True, False),
}
"""Whether the backbone has its learnt weights and not random ones, and whether there are augmented copies."""
COLUMNS = ("examples", "condition", "uar", "uar_sd", "accuracy", "taxon_uar")


def study(
    pool: list[Example], test: list[Example], sizes: Sequence[int], draws: int, settings: TrainSettings
) -> list[dict[str, Any]]:
    """Without `test`, whole groups are set aside. Every condition gets the same draws."""
    if not test:
        pool, test = split_validation(pool, TEST_SHARE, settings.seed)
    labels, taxa = labels_of(pool), taxa_of(pool, settings)
    if len(labels) < 2 or not (test := [example for example in test if example.label in labels]):
        raise PanthootError("a study needs at least two classes, and test examples of them")
    learnt = embedder_for(pool, choose_front_end(pool, settings), settings)
    torch.manual_seed(settings.seed)
    embedders = {True: learnt, False: replace(learnt, backbone=Backbone(learnt.backbone.spec))}
    embed = cache(lambda transfer, example, copies: embedders[transfer].embed(example, copies))

    by_label, rng = (
        [[example for example in pool if example.label == label] for label in labels],
        np.random.default_rng(settings.seed),
    )
    sizes = sorted({min(size, max(map(len, by_label))) for size in sizes})
    if short := [label for label, own in zip(labels, by_label, strict=True) if len(own) < sizes[-1]]:
        log.warning(
            "these labels have fewer than %d examples, so all of theirs are used: %s", sizes[-1], ", ".join(short[:12])
        )
    orders = [[[own[index] for index in rng.permutation(len(own))] for own in by_label] for _ in range(draws)]
    truth, rows = np.array([example.label for example in test]), []
    for size, condition in progress([(size, condition) for size in sizes for condition in CONDITIONS], "studying"):
        transfer, augmented = CONDITIONS[condition]
        tested = [embed(transfer, example, 0) for example in test]
        drawn = ([embed(transfer, e, settings.copies) for own in order for e in own[:size]] for order in orders)
        guesses = [
            _guess(items if augmented else [item.first(1) for item in items], tested, labels, condition, settings)
            for items in drawn
        ]
        uars = [_uar(truth, own) for own in guesses]
        figures = [np.mean(uars), np.std(uars), np.mean([own == truth for own in guesses])]
        if taxa:
            wider: Callable[[np.ndarray], np.ndarray] = np.vectorize(lambda label: taxa.get(label, label))
            figures.append(np.mean([_uar(wider(truth), wider(own)) for own in guesses]))
        rows.append(dict(zip(COLUMNS, [size, condition, *(round(float(value), 3) for value in figures)], strict=False)))
    return rows


def _guess(
    items: list[Embedded], tested: list[Embedded], labels: Sequence[str], condition: str, settings: TrainSettings
) -> np.ndarray:
    features, values, _ = stacked(tested, labels)
    if condition == BASELINE:
        _, known, classes = stacked(items, labels)
        baseline = make_pipeline(StandardScaler(), LogisticRegression(class_weight="balanced", max_iter=1000))
        return np.take(labels, list(baseline.fit(known, classes).predict(values)))
    head = (
        DenseHead.fit(items, items, labels, settings)[0]
        if settings.recipe == "paper"
        else LinearHead.fit(items, labels)
    )
    return np.take(labels, list(head(features, values).argmax(1).numpy()))


def _uar(truth: np.ndarray, guesses: np.ndarray) -> float:
    return float(np.mean([(guesses[truth == label] == label).mean() for label in np.unique(truth)]))


def write_study(rows: list[dict[str, Any]], out: Path) -> Iterator[Path]:
    out.mkdir(parents=True, exist_ok=True)
    with (out / "study.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    yield out / "study.csv"
    with figure(out / "study.png", (6.4, 4)) as axes:
        for condition in CONDITIONS:
            sizes, uar, spread = np.array(
                [[row["examples"], row["uar"], row["uar_sd"]] for row in rows if row["condition"] == condition]
            ).T
            (line,) = axes.plot(
                sizes, uar, marker="o", label=condition, linestyle="--" if condition == BASELINE else "-"
            )
            axes.fill_between(sizes, uar - spread, uar + spread, alpha=0.12, color=line.get_color(), linewidth=0)
        axes.set(
            xscale="log", ylim=(0, 1), xlabel="examples a class", ylabel="UAR: mean and standard deviation over draws"
        )
        axes.set_xticks(sizes, [f"{size:.0f}" for size in sizes])
        axes.minorticks_off()
        axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False)
    yield out / "study.png"
