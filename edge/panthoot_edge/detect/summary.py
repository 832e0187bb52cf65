"""A model card in words."""

from collections.abc import Iterator

from panthoot_edge.detect.card import CALIBRATED_HOURS, ModelCard, state_false_alerts
from panthoot_edge.report.text import printable


def summary(card: ModelCard) -> list[str]:
    return [printable(line) for line in _lines(card)]


def _lines(card: ModelCard) -> Iterator[str]:
    front, events = card.front_end, card.validation.get("events")
    yield f"{card.kind}, {card.precision}, {front.low_hz:g}-{front.high_hz:g} Hz"
    if card.sonotypes:
        yield f"{len(card.labels)} sonotypes in {len({*card.sonotypes.taxa.values()})} groups; it raises no alerts"
        yield from filter(None, [card.notes])
        return
    for label, rule in card.rules.items():
        found = events.get(label) if isinstance(events, dict) else None
        checked = (
            isinstance(found, dict)
            and found.get("calls")
            and f"found {found['found']} of {found['calls']} validation calls"
        )
        yield f"  {label}: alerts when {rule.average_s:g} s average {rule.threshold:g}; {checked or 'not validated'}"
    yield state_false_alerts(card.false_alerts, card.validation.get("false_alarm_s"))
    if not card.calibrated:
        yield f"uncalibrated: export it with {CALIBRATED_HOURS} h or more of --site-audio before anyone relies on it"
    if not card.can_detect:
        yield "it has no 'background' class, so it serves `predict` but not `listen` or `scan`"
    if card.notes:
        yield card.notes
