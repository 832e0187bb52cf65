"""Every alert and every missed call of an evaluation, with its site and its local time."""

import io
from collections.abc import Iterator, Sequence
from typing import Any

from panthoot_edge.archive.placing import later, local_text
from panthoot_edge.common.rows import write_rows
from panthoot_edge.detect.model import Model
from panthoot_trainer.evaluation.scoring import ScoredRecording

COLUMNS = ("file", "label", "start_s", "end_s", "score", "outcome", "site", "local_time", "model", "threshold")


def events_csv(model: Model, scored: Sequence[ScoredRecording], sites: Sequence[str]) -> str:
    rows = (row | {"site": site} for item, site in zip(scored, sites, strict=True) for row in _rows(model, item))
    write_rows(rows, COLUMNS, "csv", text := io.StringIO())
    return text.getvalue()


def _rows(model: Model, item: ScoredRecording) -> Iterator[dict[str, Any]]:
    verdicts, recording = item.verdicts, item.recording
    alerts = {"right": verdicts.right, "false": verdicts.false, "unknown": verdicts.unmarked}
    found: list[tuple[float, float, str, str, float | None]] = [
        *(
            (e.start_s, e.end_s or e.alert_s, e.label, outcome, round(e.score, 3))
            for outcome in alerts
            for e in alerts[outcome]
        ),
        *((box.start_s, box.end_s, box.label, "missed", None) for box in verdicts.missed),
    ]
    for start_s, end_s, label, outcome, score in sorted(found, key=lambda own: own[:4]):
        rule = model.card.rules.get(label)
        yield {
            "file": str(recording.path),
            "label": label,
            "start_s": round(start_s, 3),
            "end_s": round(end_s, 3),
            "score": score,
            "outcome": outcome,
            "local_time": local_text(later(recording.clock, start_s)),
            "model": model.id,
            "threshold": rule and rule.threshold,
        }
