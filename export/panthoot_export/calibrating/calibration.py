"""A calibration, as the review page uses it: rounds of alerts to judge, and at their end a model file."""

import threading
from collections import Counter
from collections.abc import Sequence
from datetime import timedelta
from itertools import chain, zip_longest
from pathlib import Path

import onnx

from panthoot_edge.archive import judged as tables
from panthoot_edge.archive.search_loop import Judged, Report, Standing, Stretch, Trained
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.common.files import write_durably
from panthoot_edge.common.labels import UNSURE, is_unsure
from panthoot_edge.detect.card import CALIBRATED_HOURS, ModelCard
from panthoot_edge.detect.model import Model
from panthoot_edge.detect.summary import summary
from panthoot_edge.tables.boxes import Box
from panthoot_edge.tables.verdicts import Verdict, spelt_like
from panthoot_export.calibrating.site import Site
from panthoot_export.calibrating.threshold import Finding, Given, ThresholdSearch, by_recording
from panthoot_export.calibrating.verdict_file import VerdictFile
from panthoot_export.model_file import with_card
from panthoot_trainer.data.examples import Recording
from panthoot_trainer.data.seen import joined, seen_in
from panthoot_trainer.evaluation.alerts import alarm_s, false_alert_rate

MOST_LABELS = 30
ENOUGH_FALSE_ALERTS = 5
"""For each label. More audio than would hold these costs verdicts, and tells little more."""


def enough_s(model: Model, per_day: float) -> float:
    """How much audio is wanted. Refuses a model that cannot be calibrated."""
    if not model.card.can_detect:
        raise PanthootError(f"{model.name} raises no alerts, so it has no thresholds to set")
    if len(model.card.targets) > MOST_LABELS:
        raise PanthootError(f"{model.name} has over {MOST_LABELS} labels; keep fewer, with `import --labels`")
    return max(CALIBRATED_HOURS * 3600, ENOUGH_FALSE_ALERTS * len(model.card.targets) / per_day * 86400)


class Calibration:
    """The station's allowance is shared evenly among its labels."""

    def __init__(self, model: Model, site: Site, per_day: float, file: VerdictFile, out: Path) -> None:
        self.file, self._model, self._site, self._out = file, model, site, out
        self._listened_s = sum(scores.listened_s for scores in site.values())
        allowed = per_day * self._listened_s / 86400 / len(model.card.targets)
        self._searches = [ThresholdSearch(model, label, site, allowed) for label in model.card.targets]
        self._recordings = {scores.id: recording for recording, scores in site.items()}
        self._asked: dict[tuple[str, float, float], str] = {}
        self._lock = threading.RLock()

    def take(self, rows: Sequence[tables.Judged]) -> int:
        """Verdicts from elsewhere. Gives how many are on this audio."""
        paths = {recording.path: recording for recording in self._site}
        own = [
            self._row(paths[path], verdict)
            for path, verdicts in tables.by_file(rows, list(paths)).items()
            if isinstance(path, Path)
            for verdict in verdicts
        ]
        with self._lock:
            self.file.put(own)
        return len(own)

    def wanted(self, count: int) -> list[tables.Judged]:
        """The next alerts to judge, as rows without a verdict."""
        return [self._row(self._recordings[own.recording], Verdict(_box(own), "")) for own in self.next(count)]

    def standing(self) -> Standing:
        findings, front = self._findings(), self._model.card.front_end
        if is_open := any(finding.wanted for finding in findings.values()):
            advice = "These are the alerts that decide the thresholds. Go on until no more are offered."
        else:
            advice = self._problem(findings) or "That is enough to set the thresholds."
        return Standing(
            self._model.card.targets,
            (front.low_hz, front.high_hz),
            len(self._site),
            self._listened_s / 3600,
            dict(Counter(own.verdict for own in self.verdicts())),
            advice,
            can_train=not (is_open or self._problem(findings)),
        )

    def examples(self) -> list[Stretch]:
        return []

    def next(self, count: int) -> list[Stretch]:
        with self._lock:
            in_turns = chain(*zip_longest(*(finding.wanted for finding in self._findings(count).values())))
            found = {
                (own.recording, own.start_s, own.end_s): own
                for own in (self._stretch(a.recording, a.shown, a.event.score) for a in in_turns if a)
            }
            self._asked |= {key: own.label for key, own in found.items()}
            return list(found.values())[:count]

    def judge(self, recording: str, start_s: float, end_s: float, verdict: str, box: Box | None = None) -> Judged:
        heard = UNSURE if is_unsure(verdict) else spelt_like(verdict, self._model.labels)
        asked = self._put(recording, start_s, end_s, heard, box)
        return Judged(self._stretch(self._recordings[recording], asked), heard, box)

    def take_back(self, recording: str, start_s: float, end_s: float) -> None:
        self._put(recording, start_s, end_s, "", None)

    def verdicts(self) -> list[Judged]:
        return [
            Judged(
                self._stretch(self._recordings[own.recording], own.verdict.asked), own.verdict.heard, own.verdict.drawn
            )
            for own in self.file.rows
            if own.recording in self._recordings
        ]

    def file_of(self, recording: str) -> Path:
        return self._recordings[recording].path

    def make_model(self, report: Report = lambda *_: None) -> Trained:
        findings = self._findings()
        if any(finding.wanted for finding in findings.values()):
            raise PanthootError(f"more alerts need a verdict; run this again to go on from those in {self.file.path}")
        if problem := self._problem(findings):
            raise PanthootError(problem)
        card = self._card(findings)
        write_durably(self._out, with_card(onnx.load_from_string(self._model.content), card))
        return Trained(self._out, tuple(summary(card)))

    def close(self) -> None:
        """Every verdict is on the disk already."""

    def _card(self, findings: dict[str, Finding]) -> ModelCard:
        card, false = self._model.card, [alert for finding in findings.values() for alert in finding.false]
        validation = {
            "events": {label: {"confirmed": own.calls, "lost": own.calls_lost} for label, own in findings.items()},
            "false_alarm_s": round(sum(map(alarm_s, by_recording(false))), 2),
            "false_alerts_on": "site audio, by verdicts",
        }
        update = {
            "rules": {
                label: rule.model_copy(update={"threshold": findings[label].threshold})
                for label, rule in card.rules.items()
            },
            "false_alerts": false_alert_rate(len(false), self._listened_s),
            "calibrated": self._listened_s >= CALIBRATED_HOURS * 3600,
            "seen": joined(card.seen, seen_in(self._site)),
            "validation": card.validation | validation,
        }
        return card.model_copy(update=update)

    def _problem(self, findings: dict[str, Finding]) -> str:
        problems = " ".join(finding.problem for finding in findings.values() if finding.problem)
        remedy = f"So no model is written. Allow more false alerts, or train again with {self.file.path} as more data."
        return problems and f"{problems} {remedy}"

    def _findings(self, most_wanted: int = 1) -> dict[str, Finding]:
        with self._lock:
            given = self._given()
            return {search.label: search.finding(given, most_wanted) for search in self._searches}

    def _given(self) -> Given:
        given: dict[Recording, list[Verdict]] = {}
        for own in self.file.rows:
            if own.recording in self._recordings:
                given.setdefault(self._recordings[own.recording], []).append(own.verdict)
        return given

    def _put(self, recording: str, start_s: float, end_s: float, heard: str, drawn: Box | None) -> Box:
        with self._lock:
            labels = {
                (own.stretch.recording, own.stretch.start_s, own.stretch.end_s): own.stretch.label
                for own in self.verdicts()
            }
            self._asked = labels | self._asked
            asked = Box(start_s, end_s, self._asked[recording, start_s, end_s])
            self.file.put([self._row(self._recordings[recording], Verdict(asked, heard, drawn))])
            return asked

    def _row(self, recording: Recording, verdict: Verdict) -> tables.Judged:
        return tables.Judged(str(recording.path.absolute()), self._site[recording].id, verdict)

    def _stretch(self, recording: Recording, box: Box, score: float | None = None) -> Stretch:
        own = self._site[recording]
        clock = own.started and own.started + timedelta(seconds=box.start_s)
        return Stretch(own.id, recording.path, box.start_s, box.end_s, box.label, score, recording.site, clock)


def _box(stretch: Stretch) -> Box:
    return Box(stretch.start_s, stretch.end_s, stretch.label)
