from datetime import UTC, datetime, timedelta

from panthoot_edge.protocol.messages import Detection, Effort, Health, ModelInUse

TOPIC = "panthoot/ridge/detection"
DAWN = datetime(2027, 1, 2, 5, 41, tzinfo=UTC)


def detection(**changes):
    fields = {"station": "ridge", "phase": "start", "label": "gibbon", "score": 0.9, "model": "m", "clock_synced": True}
    start = changes.get("start", DAWN)
    return Detection(**fields | {"start": start, "alert": start + timedelta(seconds=2), "end": None} | changes)


def record_event(journal, **changes):
    first = journal.record(detection(**changes))
    return journal.record(first.model_copy(update={"phase": "end", "end": first.start + timedelta(seconds=9)}))


MODELS = [ModelInUse(id="m", calibrated=True, thresholds={"gibbon": 0.9})]
_TALLY = {
    "station": "ridge",
    "stream": "s",
    "clock_synced": True,
    "models": MODELS,
    "dropped_s": 0,
    "deaf_s": 0,
    "muffled_s": 0,
}


def effort(seq, start, analysed_s=3600, **changes):
    return Effort(
        **_TALLY | {"seq": seq, "start": start, "end": start + timedelta(hours=1), "analysed_s": analysed_s} | changes
    )


def health(**changes):
    fields = {
        "time": datetime.now(UTC),
        "listening": True,
        "input": "ok",
        "problems": [],
        "level_db": -40,
        "analysed_s": 9,
    }
    fields |= {
        "uptime_s": 9,
        "interval_s": 300,
        "sleeps": False,
        "disk_free_mb": 9,
        "clips_mb": 0,
        "cpu_load": 0,
        "version": "1",
    }
    return Health(**_TALLY | fields | changes)
