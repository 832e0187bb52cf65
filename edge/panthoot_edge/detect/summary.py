"""A model card in words."""

from collections.abc import Iterator
from itertools import islice

from pydantic import JsonValue

from panthoot_edge.common.text import printable
from panthoot_edge.detect.card import CALIBRATED_HOURS, ModelCard, state_false_alerts

SHOWN = 30
CALIBRATE = f"run `panthoot calibrate` on {CALIBRATED_HOURS} h or more of the site's own sound"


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
        checked = _checked(found) if isinstance(found, dict) else None
        yield f"  {label}: alerts when {rule.average_s:g} s average {rule.threshold:g}; {checked or 'not validated'}"
    if len(card.rules) > SHOWN:
        yield f"  and {len(card.rules) - SHOWN:,} more labels, which `panthoot info --json` lists"
    yield state_false_alerts(card.false_alerts, card.validation.get("false_alarm_s"))
    if not card.calibrated:
        yield f"uncalibrated: before anyone relies on it, {CALIBRATE}"
    if not card.can_detect:
        yield "it has no 'background' class, so it serves `predict` but not `listen` or `scan`"
    if card.origin and not card.can_detect:
        yield "import it with --labels, to name those that should alert"
    if card.notes:
        yield card.notes


def _checked(found: dict[str, JsonValue]) -> str | None:
    if "confirmed" in found:
        lost = f", and about {found['lost']} more are now too faint for it" if found.get("lost") else ""
        return f"{found['confirmed']} calls were confirmed at the site{lost}"
    return f"found {found['found']} of {found['calls']} validation calls" if found.get("calls") else None
