"""A model card in words."""

from collections.abc import Iterator
from itertools import islice

from panthoot_edge.common.text import printable
from panthoot_edge.detect.card import CALIBRATED_HOURS, ModelCard, state_false_alerts

SHOWN = 30


def summary(card: ModelCard) -> list[str]:
    return [printable(line) for line in _lines(card)]


def _lines(card: ModelCard) -> Iterator[str]:
    front, events = card.front_end, card.validation.get("events")
    yield f"{card.kind}, {card.precision}, {front.low_hz:g}-{front.high_hz:g} Hz"
    if card.origin:
        yield f"imported from {card.origin.name}" + f" ({card.origin.url})" * bool(card.origin.url)
        yield f"licence: {card.origin.licence}"
    if card.sonotypes:
        yield f"{len(card.labels)} sonotypes in {len({*card.sonotypes.taxa.values()})} groups; it raises no alerts"
        yield from filter(None, [card.notes])
        return
    if card.origin:
        yield f"it hears {front.timing.window_s:g} s at {front.sample_rate} Hz, every {front.timing.step_s:g} s"
    if not card.labels:
        yield "it gives only embeddings, and raises no alerts"
        yield from filter(None, [card.notes])
        return
    for label, rule in islice(card.rules.items(), SHOWN):
        found = events.get(label) if isinstance(events, dict) else None
        checked = (
            isinstance(found, dict)
            and found.get("calls")
            and f"found {found['found']} of {found['calls']} validation calls"
        )
        yield f"  {label}: alerts when {rule.average_s:g} s average {rule.threshold:g}; {checked or 'not validated'}"
    if len(card.rules) > SHOWN:
        yield f"  and {len(card.rules) - SHOWN:,} more labels, which `panthoot info --json` lists"
    yield state_false_alerts(card.false_alerts, card.validation.get("false_alarm_s"))
    if not card.calibrated and card.origin:
        yield "uncalibrated: scan some of the site's own sound, and check its alerts, before anyone relies on it"
    elif not card.calibrated:
        yield f"uncalibrated: export it with {CALIBRATED_HOURS} h or more of --site-audio before anyone relies on it"
    if not card.can_detect:
        yield "it has no 'background' class, so it serves `predict` but not `listen` or `scan`"
    if card.origin and not card.can_detect:
        yield "import it with --labels, to name those that should alert"
    if card.notes:
        yield card.notes
