from datetime import UTC, datetime, timedelta

from panthoot_edge.report.messages import Detection

TOPIC = "panthoot/ridge/detection"
DAWN = datetime(2027, 1, 2, 5, 41, tzinfo=UTC)


def detection(**changes):
    fields = {"station": "ridge", "phase": "start", "label": "gibbon", "score": 0.9, "model": "m", "clock_synced": True}
    start = changes.get("start", DAWN)
    return Detection(**fields | {"start": start, "alert": start + timedelta(seconds=2), "end": None} | changes)


def record_event(journal, **changes):
    first = journal.record(detection(**changes))
    return journal.record(first.model_copy(update={"phase": "end", "end": first.start + timedelta(seconds=9)}))
