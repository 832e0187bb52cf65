"""One HTML file that needs nothing else."""

import base64
import io
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from matplotlib.ticker import MaxNLocator

from panthoot_edge.archive.placing import for_the_eye, later
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.common.labels import is_background
from panthoot_edge.detect.model import Model
from panthoot_trainer.evaluation.figures import in_words
from panthoot_trainer.evaluation.mistakes import Mistake, picture_and_sound, worst_mistakes
from panthoot_trainer.evaluation.scoring import ScoredRecording
from panthoot_trainer.plots import figure

MOST_LABELS = 30
"""With more, the confusion matrix becomes a list of its largest entries, and only the weakest curves are drawn."""


def report_html(model: Model, results: dict[str, Any], scored: Sequence[ScoredRecording]) -> str:
    files, events, training = results["files"], results["events"], results["model"]["training"]
    history, grid = training.get("history"), training.get("grid")
    has_trade = events and any(own.get("curve") for own in events["labels"].values())
    return _template("report.html").render(
        **{"windows": None, "taxa": None} | results,
        mistakes=_playable(worst_mistakes(model, scored), model),
        trade=has_trade and _svg(lambda axes: _draw_trade(axes, model, events)),
        confusions=files and _largest_confusions(model.labels, files["confusion"]),
        curves=files and _svg(lambda axes: _draw_curves(axes, files["labels"])),
        learning=history and _svg(lambda axes: _draw_learning(axes, history), (1, 2)),
        grid=grid,
        most_labels=MOST_LABELS,
    )


def comparison_html(models: Sequence[Model], results: dict[str, Any], alone: Sequence[Sequence[Mistake]]) -> str:
    """`alone` are the calls that only the old model finds, and those that only the new one does."""
    return _template("comparison.html").render(**results, played=list(map(_playable, alone, models)))


def _template(name: str) -> Template:
    environment = Environment(loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined)
    environment.filters["figure"] = in_words
    return environment.get_template(name)


def _playable(mistakes: Sequence[Mistake], model: Model) -> list[dict[str, Any]]:
    found = []
    for mistake in mistakes:
        with suppress(PanthootError):
            picture, sound, start_s, end_s = picture_and_sound(mistake, model)
            media = {"picture": _data_uri(picture, "image/png"), "sound": _data_uri(sound, "audio/flac")}
            where = {"file": mistake.recording.path.name, "start_s": start_s, "end_s": end_s}
            where |= {"site": mistake.recording.site, "clock": for_the_eye(later(mistake.recording.clock, start_s))}
            found.append({"what": mistake.what} | where | media)
    return found


def _draw_trade(axes: Any, model: Model, events: dict[str, Any]) -> None:
    key = "false_per_day" if events["false_alerts"] else "false"
    drawn = {label: own for label, own in events["labels"].items() if own.get("curve")}
    lines = []
    for label, own in list(drawn.items())[:10]:
        false, found = own["curve"][key], np.divide(own["curve"]["found"], own["calls"])
        lines += axes.plot(false, found)
        now = own["curve"]["threshold"].index(model.card.rules[label].threshold)
        axes.plot(false[now], found[now], "o", color=lines[-1].get_color(), clip_on=False)
    least = min((count for own in drawn.values() for count in own["curve"][key] if count), default=1)
    axes.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(least)), linscale=0.3)
    axes.xaxis.set_major_formatter("{x:,.0f}")
    name = "false alerts a day" if events["false_alerts"] else "false alerts"
    axes.set(xlabel=name, ylabel="share of calls found", xlim=(0, None), ylim=(0, 1.02))
    axes.legend(lines, list(drawn)[:10], loc="lower right")


def _data_uri(content: bytes, kind: str) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def _svg(draw: Callable[[Any], None], grid: tuple[int, int] = (1, 1)) -> str:
    with figure(out := io.BytesIO(), (4.2 * grid[1] + 1, 3.2), grid, "svg") as axes:
        draw(axes)
    return _data_uri(out.getvalue(), "image/svg+xml")


def _draw_curves(axes: Any, labels: dict[str, Any]) -> None:
    drawn = [label for label, own in labels.items() if own["count"] and not is_background(label)]
    drawn = sorted(sorted(drawn, key=lambda label: labels[label]["ap"]["value"])[:10])
    curves = [labels[label]["curve"] for label in drawn]
    lines = [axes.step([0, *c["recall"]], [c["precision"][0], *c["precision"]])[0] for c in curves]
    axes.set(xlabel="recall", ylabel="precision", xlim=(0, 1.02), ylim=(0, 1.02))
    axes.legend(lines, drawn, loc="lower left")


def _draw_learning(axes: Any, history: list[dict[str, float]]) -> None:
    epochs = np.arange(1, len(history) + 1)
    for own, key, name in (
        (0, "loss", "training windows"),
        (0, "validation_loss", "validation files"),
        (1, "validation_f1", ""),
    ):
        axes[own].plot(epochs, [epoch[key] for epoch in history], marker="o", label=name)
    for own, name in zip(axes, ("loss", "validation F1"), strict=True):
        own.set(xlabel="epoch", ylabel=name)
        own.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes[0].legend()


def _largest_confusions(labels: Sequence[str], matrix: list[list[int]]) -> list[tuple[int, str, str]]:
    wrong = [
        (count, labels[i], labels[j]) for i, row in enumerate(matrix) for j, count in enumerate(row) if count and i != j
    ]
    return sorted(wrong, reverse=True)[:MOST_LABELS]
