"""`evaluate`, from a model and DATA to figures and a report."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from panthoot_edge.common.errors import PanthootError
from panthoot_edge.common.files import write_durably, write_text
from panthoot_edge.common.wording import counted
from panthoot_edge.detect.model import Model
from panthoot_edge.detect.summary import state_false_alerts
from panthoot_trainer.data.discover import load_dataset
from panthoot_trainer.data.examples import Dataset
from panthoot_trainer.data.split import held_out
from panthoot_trainer.evaluation.events_table import events_csv
from panthoot_trainer.evaluation.figures import in_words
from panthoot_trainer.evaluation.readiness import ALLOWED_PER_DAY
from panthoot_trainer.evaluation.recorders import recorders_of
from panthoot_trainer.evaluation.results import results_of
from panthoot_trainer.evaluation.scoring import ScoredRecording, score_recordings
from panthoot_trainer.settings import DataSettings

FIGURES, REPORT, EVENTS = "figures.json", "report.html", "events.csv"
NAMES = {
    "precision": "precision (the share of its answers that are right)",
    "recall": "recall (the share of the examples that it names)",
    "f1": "F1 (a mean of those two)",
    "uar": "UAR (recall averaged over the labels)",
    "ap": "AP (precision averaged over all thresholds)",
    "roc_auc": "ROC AUC (how often a call scores above another sound)",
}


def evaluate(
    model: Model,
    sources: Sequence[Path],
    settings: DataSettings,
    out: Path | None,
    allowed_per_day: float = ALLOWED_PER_DAY,
) -> dict[str, Any]:
    """With `out`, the figures and the report go there."""
    dataset = data_to_test_on(sources, settings)
    scored = scored_by(model, dataset, settings)
    results = results_of(model, dataset, scored, allowed_per_day)
    if out:
        from panthoot_trainer.evaluation.report import report_html

        write_report(out, json.dumps(results, indent=1, allow_nan=False), report_html(model, results, scored))
        recorders = recorders_of(dataset, [item.recording for item in scored])
        sites = [item.recording.site or recorders[item.recording] for item in scored]
        write_durably(out / EVENTS, events_csv(model, scored, sites).encode(errors="replace"))
    return results


def data_to_test_on(sources: Sequence[Path], settings: DataSettings) -> Dataset:
    """With `hold_out`, only what training held out."""
    dataset = load_dataset(sources, settings)
    if settings.hold_out:
        held = held_out([*dataset.annotated, *(example.recording for example in dataset.examples)], settings.hold_out)
        dataset.examples = [example for example in dataset.examples if example.recording in held]
        dataset.annotated = {recording: boxes for recording, boxes in dataset.annotated.items() if recording in held}
    return dataset


def scored_by(model: Model, dataset: Dataset, settings: DataSettings) -> list[ScoredRecording]:
    if not (scored := list(score_recordings(model, dataset, complete=settings.unmarked == "background"))):
        raise PanthootError(f"no recording can be scored: {dataset.unreadable[-1]}")
    return scored


def write_report(out: Path, figures: str, page: str) -> None:
    for name, text in ((FIGURES, figures), (REPORT, page)):
        write_text(out / name, text)


def summary(results: dict[str, Any]) -> Iterator[str]:
    """What a station would do comes first. How scores sort files says nothing of that, so a detector's is left out."""
    yield (
        f"The model heard {counted(results['recordings'], 'recording')}, {results['hours']:.2f} h in all. "
        "Brackets hold 95 % intervals."
    )
    if not (events := results["events"]):
        for level in ("files", "taxa"):
            if figures := results.get(level):
                how = ", by their wider groups" * (level == "taxa")
                yield f"On {counted(figures['count'], 'example')}{how}, it scores:"
                yield from (f"  {in_words(figures[key])}  {name}" for key, name in NAMES.items())
        yield state_false_alerts(None)
        return
    met = {label: own for label, own in events["labels"].items() if own["calls"] or own["false"]}
    for label, own in met.items():
        yield f"For {label}, it {_found(own)}."
        if own["calls"]:
            yield f"  The share of the calls that it found is {in_words(own['share_found'])}."
        if own["right"] or own["false"]:
            yield f"  The share of its alerts that were right, its precision, is {in_words(own['precision'])}."
        if own["median_delay_s"] is not None:
            yield f"  Half of its alerts came within {own['median_delay_s']:g} s of the call's start."
        if own["false_alarm_s"]:
            yield f"  It was in false alarm for {own['false_alarm_s']:,.0f} s."
    for site, there in results["sites"].items():
        yield f"At {site}, it {_found(there['events'])}."
    yield events["false_alerts_in_words"]
    for label, own in met.items():
        if points := _turning_points(own.get("curve")):
            yield f"For {label}, a threshold of {'; '.join(points)}."
    if files := results["files"]:
        yield (
            f"With thresholds ignored, its scores sort {counted(files['count'], 'example')} with UAR "
            f"{in_words(files['uar'])}. UAR is the share that is named right, averaged over the labels."
        )
    yield results["readiness"]["headline"]
    yield from (f"  {reason}" for reason in results["readiness"]["reasons"])


def _found(figures: dict[str, Any]) -> str:
    calls, false = counted(figures["calls"], "call"), counted(figures["false"], "false alert")
    found = f"found {figures['found']:,} of {calls}" if figures["calls"] else "had no call to find"
    return f"{found}, and raised {false}"


def _turning_points(curve: dict[str, list[float]] | None) -> list[str]:
    """The most calls that can be found with no false alert, with one, and so on up."""
    points = list(zip(*(curve[name] for name in ("found", "false", "threshold")), strict=True)) if curve else []
    best = (
        max((p for p in points if p[1] <= allowed), key=lambda p: p[0], default=None) for allowed in (0, 1, 3, 10, 30)
    )
    return [
        f"{p[2]:g} would find {p[0]}, with {counted(p[1], 'false alert')}" for p in dict.fromkeys(best) if p and p[0]
    ]
