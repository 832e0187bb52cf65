"""Which events a verdict speaks for. It belongs to a stretch of a recording, whichever model found that."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from panthoot_edge.common.labels import BACKGROUND, UNSURE, is_background, is_unsure
from panthoot_edge.tables.boxes import Box
from panthoot_edge.tables.table import Row, Table, tidy

CONTEXT_S = 3
"""A reviewer also hears this much before and after a stretch."""
LONGEST_S = 30
"""Of a longer stretch, a reviewer is shown only this much."""
_SAME_S = 0.011
_YES = ("yes", "y", "true", "1", "confirmed", "confirm", "correct", "right", "ok", "tp")
_NO = ("no", "n", "false", "0", "rejected", "reject", "incorrect", "wrong", "fp", "none", "no call")
_NOT_SURE = ("unsure", "not sure", "uncertain", "maybe", "unknown")
_NOT_YET = ("", "na", "n/a", "nan", "null", "-", "unreviewed")


@dataclass(frozen=True)
class Verdict:
    asked: Box
    """The stretch, with the label that was proposed for it: background where nothing was found."""
    heard: str
    """A label, `BACKGROUND` or `UNSURE`."""
    drawn: Box | None = None
    """Where the call lies, if the reviewer drew that."""

    @property
    def part(self) -> Box:
        """All that it says anything about."""
        start_s = self.asked.start_s
        return self.drawn or Box(start_s, min(self.asked.end_s, start_s + LONGEST_S), self.heard)


def spelt_like(heard: str, labels: Iterable[str]) -> str:
    """`Gibbon` is `gibbon`, if that is among the labels. The first that fits wins."""
    heard = tidy(heard)
    return next((label for label in (BACKGROUND, *labels) if label.casefold() == heard.casefold()), heard)


def verdict_reader(table: Table, label_column: str | None = "label") -> Callable[[Row], str | None]:
    """Gives what a row's `verdict` says was heard, or None if it has none. People also write yes and no there."""
    labels = {tidy(row[label_column or ""]).casefold() for row in table.rows} - {""}

    def read(row: Row) -> str | None:
        label, cell = tidy(row[label_column or ""]), tidy(row["verdict"])
        if (word := cell.casefold()) not in labels:
            if word in _NOT_YET:
                return None
            if word in _NOT_SURE:
                return UNSURE
            if word in _YES + _NO and (not label or is_background(label)):
                raise row.error(f"no call was proposed here, so {cell!r} is unclear; write a label, or background")
            if word in _YES + _NO:
                return label if word in _YES else BACKGROUND
        return spelt_like(cell, [label])

    return read


def verdicts_for(events: Sequence[Box], verdicts: Sequence[Verdict]) -> list[Verdict | None]:
    """The verdict, if any, that speaks for each event of one recording. Of two that fit alike, the later one does.

    Calls overlap, so a verdict that has an event of its own says nothing about the others.
    """
    found: list[Verdict | None] = [None] * len(events)
    for fits in (_is_on, _is_of_its_label, _is_of_another_label):
        taken = set(found)
        for verdict in (verdict for verdict in reversed(verdicts) if verdict not in taken):
            first_s, last_s = verdict.asked.start_s - CONTEXT_S, verdict.asked.end_s + CONTEXT_S
            for place, event in enumerate(events):
                if event.start_s <= last_s and first_s <= event.end_s and not found[place] and fits(verdict, event):
                    found[place] = verdict
    return found


def shared_s(one: Box, other: Box) -> float:
    return min(one.end_s, other.end_s) - max(one.start_s, other.start_s)


def mostly_overlap(one: Box, other: Box) -> bool:
    """At least half of the shorter one lies in the other."""
    return shared_s(one, other) >= min(one.end_s - one.start_s, other.end_s - other.start_s) / 2


def _is_on(verdict: Verdict, event: Box) -> bool:
    asked = verdict.asked
    has_end = asked.end_s > asked.start_s
    apart_s = max(abs(asked.start_s - event.start_s), abs(asked.end_s - event.end_s) * has_end)
    return apart_s < _SAME_S and asked.label.casefold() == event.label.casefold()


def _is_of_its_label(verdict: Verdict, event: Box) -> bool:
    """One call makes an event right, however long. It is wrong only if the reviewer heard as much of it as is shown."""
    label = event.label.casefold()
    if is_background(label):
        return False
    if verdict.heard.casefold() == label:
        return mostly_overlap(verdict.part, event)
    return verdict.asked.label.casefold() == label and _was_heard(event, verdict)


def _is_of_another_label(verdict: Verdict, event: Box) -> bool:
    if is_background(event.label) or is_unsure(verdict.heard) or not _was_heard(event, verdict):
        return False
    part = verdict.part
    return is_background(verdict.heard) or shared_s(part, event) >= (part.end_s - part.start_s) / 2


def _was_heard(event: Box, verdict: Verdict) -> bool:
    shown, heard = (Verdict(stretch, "").part for stretch in (event, verdict.asked))
    inside = heard.start_s - CONTEXT_S <= shown.start_s and shown.end_s <= heard.end_s + CONTEXT_S
    return inside and mostly_overlap(heard, shown)
