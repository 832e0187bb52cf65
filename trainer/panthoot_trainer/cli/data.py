import logging
from pathlib import Path
from typing import Annotated

from typer import Context, Option, Typer

from panthoot_edge.cli.options import AudioArguments, Config, DateOrder, Timezone
from panthoot_edge.common.errors import needs_extra
from panthoot_edge.common.wording import counted, say_next
from panthoot_trainer.cli import options

app = Typer(help="Look at, cut and mix labelled sound.", no_args_is_help=True, rich_markup_mode=None)
log = logging.getLogger(__name__)


@app.command()
def inspect(
    context: Context,
    data: options.Data,
    label_column: options.LabelColumn = None,
    folders_are_classes: options.FoldersAreClasses = None,
    deployments: options.Deployments = None,
    timezone: Timezone = None,
    date_order: DateOrder = None,
    label_map: options.LabelMap = None,
    unmarked: options.Unmarked = None,
    config: Config = None,
) -> None:
    """Count the examples of each label, and find problems."""
    from panthoot_edge.common.text import printable
    from panthoot_trainer.data.discover import load_dataset
    from panthoot_trainer.tools.inspection import inspection

    dataset = load_dataset(data, options.train_settings(context, config))
    print(*map(printable, inspection(dataset)), sep="\n")
    say_next("to learn from these examples", "train", *data, *options.reading_flags(context), "--out", "run")
    options.report_left_out(dataset.unreadable)


@app.command()
def clips(
    context: Context,
    data: options.Data,
    out: options.OutFolder,
    margin_s: Annotated[
        float | None,
        Option(min=0, max=60, metavar="SECONDS", help="Audio to keep on either side. [default: 0; 3 for detections]"),
    ] = None,
    label_column: options.LabelColumn = None,
    folders_are_classes: options.FoldersAreClasses = None,
    deployments: options.Deployments = None,
    timezone: Timezone = None,
    date_order: DateOrder = None,
    label_map: options.LabelMap = None,
    unmarked: options.Unmarked = None,
    config: Config = None,
) -> None:
    """Cut each marked call out as a clip. From the results of `scan`, it cuts each detection."""
    from panthoot_edge.tables.verdicts import CONTEXT_S
    from panthoot_trainer.tools.clips import cut_clips
    from panthoot_trainer.tools.detection_clips import are_detections, cut_detections

    settings, left_out = options.train_settings(context, config), list[str]()
    if are_detections(data, settings):
        count, table = cut_detections(data, out, CONTEXT_S if margin_s is None else margin_s, settings, left_out)
        log.info("%s has %s. Their sites, times and scores are in %s.", out, counted(count, "clip"), table)
        say_next("once its column `verdict` is filled in, to learn from them", "train", table, "--out", "run")
    else:
        dataset = options.dataset_of(data, settings)
        (count, table), left_out = cut_clips(dataset, out, margin_s or 0), dataset.unreadable
        log.info("%s has %s, which %s lists.", out, counted(count, "clip"), table)
        say_next("to learn from them", "train", table, "--out", "run")
    options.report_left_out(left_out)


@app.command()
def condense(
    context: Context,
    audio: AudioArguments,
    out: options.OutFolder,
    band: options.Band = "100:2500",
    rise_db: Annotated[
        float, Option(min=0.5, metavar="DB", help="How many decibels louder than usual it must be.")
    ] = 6,
    margin_s: Annotated[float, Option(min=0, max=60, metavar="SECONDS", help="Audio to keep on either side.")] = 1,
) -> None:
    """Keep only the stretches where something happens. A table says where each came from."""
    from panthoot_edge.audio.finding import find_audio
    from panthoot_trainer.tools.condense import condense_all

    chosen = options.train_settings(context, None).band
    assert chosen is not None
    left_out = condense_all(find_audio(audio), out, chosen, rise_db, margin_s)
    say_next("once you have marked their calls in Raven or Audacity", "data", "inspect", out)
    options.report_left_out(left_out)


@app.command()
def synthesize(
    context: Context,
    data: options.Data,
    backgrounds: Annotated[Path, Option(metavar="DIR", help="The target forest's own sound, without the calls.")],
    out: options.OutFolder,
    snr_db: Annotated[
        str | None,
        Option(metavar="LOW:HIGH", help="How many decibels louder than the forest a call is. [default: 0:20]"),
    ] = None,
    copies: Annotated[int, Option(min=1, max=1000, metavar="N", help="How many mixtures to make of each example.")] = 4,
    band: options.Band = None,
    seed: options.Seed = None,
    label_column: options.LabelColumn = None,
    folders_are_classes: options.FoldersAreClasses = None,
    deployments: options.Deployments = None,
    timezone: Timezone = None,
    date_order: DateOrder = None,
    label_map: options.LabelMap = None,
    unmarked: options.Unmarked = None,
    config: Config = None,
) -> None:
    """Mix calls from one place into another forest's sound."""
    from panthoot_trainer.tools.synthesize import synthesize_all

    settings = options.train_settings(context, config)
    dataset = options.dataset_of(data, settings)
    count, table = synthesize_all(dataset, backgrounds, out, copies, settings)
    log.info("%s has %s, which %s lists.", out, counted(count, "mixture"), table)
    say_next("to learn from them", "train", table, "--out", "run")
    options.report_left_out(dataset.unreadable)


@app.command()
def preview(
    context: Context,
    data: options.Data,
    out: Annotated[Path, Option(metavar="FILE.png", help="The picture to write.")] = Path("preview.png"),
    label: Annotated[str | None, Option(metavar="NAME", help="The label to take the call from.")] = None,
    number: Annotated[int, Option(min=1, metavar="N", help="Which of its calls.")] = 1,
    noise: options.Noise = None,
    recipe: options.Recipe = None,
    band: options.Band = None,
    seed: options.Seed = None,
    label_column: options.LabelColumn = None,
    folders_are_classes: options.FoldersAreClasses = None,
    date_order: DateOrder = None,
    config: Config = None,
) -> None:
    """Draw a call as a sonotype model sees it. Beside it are the altered copies that it also learns from."""

    settings = options.train_settings(context, config, model="sonotype")
    with needs_extra("train"):
        from panthoot_trainer.sonotypes.preview import draw_preview

        example = draw_preview(options.dataset_of(data, settings).examples, label, number, settings, out)
    log.info("%s shows %s, beside its altered copies.", out, example)
    words = ("train", *data, *options.reading_flags(context), "--model", "sonotype", "--out", "run")
    say_next("if the copies still look like that call, to learn from them", *words)
