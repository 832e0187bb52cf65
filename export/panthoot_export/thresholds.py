"""Scoring validation and site audio with the exported graph, and writing what was found into its card."""

import logging
import math
from pathlib import Path

from pydantic import JsonValue

from panthoot_edge.common.arrays import Floats
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.common.labels import UNSURE, is_background
from panthoot_edge.common.progress import progress
from panthoot_edge.detect.card import CALIBRATED_HOURS, ModelCard
from panthoot_edge.detect.events import Event, events_in
from panthoot_edge.detect.model import Model
from panthoot_edge.features.band import HALF_SECONDS, STEP_S, WINDOW_S
from panthoot_export.calibrate import Evidence, choose_rule, rule_for_rate, verdicts_on
from panthoot_export.settings import ExportSettings
from panthoot_trainer.data.examples import Recording
from panthoot_trainer.data.loading import whole_files
from panthoot_trainer.data.seen import joined, seen_in
from panthoot_trainer.evaluation.alerts import STUCK_SHARE, alarm_s, covered_s, false_alert_rate
from panthoot_trainer.evaluation.scoring import scores_of, unknown_in
from panthoot_trainer.run import Heard, RunFolder, RunRecord, ValidationClip

log = logging.getLogger(__name__)


def calibrated_card(
    model: Model, run: RunFolder, record: RunRecord, settings: ExportSettings
) -> tuple[ModelCard, list[str]]:
    card, left_out = model.card, list[str]()
    settings.check_labels(card.targets, "the run")
    clips = (
        run.read_resampled()
        if record.is_resampled
        else [_heard(model, run, clip) for clip in progress(record.validation, "validating")]
    )
    site = _site_scores(model, settings.site_audio, left_out) if settings.site_audio else {}
    without_targets = list(site.values()) or [
        (clip.scores, clip.listened_s)
        for clip in clips
        if is_background(clip.label) and not unknown_in(clip.also, card.targets)
    ]
    quiet, quiet_s = [scores for scores, _ in without_targets], sum(seconds for _, seconds in without_targets)

    rules, found, false = {}, dict[str, JsonValue](), [list[Event]() for _ in quiet]
    for label in progress(card.targets, "choosing thresholds"):
        column = card.labels.index(label)
        calls = [clip.scores[:, column].tolist() for clip in clips if clip.label == label]
        others = [clip.scores for clip in clips if not {label, UNSURE} & {clip.label, *clip.also}]
        rule = choose_rule(
            Evidence(calls, [s for scores in others for s in scores[:, column].tolist()]), record.call_s[label]
        )
        rule = settings.applied_to(rule, label)
        recordings = [scores[:, column].tolist() for scores in quiet]
        if settings.false_alerts_per_day:  # the station's allowance is shared evenly among its labels
            rule = rule_for_rate(
                label, rule, recordings, settings.false_alerts_per_day * quiet_s / 86400 / len(card.targets)
            )
        for events, own_scores in zip(false, recordings, strict=True):
            events += events_in(own_scores, label, rule, HALF_SECONDS)
        figures = verdicts_on(calls, rule).figures()
        rules[label], found[label] = rule, {name: figures[name] for name in ("calls", "found", "median_delay_s")}

    rate, false_alarm_s = false_alert_rate(sum(map(len, false)), quiet_s), min(sum(map(alarm_s, false)), quiet_s)
    if false_alarm_s > STUCK_SHARE * quiet_s:
        log.warning(
            "the model is in false alarm for %.0f %% of the audio without targets; `panthoot scan` shows what it hears",
            100 * false_alarm_s / quiet_s,
        )
    validated_on = "the archive's background, by resampling" if record.is_resampled else "validation background"
    update = {
        "rules": rules,
        "seen": joined(card.seen, seen_in(site)) if settings.false_alerts_per_day else card.seen,
        "false_alerts": rate,
        "calibrated": quiet_s >= CALIBRATED_HOURS * 3600,
        "validation": {
            "events": found,
            "false_alarm_s": round(false_alarm_s, 2),
            "false_alerts_on": "site audio" if settings.site_audio else validated_on,
        },
    }
    return card.model_copy(update=update), left_out


def _heard(model: Model, run: RunFolder, clip: ValidationClip) -> Heard:
    """The scores of the windows that lie within background, or that touch a call."""
    scores, deaf = scores_of(model, run.validation / clip.file)
    reach_s, end_s = 0 if is_background(clip.label) else STEP_S, clip.lead_s + clip.duration_s
    first = min(max(0, math.ceil((clip.lead_s - reach_s) / STEP_S)), len(scores) - 1)
    last = math.floor((end_s + reach_s - WINDOW_S) / STEP_S)
    listened_s = covered_s([(clip.lead_s, end_s)], but=deaf)
    return Heard(clip.label, clip.also, scores[first : max(first, last) + 1], listened_s)


def _site_scores(model: Model, folder: Path, left_out: list[str]) -> dict[Recording, tuple[Floats, float]]:
    """Each recording's scores, and the seconds in which its microphone worked."""
    site = {}
    for example in progress(whole_files(folder, "", left_out), "scoring site audio"):
        try:
            scores, deaf = scores_of(model, example.recording.path)
            site[example.recording] = scores, covered_s([(0, example.duration_s)], but=deaf)
        except PanthootError as error:
            left_out.append(str(error))
    if not any(listened_s for _, listened_s in site.values()):
        reason = "it is all silence, as from a dead microphone" if site else left_out[-1]
        raise PanthootError(f"no site audio can be used: {reason}")
    return site
