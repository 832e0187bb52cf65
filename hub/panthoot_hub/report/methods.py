"""A paragraph for a paper's methods. It states only what the results, the recordings and the models' files tell."""

from collections.abc import Iterable, Iterator

from panthoot_edge import __version__
from panthoot_edge.common.errors import listed
from panthoot_edge.common.wording import counted
from panthoot_hub.report.counts import Counts
from panthoot_hub.report.settings import ReportSettings
from panthoot_hub.report.survey import Row, Survey, UsedModel
from panthoot_hub.report.verdicts import SAMPLE, best_estimate

CITATION = f"The Panthoot project. Panthoot: a streaming sound detector for field recorders, version {__version__}."


def methods(survey: Survey, counts: Counts, precision: list[Row], settings: ReportSettings) -> str:
    models = sorted(survey.models.items(), key=lambda pair: (pair[1].role != "detector", pair[0]))
    return " ".join(
        [
            *_effort(survey, counts),
            *(
                sentence
                for id, own in models
                for sentence in _model(id, own, counts.labels, is_first=id == models[0][0])
            ),
            *(sentence for label in counts.labels for sentence in _verdicts(label, counts, precision)),
            *(_occupancy(settings) if survey.effort_by_day else ()),
            f"The tables were made with Panthoot {__version__}.",
        ]
    )


def _effort(survey: Survey, counts: Counts) -> Iterator[str]:
    versions = f"Panthoot {_and(sorted(survey.versions))}".strip()
    span = f"from {counts.days[0]} to {counts.days[-1]}" if counts.days[1:] else f"on {counts.days[0]}"
    sites = {site for site, _, _ in survey.effort_by_day} or {call.site for call in survey.counted}
    hours = f"In all, {hours_in_words(sum(survey.effort_by_hour.values()) / 3600)} h of sound"
    hours = hours if survey.effort_by_hour else "Sounds"
    if survey.is_hub:
        by = f"stations that now run {versions}" if survey.versions else "stations that run Panthoot"
        yield f"{hours} from {counted(len(sites), 'site')}, {span}, were analysed in the field by {by}."
    elif survey.effort_by_hour:
        files = counted(survey.recordings, "recording")
        yield f"{hours} in {files} from {counted(len(sites), 'site')}, {span}, were analysed with {versions}."
    else:
        yield f"Recordings from {counted(len(sites), 'site')}, {span}, were analysed with {versions}."
    if survey.effort_by_hour:
        yield "Effort is the time in which the microphone gave a signal and that signal was analysed."
    if survey.zones:
        yield f"Days and hours follow {_and(sorted(survey.zones))}."


def _model(id: str, own: UsedModel, labels: list[str], *, is_first: bool) -> Iterator[str]:
    name = f"the model {own.name}" if own.name else "a model"
    name += f" (SHA-256 {own.sha256})" if own.sha256 else f" whose SHA-256 begins with {id}"
    if own.card and own.card.origin:
        name += f", imported from {own.card.origin.name}"
    if own.role == "confirmer":
        yield f"A detection was kept only if it was also heard by {name}."
    if own.role != "detector":
        return
    if card := own.card:
        front, timing = card.front_end, card.front_end.timing
        name += (
            f", which scores {timing.window_s:g} s of sound every {timing.step_s:g} s, "
            f"from {front.low_hz:,g} to {front.high_hz:,g} Hz"
        )
    yield f"{'Sounds' if is_first else 'Others'} were detected by {name}."
    for label in labels:
        thresholds, rule = sorted(own.thresholds.get(label, ())), card and card.rules.get(label)
        values = _and((f"{value:g}" for value in thresholds), "or")
        if len(thresholds) > 1:
            values += ", depending on the place and the date"
        if rule:
            reached = values or f"the threshold, which is {rule.threshold:g} in the model's file"
            yield (
                f"A detection of {label} began when its score, averaged over {rule.average_s:g} s, reached {reached}; "
                f"it ended once the score had stayed under {rule.release:.0%} of that for at least {rule.hold_s:g} s."
            )
        elif values:
            yield f"The threshold for {label} was {values}."


def _verdicts(label: str, counts: Counts, precision: list[Row]) -> Iterator[str]:
    total = counts.of(label)
    if not total.detections:
        yield f"There was no detection of {label}."
    elif (best := best_estimate(precision, label)) is None:
        yield f"Of {counted(total.detections, 'detection')} of {label}, none was confirmed or rejected on review."
    else:
        interval = f"{best['precision']:.3f} (95% Wilson interval {best['low']:.3f} to {best['high']:.3f})"
        yield (
            f"Of {counted(total.detections, 'detection')} of {label}, {total.rejected:,} "
            f"{'was' if total.rejected == 1 else 'were'} rejected on review and not counted."
        )
        if best["basis"] == SAMPLE:
            yield f"Precision, from a random sample of {best['judged']:,} stratified by score, was {interval}."
        else:
            whose = f" of the model {best['model']}" if best["detections"] < total.detections else ""
            chosen = "" if best["judged"] == best["detections"] else ", which need not be a random sample,"
            yield f"Precision among the {counted(best['judged'], 'reviewed detection')}{whose}{chosen} was {interval}."


def _occupancy(settings: ReportSettings) -> Iterator[str]:
    least = f"less than {settings.least_effort_h:g} h of" if settings.least_effort_h else "no"
    yield f"For detection histories, the days were pooled into occasions of {counted(settings.occasion_days, 'day')}."
    if settings.confirmed_only:
        yield "An occasion scored 1 with a confirmed detection, and 0 with no detection or only rejected ones."
    else:
        yield "An occasion scored 1 if it had a detection that was not rejected on review, and otherwise 0."
    others = ", or with detections that were neither confirmed nor rejected," * settings.confirmed_only
    yield f"An occasion with {least} effort{others} was treated as missing."


def hours_in_words(hours: float) -> str:
    return f"{hours:,.1f}" if hours >= 10 else f"{hours:.3g}"


def _and(words: Iterable[str], joint: str = "and") -> str:
    *first, last = list(words) or [""]
    return f"{listed(first, 20)} {joint} {last}" if first else last
