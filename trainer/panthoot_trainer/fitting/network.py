"""Training a network for a run."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch

from panthoot_edge.common.labels import BACKGROUND, is_background
from panthoot_edge.common.progress import progress
from panthoot_edge.detect.clips import ClipRule
from panthoot_edge.detect.model import load_model
from panthoot_trainer.augment.crops import Crops
from panthoot_trainer.data.examples import Example
from panthoot_trainer.data.loading import UNLABELLED, Parts, store_all, taught_scores, teacher_columns, whole_files
from panthoot_trainer.data.sampler import Sampler, Targets
from panthoot_trainer.data.seen import joined, seen_in
from panthoot_trainer.data.store import Stored
from panthoot_trainer.fitting.checkpoint import read_tensors, write_tensors
from panthoot_trainer.fitting.loop import fit_network
from panthoot_trainer.fitting.mining import mine, stretches_of
from panthoot_trainer.models.networks import Network, Scorer, build_network
from panthoot_trainer.run import RunFolder, RunRecord
from panthoot_trainer.settings import TrainSettings


def train_network(run: RunFolder, record: RunRecord, settings: TrainSettings, parts: Parts) -> RunRecord:
    store, training, validation, unreadable = parts
    labels, targets = record.labels, Targets(record.labels)
    notes: dict[str, Any] = {}

    def files_in(folder: Path, label: str) -> list[Example]:
        return whole_files(folder, label, unreadable, settings.hold_out)

    weights = {label: settings.background_weight for label in labels if is_background(label)}
    if settings.teacher and settings.unlabelled:
        teacher = load_model(settings.teacher)
        teacher_columns(teacher, labels)
        unlabelled = store_all(store, files_in(settings.unlabelled, UNLABELLED), unreadable)
        targets.taught = {
            item: taught_scores(teacher, item, labels) for item in progress(unlabelled, "asking the teacher")
        }
        labelled = sum(weights.get(label, 1) for label in labels)
        weights[UNLABELLED] = labelled * settings.unlabelled_share / (1 - settings.unlabelled_share)
        minutes = sum(item.example.duration_s for item in unlabelled) / 60
        notes = {"teacher": teacher.id, "model_labelled_minutes": round(minutes, 1)}
    noises = store_all(store, files_in(settings.noise, BACKGROUND), unreadable) if settings.noise else []

    crops_of = partial(Crops, record.band, settings, targets=targets, noises=noises)
    sampler, seen = Sampler([*training, *targets.taught], weights), record.seen
    if settings.mined_audio:
        recordings = [example.recording for example in files_in(settings.mined_audio, BACKGROUND)]
        stretches = stretches_of(recordings, [item.example for item in (*training, *validation)], settings)
        site = store_all(store, stretches, unreadable)
        sampler = Sampler.by_shares(mine(sampler.shares, site, len(labels), settings, crops_of))
        seen = joined(seen, seen_in(example.recording for example in stretches))
        notes |= {"mined_minutes": round(sum(example.duration_s for example in stretches) / 60, 1)}

    rule = ClipRule(labels, record.activation, record.clip_s, record.band.timing.window_s)
    network, history = fit_network(settings, crops_of(sampler), validation, rule, run.checkpoint)
    _favour_rare_labels(network, labels, training, settings.rare_boost)
    write_tensors(run.weights, network.state_dict())
    notes |= {"history": [epoch.model_dump() for epoch in history]}
    return record.model_copy(update={"training": record.training | notes, "seen": seen})


def _favour_rare_labels(network: Network, labels: Sequence[str], training: Sequence[Stored], boost: float) -> None:
    """A network knows the few examples of a rare label by heart, and so scores new ones too low (logit adjustment)."""
    counts = Counter(item.example.label for item in training if not is_background(item.example.label))
    most = max(counts.values())
    network.output.bias.data += torch.tensor([boost * math.log(most / counts.get(label, most)) for label in labels])


def load_scorer(run: RunFolder, record: RunRecord) -> Scorer:
    network = build_network(record.kind, record.band, len(record.labels), dropout=0)
    network.load_state_dict(read_tensors(run.weights)[0])
    return Scorer(network, record.activation).eval()
