"""`evaluate`, from a model and DATA to figures and a report."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from panthoot_edge.common.errors import PanthootError
from panthoot_edge.common.files import replacing
from panthoot_edge.detect.card import state_false_alerts
from panthoot_edge.detect.model import Model
from panthoot_trainer.data.discover import load_dataset
from panthoot_trainer.data.split import held_out
from panthoot_trainer.evaluation.figures import in_words
from panthoot_trainer.evaluation.results import results_of
from panthoot_trainer.evaluation.scoring import score_recordings
from panthoot_trainer.settings import DataSettings

FIGURES, REPORT = "figures.json", "report.html"
NAMES = {"precision": "precision", "recall": "recall", "f1": "F1", "uar": "UAR", "ap": "AP", "roc_auc": "ROC AUC"}


def evaluate(model: Model, sources: Sequence[Path], settings: DataSettings, out: Path | None) -> dict[str, Any]:
    """With `hold_out`, only what training held out is scored. With `out`, the figures and the report go there."""
    dataset = load_dataset(sources, settings)
    if settings.hold_out:
        held = held_out([*dataset.annotated, *(example.recording for example in dataset.examples)], settings.hold_out)
        dataset.examples = [example for example in dataset.examples if example.recording in held]
        dataset.annotated = {recording: boxes for recording, boxes in dataset.annotated.items() if recording in held}
    scored = list(score_recordings(model, dataset, complete=settings.unmarked == "background"))
    if not scored:
        raise PanthootError(f"no recording can be scored: {dataset.unreadable[-1]}")
    results = results_of(model, dataset, scored)
    if out:
        from panthoot_trainer.evaluation.report import report_html

        for name, text in (
            (FIGURES, json.dumps(results, indent=1, allow_nan=False)),
            (REPORT, report_html(model, results, scored)),
        ):
            with replacing(out / name) as scratch:
                scratch.write_text(text, "utf-8", errors="replace")
    return results


def summary(results: dict[str, Any]) -> Iterator[str]:
    yield f"{results['recordings']} recordings, {results['hours']:.2f} h; in brackets, 95 % intervals over groups"
    for level in ("files", "taxa", "windows"):
        if figures := results.get(level):
            yield f"{figures['count']} {'files by their wider groups' if level == 'taxa' else level}:"
            yield from (f"  {name:<10} {in_words(figures[key])}" for key, name in NAMES.items())
    for label, events in (results["events"] or {"labels": {}})["labels"].items():
        delay = "" if events["median_delay_s"] is None else f", median delay {events['median_delay_s']:g} s"
        false = f"{events['false']} false alerts, {events['false_alarm_s']:,.0f} s in false alarm"
        yield f"{label}: {events['found']} of {events['calls']} calls found, {false}{delay}"
    yield results["events"]["false_alerts_in_words"] if results["events"] else state_false_alerts(None)
