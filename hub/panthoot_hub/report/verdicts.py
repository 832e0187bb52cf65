"""How many of the detections were right."""

from collections import Counter

from panthoot_edge.archive.occupancy_table import NA, outcome_of
from panthoot_hub.report.survey import Row, Survey
from panthoot_hub.review.precision import Counts, estimate

COLUMNS = (
    "label",
    "basis",
    "model",
    "from_score",
    "detections",
    "judged",
    "right",
    "unsure",
    "precision",
    "low",
    "high",
)
SAMPLE, JUDGED, SHADOW = "random sample", "all verdicts", "all verdicts, in shadow"


def precision_rows(survey: Survey, labels: list[str]) -> list[Row]:
    """For each label: the plain share among the verdicts of each model, and what a random sample implies for all."""
    tallies: dict[tuple[str, bool, str], Counter[str]] = {}
    for (label, is_shadow, model, verdict), count in Counter(
        (call.label, bool(call.is_shadow), call.model, call.verdict) for call in survey.calls
    ).items():
        right, wrong = outcome_of(label, verdict)
        own = {"detections": 1, "judged": right + wrong, "right": right, "unsure": bool(verdict) - right - wrong}
        tallies.setdefault((label, is_shadow, model), Counter()).update(
            {name: count * one for name, one in own.items()}
        )
    rows: list[Row] = []
    for (label, is_shadow, model), tally in sorted(tallies.items()):
        if label in labels or is_shadow:
            row: Row = {"label": label, "basis": SHADOW if is_shadow else JUDGED, "model": model or NA, **tally}
            if judged := tally["judged"]:
                row |= estimate([Counts(judged, judged, 0, judged, tally["right"])])
            rows.append(row)
    for band in survey.sampled_precision["rows"] if survey.sampled_precision else ():
        if band["label"] in labels:
            row = {"basis": SAMPLE, "from_score": band["threshold"], "detections": band["events"]}
            row |= {"judged": band["counted"], "unsure": band["unsure"], "label": band["label"]}
            rows.append(row | {name: band[name] for name in COLUMNS[-3:] if band[name] is not None})
    return [dict.fromkeys(COLUMNS, NA) | row for row in rows]


def best_estimate(rows: list[Row], label: str) -> Row | None:
    """The random sample's if it covers every band of scores, and otherwise the plain share of the commonest model."""
    sampled = [row for row in rows if (row["label"], row["basis"]) == (label, SAMPLE)][:1]
    plain = sorted((row for row in rows if (row["label"], row["basis"]) == (label, JUDGED)), key=lambda r: -r["judged"])
    if all(row["judged"] == row["detections"] for row in plain):
        sampled = []
    return next((row for row in (*sampled, *plain) if row["precision"] != NA), None)
