"""A model card in words."""

from collections.abc import Iterator
from itertools import islice

from pydantic import JsonValue

from panthoot_edge.common.text import printable
from panthoot_edge.common.wording import counted
from panthoot_edge.detect.card import CALIBRATED_HOURS, FalseAlerts, ModelCard

SHOWN = 30
CALIBRATE = f"run `panthoot calibrate` on {CALIBRATED_HOURS} hours or more of your site's recordings"


def summary(card: ModelCard) -> list[str]:
    return [printable(line) for line in (*_lines(card), card.notes) if line]


def state_false_alerts(rate: FalseAlerts | None, false_alarm_s: JsonValue = None) -> str:
    """A count alone flatters a detector that is stuck on, so the time in false alarm goes with it where it is known."""
    if not rate:
        return "Its false alerts have not been counted, so there could be any number."
    length = f"{rate.hours:,.1f} hours" if rate.hours >= 2 else f"{round(rate.hours * 60, 1):g} minutes"
    most = _roughly(rate.upper_per_day)
    if not rate.count:
        return f"It raised no false alert in {length} of sound. That still leaves room for as many as {most} a day."
    said = (
        f"It raised {counted(rate.count, 'false alert')} in {length} of sound. "
        f"That is about {_roughly(rate.per_day)} a day, and could be as many as {most}."
    )
    if not isinstance(false_alarm_s, int | float):
        return said
    share = false_alarm_s / rate.hours / 3600
    return f"{said} It was in false alarm for {false_alarm_s:,.0f} s, or {100 * share:.2f} % of the time."


def _roughly(per_day: float) -> str:
    return f"{per_day:,.0f}" if per_day >= 10 else f"{per_day:.2g}"


def _lines(card: ModelCard) -> Iterator[str]:
    front = card.front_end
    yield f"It is a model of the kind {card.kind} ({card.precision}), and hears {front.low_hz:g}-{front.high_hz:g} Hz."
    if card.sonotypes:
        groups = counted(len({*card.sonotypes.taxa.values()}), "group")
        yield f"It names {counted(len(card.labels), 'sonotype')} in {groups}, and raises no alerts."
        return
    if card.origin:
        yield f"It was imported from {card.origin.name}" + f" ({card.origin.url})" * bool(card.origin.url) + "."
        yield f"Its licence: {card.origin.licence}"
        yield f"It scores {front.timing.window_s:g} s at {front.sample_rate} Hz, every {front.timing.step_s:g} s."
    if card.labels:
        yield from _alerts(card)
    else:
        yield "It gives only embeddings, and raises no alerts."


def _alerts(card: ModelCard) -> Iterator[str]:
    events = card.validation.get("events")
    yield "It scores each sound from 0 to 1, and raises an alert of"
    for label, rule in islice(card.rules.items(), SHOWN):
        found = events.get(label) if isinstance(events, dict) else None
        checked = _checked(found) if isinstance(found, dict) else ""
        yield f"  {label} when its score averages {rule.threshold:g} or more over {rule.average_s:g} s.{checked}"
    if len(card.rules) > SHOWN:
        yield f"  and {len(card.rules) - SHOWN:,} more labels, which `panthoot info --json` lists."
    yield state_false_alerts(card.false_alerts, card.validation.get("false_alarm_s"))
    if not card.calibrated:
        yield "It is uncalibrated: nobody has counted its false alerts over a whole day."
        yield f"Before anyone relies on it, {CALIBRATE}."
    if not card.can_detect:
        yield "It has no 'background' class, so it serves `predict` but not `listen` or `scan`."
    if card.origin and not card.can_detect:
        yield "Import it with --labels, to name those that should alert."


def _checked(found: dict[str, JsonValue]) -> str:
    if "confirmed" in found:
        lost = f", and about {found['lost']} more are now too faint for it" if found.get("lost") else ""
        return f" {found['confirmed']} calls were confirmed at the site{lost}."
    if found.get("calls"):
        return f" It found {found['found']} of {found['calls']} calls that it had not learnt."
    return " No call was left over to check that on."
