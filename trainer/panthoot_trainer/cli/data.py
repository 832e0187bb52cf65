import logging
from pathlib import Path
from typing import Annotated

from typer import Context, Option, Typer

from panthoot_edge.cli.options import AudioArguments, Config, DateOrder
from panthoot_edge.common.errors import needs_extra
from panthoot_trainer.cli import options

app = Typer(help="Look at, cut and make training data.", no_args_is_help=True, rich_markup_mode=None)
log = logging.getLogger(__name__)


@app.command()
def inspect(
    context: Context,
    data: options.Data,
    label_column: options.LabelColumn = None,
    folders_are_classes: options.FoldersAreClasses = None,
    date_order: DateOrder = None,
    label_map: options.LabelMap = None,
    unmarked: options.Unmarked = None,
    config: Config = None,
) -> None:
    """Show the classes, durations, groups and problems that training would meet."""
    from panthoot_edge.common.text import printable
    from panthoot_trainer.data.discover import load_dataset
    from panthoot_trainer.tools.inspection import inspection

    dataset = load_dataset(data, options.train_settings(context, config))
    print(*map(printable, inspection(dataset)), sep="\n")
    options.report_left_out(dataset.unreadable)


@app.command()
def clips(
    context: Context,
    data: options.Data,
    out: options.OutFolder,
    margin_s: Annotated[float, Option(min=0, max=60, metavar="SECONDS", help="Audio to keep on either side.")] = 0,
    label_column: options.LabelColumn = None,
    folders_are_classes: options.FoldersAreClasses = None,
    date_order: DateOrder = None,
    label_map: options.LabelMap = None,
    unmarked: options.Unmarked = None,
    config: Config = None,
) -> None:
    """Cut each selection out into class folders, with a manifest."""
    from panthoot_trainer.tools.clips import cut_clips

    dataset = options.dataset_of(data, options.train_settings(context, config))
    log.info("wrote %d clips and %s", *cut_clips(dataset, out, margin_s))
    options.report_left_out(dataset.unreadable)


@app.command()
def condense(
    context: Context,
    audio: AudioArguments,
    out: options.OutFolder,
    band: options.Band = "100:2500",
    rise_db: Annotated[
        float, Option(min=0.5, metavar="DB", help="How far over its usual level the band must rise.")
    ] = 6,
    margin_s: Annotated[float, Option(min=0, max=60, metavar="SECONDS", help="Audio to keep on either side.")] = 1,
) -> None:
    """Keep only the stretches where something happens in a band, with a table that maps them back."""
    from panthoot_edge.audio.finding import find_audio
    from panthoot_trainer.tools.condense import condense_all

    chosen = options.train_settings(context, None).band
    assert chosen is not None
    options.report_left_out(condense_all(find_audio(audio), out, chosen, rise_db, margin_s))


@app.command()
def synthesize(
    context: Context,
    data: options.Data,
    backgrounds: Annotated[Path, Option(metavar="DIR", help="The target forest's own sound, without the calls.")],
    out: options.OutFolder,
    snr_db: Annotated[str | None, Option(metavar="LOW:HIGH", help="Signal-to-noise ratios. [default: 0:20]")] = None,
    copies: Annotated[int, Option(min=1, max=1000, metavar="N", help="Mixtures of each example.")] = 4,
    band: options.Band = None,
    seed: options.Seed = None,
    label_column: options.LabelColumn = None,
    folders_are_classes: options.FoldersAreClasses = None,
    date_order: DateOrder = None,
    label_map: options.LabelMap = None,
    unmarked: options.Unmarked = None,
    config: Config = None,
) -> None:
    """Mix calls and backgrounds from one place into another forest's sound."""
    from panthoot_trainer.tools.synthesize import synthesize_all

    settings = options.train_settings(context, config)
    dataset = options.dataset_of(data, settings)
    log.info("wrote %d mixtures and %s", *synthesize_all(dataset, backgrounds, out, copies, settings))
    options.report_left_out(dataset.unreadable)


@app.command()
def preview(
    context: Context,
    data: options.Data,
    out: Annotated[Path, Option(metavar="FILE.png")] = Path("preview.png"),
    label: Annotated[str | None, Option(metavar="NAME", help="The class to take the box from.")] = None,
    number: Annotated[int, Option(min=1, metavar="N", help="Which of its boxes.")] = 1,
    noise: options.Noise = None,
    recipe: options.Recipe = None,
    band: options.Band = None,
    seed: options.Seed = None,
    label_column: options.LabelColumn = None,
    folders_are_classes: options.FoldersAreClasses = None,
    date_order: DateOrder = None,
    config: Config = None,
) -> None:
    """Draw a box as the sonotype classifier sees it, beside its augmented copies."""

    settings = options.train_settings(context, config, model="sonotype")
    with needs_extra("train"):
        from panthoot_trainer.sonotypes.preview import draw_preview

        example = draw_preview(options.dataset_of(data, settings).examples, label, number, settings, out)
    log.info("drew %s in %s", example, out)
