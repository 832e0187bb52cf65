"""Scoring validation and site audio with the exported graph, and writing what was found into its card."""

import logging
import math

from panthoot_edge.common.labels import UNSURE, is_background
from panthoot_edge.common.progress import progress
from panthoot_edge.detect.card import CALIBRATED_HOURS, ModelCard, Rule
from panthoot_edge.detect.events import events_in
from panthoot_edge.detect.model import Model
from panthoot_edge.features.band import STEP_S, WINDOW_S
from panthoot_export.calibrating.site import Site, score_site
from panthoot_export.rates import rule_for_rate, still_hears
from panthoot_export.rules import Evidence, Scores, choose_rule, verdicts_on
from panthoot_export.settings import ExportSettings
from panthoot_trainer.data.seen import joined, seen_in
from panthoot_trainer.evaluation.alerts import STUCK_SHARE, alarm_s, covered_s, false_alert_rate
from panthoot_trainer.evaluation.scoring import scores_of, unknown_in
from panthoot_trainer.run import Heard, RunFolder, RunRecord, ValidationClip

log = logging.getLogger(__name__)


def calibrated_card(
    model: Model, run: RunFolder, record: RunRecord, settings: ExportSettings
) -> tuple[ModelCard, list[str]]:
    card, timing, left_out = model.card, model.card.front_end.timing, list[str]()
    settings.check_labels(card.targets, "the run")
    clips = (
        run.read_resampled()
        if record.is_resampled
        else [_heard(model, run, clip) for clip in progress(record.validation, "validating")]
    )
    rules, calls = {}, dict[str, list[Scores]]()
    for label in progress(card.targets, "choosing thresholds"):
        column = card.labels.index(label)
        calls[label] = [clip.scores[:, column].tolist() for clip in clips if clip.label == label]
        others = [clip.scores for clip in clips if not {label, UNSURE} & {clip.label, *clip.also}]
        evidence = Evidence(calls[label], [s for scores in others for s in scores[:, column].tolist()], timing)
        rules[label] = settings.applied_to(choose_rule(evidence, record.call_s[label]), label)

    site = score_site(model, [settings.site_audio], left_out, workers=1) if settings.site_audio else {}
    if settings.false_alerts_per_day:
        for_rate = _rules_for_rate(card, rules, calls, site, settings.false_alerts_per_day)
        rules, site = (for_rate, site) if for_rate else (rules, {})
    without_targets = [(own.windows, own.listened_s) for own in site.values()] or [
        (clip.scores, clip.listened_s)
        for clip in clips
        if is_background(clip.label) and not unknown_in(clip.also, card.targets)
    ]
    quiet, quiet_s = [scores for scores, _ in without_targets], sum(seconds for _, seconds in without_targets)
    false = [
        [
            e
            for label in rules
            for e in events_in(scores[:, card.labels.index(label)].tolist(), label, rules[label], timing)
        ]
        for scores in quiet
    ]
    figures = {label: verdicts_on(calls[label], rule, timing).figures() for label, rule in rules.items()}
    found = {label: {name: figures[label][name] for name in ("calls", "found", "median_delay_s")} for label in rules}

    rate, false_alarm_s = false_alert_rate(sum(map(len, false)), quiet_s), min(sum(map(alarm_s, false)), quiet_s)
    if false_alarm_s > STUCK_SHARE * quiet_s:
        log.warning(
            "the model is in false alarm for %.0f %% of the audio without targets; `panthoot scan` shows what it hears",
            100 * false_alarm_s / quiet_s,
        )
    validated_on = "background, by resampling" if record.is_resampled else "validation background"
    update = {
        "rules": rules,
        "seen": joined(card.seen, seen_in(site)) if settings.false_alerts_per_day else card.seen,
        "false_alerts": rate,
        "calibrated": quiet_s >= CALIBRATED_HOURS * 3600,
        "validation": {
            "events": found,
            "false_alarm_s": round(false_alarm_s, 2),
            "false_alerts_on": "site audio" if site else validated_on,
        },
    }
    return card.model_copy(update=update), left_out


def _rules_for_rate(
    card: ModelCard, rules: dict[str, Rule], calls: dict[str, list[Scores]], site: Site, per_day: float
) -> dict[str, Rule] | None:
    """None if the site's alerts may be calls. The station's allowance is shared evenly among its labels."""
    allowed, found = per_day * sum(own.listened_s for own in site.values()) / 86400 / len(rules), {}
    timing = card.front_end.timing
    for label, rule in rules.items():
        recordings = [own.windows[:, card.labels.index(label)].tolist() for own in site.values()]
        if (new := rule_for_rate(rule, recordings, allowed, timing)) is None or not still_hears(
            new, rule, calls[label], timing
        ):
            log.warning(
                "the site audio raises %r alerts that may be real calls, and silencing them could make the model deaf. "
                "It keeps its validated thresholds and is uncalibrated; `panthoot calibrate` sets them from your "
                "verdicts on those alerts",
                label,
            )
            return None
        found[label] = new
    return found


def _heard(model: Model, run: RunFolder, clip: ValidationClip) -> Heard:
    """The scores of the windows that lie within background, or that touch a call."""
    scores, deaf = scores_of(model, run.validation / clip.file)
    reach_s, end_s = 0 if is_background(clip.label) else STEP_S, clip.lead_s + clip.duration_s
    first = min(max(0, math.ceil((clip.lead_s - reach_s) / STEP_S)), len(scores) - 1)
    last = math.floor((end_s + reach_s - WINDOW_S) / STEP_S)
    listened_s = covered_s([(clip.lead_s, end_s)], but=deaf)
    return Heard(clip.label, clip.also, scores[first : max(first, last) + 1], listened_s)
