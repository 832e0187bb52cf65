"""`train`, from DATA to a finished run folder."""

import hashlib
import logging
import shutil
import statistics
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from pydantic import JsonValue

from panthoot_edge import __version__
from panthoot_edge.archive.search_loop import Report, is_project
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.common.labels import LONGEST, is_background
from panthoot_edge.detect.model import Model, load_model
from panthoot_trainer.data.band import choose_front_end
from panthoot_trainer.data.discover import load_dataset
from panthoot_trainer.data.examples import Dataset, Example, counts_of, labels_of, usual_clip_s
from panthoot_trainer.data.loading import Parts, require_every_label, store_all, whole_files
from panthoot_trainer.data.seen import joined, seen_in
from panthoot_trainer.data.split import held_out, split_validation
from panthoot_trainer.data.store import Store
from panthoot_trainer.fitting.validation import save_validation
from panthoot_trainer.run import RunFolder, RunRecord
from panthoot_trainer.search.lessons import Lessons, lessons_of
from panthoot_trainer.settings import TrainSettings

log = logging.getLogger(__name__)
# They may name places, or make no difference to the result.
_NOT_IN_THE_MODEL = {
    "cache_dir",
    "device",
    "noise",
    "teacher",
    "unlabelled",
    "mined_audio",
    "embedding",
    "ranking",
    "hold_out",
    "deployments",
    "timezone",
    "label_map",
    "backbone",
}


def train(sources: Sequence[Path], out: Path, settings: TrainSettings, report: Report = lambda *_: None) -> list[str]:
    """Train, or go on with an interrupted run. Gives a line for each file that had to be left out.

    `report` follows the training of a search project.
    """
    lessons = lessons_of(sources, settings) if any(map(is_project, sources)) else None
    dataset, settings = (lessons.dataset, lessons.settings) if lessons else (load_dataset(sources, settings), settings)
    for warning in dataset.warnings:
        log.warning("%s", warning)
    examples = _trainable(dataset, settings)
    settings = settings.for_targets(sum(not is_background(label) for label in labels_of(examples)))
    fit, run, record = _fitter(settings, lessons, report), RunFolder(out), _plan(examples, settings)
    if _begin(run, record):
        log.info("The training in %s is finished already.", out)
        return dataset.unreadable
    front = record.front_end
    log.info("The examples are %s. The model hears %g-%g Hz.", _summary(examples), front.low_hz, front.high_hz)
    originals = seen_in(lessons.originals if lessons else ())
    record = fit(run, record, settings, examples, dataset.unreadable)
    run.write(
        record.model_copy(update={"seen": joined(record.seen, originals, *_also_seen(settings)), "finished": True})
    )
    run.checkpoint.unlink(missing_ok=True)
    shutil.rmtree(run.cache, ignore_errors=True)
    return dataset.unreadable


def _fitter(
    settings: TrainSettings, lessons: Lessons | None, report: Report
) -> Callable[[RunFolder, RunRecord, TrainSettings, list[Example], list[str]], RunRecord]:
    """Imported late: mistakes in the data are then reported at once, and an SVM needs no torch."""
    if lessons:
        from panthoot_trainer.search.fitting import train_project

        return partial(train_project, lessons, report)
    if settings.model == "sonotype":
        from panthoot_trainer.sonotypes.fitting import train_sonotypes

        return train_sonotypes
    if settings.model == "head":
        from panthoot_trainer.fitting.head import train_head

        return train_head
    if settings.model == "svm":
        from panthoot_trainer.fitting.svm import train_svm

        return partial(_train_detector, train_svm)
    from panthoot_trainer.fitting.network import train_network

    return partial(_train_detector, train_network)


def _train_detector(
    fit: Callable[[RunFolder, RunRecord, TrainSettings, Parts], RunRecord],
    run: RunFolder,
    record: RunRecord,
    settings: TrainSettings,
    examples: list[Example],
    unreadable: list[str],
) -> RunRecord:
    store = Store(settings.cache_dir or run.cache, record.band)
    items = {item.example: item for item in store_all(store, examples, unreadable)}
    require_every_label(record.labels, items, unreadable)
    parts = split_validation(list(items), settings.validation_share, settings.seed)
    training, validation = ([items[example] for example in part] for part in parts)
    log.info("Of these, %s are set aside, to check the model on.", _summary(parts[1]))
    record = fit(run, record, settings, Parts(store, training, validation, unreadable))
    return record.model_copy(update={"validation": save_validation(run, validation)})


def _trainable(dataset: Dataset, settings: TrainSettings) -> list[Example]:
    held = held_out([example.recording for example in dataset.examples], settings.hold_out)
    examples = [example for example in dataset.examples if example.recording not in held]
    if held:
        log.info("%d recordings are held out, and will not be learnt.", len(held))
    labels = labels_of(examples)
    if not labels:
        raise PanthootError("--hold-out leaves nothing to train on")
    if len(longest := max(labels, key=len)) > LONGEST:
        raise PanthootError(f"the label {longest:.40}... is over {LONGEST} characters; is --label-column right?")
    lacks_background = settings.model != "sonotype" and not is_background(labels[0])
    if dataset.annotated and lacks_background:
        raise PanthootError(
            "there is no background to learn from: the sound that you did not mark may hold calls too, so it "
            "is not used. If you marked every call in these recordings, add --unmarked background; otherwise mark some "
            "stretches as 'background', or add a folder of that name"
        )
    if len(labels) < 2:
        other = (
            "the calls to detect" if is_background(labels[0]) else "'background', for all that it should not alert on"
        )
        raise PanthootError(f"the data has only one class, {labels[0]!r}; add a class of {other}")
    if lacks_background and settings.mined_audio:
        raise PanthootError("--site-audio adds to the background, so the data needs some; add a class of that name")
    if lacks_background:
        log.warning("there is no 'background' class: this model can sort clips, but will alert on any sound")
    return examples


def _plan(examples: list[Example], settings: TrainSettings) -> RunRecord:
    labels, seen = labels_of(examples), seen_in(example.recording for example in examples)
    told = settings.model_dump_json(exclude={"cache_dir", "device"}, exclude_defaults=True)
    boxes = [(e.recording.path.name, e.recording.group, e.box) for e in examples]
    training: dict[str, JsonValue] = {
        "panthoot": __version__,
        "settings": settings.model_dump(mode="json", exclude=_NOT_IN_THE_MODEL),
        "examples": dict(counts_of(examples)),
        "minutes": {label: round(sum(e.duration_s for e in examples if e.label == label) / 60, 2) for label in labels},
    }
    return RunRecord(
        plan=hashlib.sha256(ascii((told, seen, boxes)).encode()).hexdigest()[:16],
        kind=settings.model,
        labels=labels,
        activation=settings.activation,
        front_end=_embedding(settings).card.front_end if settings.embedding else choose_front_end(examples, settings),
        clip_s=usual_clip_s(examples),
        call_s={label: statistics.median(e.duration_s for e in examples if e.label == label) for label in labels},
        training=training,
        seen=seen,
    )


def _embedding(settings: TrainSettings) -> Model:
    if not (model := load_model(settings.embedding or "")).embedding_size or model.card.sonotypes:
        raise PanthootError(f"{model.name} gives no embeddings; `panthoot import` makes models that do")
    return model


def _also_seen(settings: TrainSettings) -> Iterator[dict[str, tuple[str, ...]]]:
    """A model also learns from its noise, its unlabelled audio, and all that its teacher learnt from."""
    for folder in filter(None, (settings.noise, settings.unlabelled)):
        yield seen_in(example.recording for example in whole_files(folder, "", [], settings.hold_out))
    if settings.teacher:
        yield load_model(settings.teacher).card.seen


def _begin(run: RunFolder, record: RunRecord) -> bool:
    """Claim the folder, and say whether this very run is finished in it. No other run's work is ever overwritten."""
    if run.record_file.exists():
        earlier = run.read()
        if earlier.plan == record.plan:
            return earlier.finished
        if earlier.finished or run.checkpoint.exists():
            raise PanthootError(f"{run.path} holds a run with other settings or data; give a new --out, or delete it")
    elif taken := [
        path
        for path in (
            run.weights,
            run.checkpoint,
            run.validation,
            run.cache,
            run.ranking,
            run.reference,
            run.resampled,
            run.embedding,
        )
        if path.exists()
    ]:
        raise PanthootError(f"{taken[0]} would be overwritten; give a new folder as --out")
    run.write(record)
    return False


def _summary(examples: list[Example]) -> str:
    counts = counts_of(examples)
    if len(counts) > 12:
        return f"{len(examples)} examples of {len(counts)} classes"
    return ", ".join(f"{count} {label}" for label, count in counts.items())
