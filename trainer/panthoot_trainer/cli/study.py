import logging
import sys
from pathlib import Path
from typing import Annotated

from typer import BadParameter, Context, Option, Typer

from panthoot_edge.cli.options import Config, DateOrder
from panthoot_edge.common.errors import needs_extra
from panthoot_trainer.cli import options

app = Typer()
log = logging.getLogger(__name__)


@app.command()
def study(
    context: Context,
    data: options.Data,
    out: options.OutFolder = Path("study"),
    test: Annotated[
        Path | None, Option(metavar="DATA", help="Labelled sound to test on. [default: some days of DATA]")
    ] = None,
    sizes: Annotated[str, Option(metavar="N,N,...", help="How many examples of each label to try.")] = "1,2,3,5,10,20",
    draws: Annotated[
        int, Option(min=1, max=1000, metavar="N", help="How often to try each number, with other examples.")
    ] = 5,
    band: options.Band = None,
    backbone: options.Backbone = None,
    recipe: options.Recipe = None,
    noise: options.Noise = None,
    seed: options.Seed = None,
    label_column: options.LabelColumn = None,
    folders_are_classes: options.FoldersAreClasses = None,
    date_order: DateOrder = None,
    label_map: options.LabelMap = None,
    config: Config = None,
) -> None:
    """Show how many examples a sonotype model needs."""
    from panthoot_edge.common.rows import write_rows

    if not all(size.strip().isdecimal() and int(size) for size in sizes.split(",")):
        raise BadParameter("write whole numbers, such as 3,5,10", param_hint="--sizes")
    settings = options.train_settings(context, config, model="sonotype")
    datasets = [options.dataset_of(sources, settings) for sources in ([data, [test]] if test else [data])]
    with needs_extra("train"):
        from panthoot_trainer.sonotypes import study as studying

        tested = datasets[1].examples if test else []
        rows = studying.study(datasets[0].examples, tested, [int(size) for size in sizes.split(",")], draws, settings)
    write_rows(rows, list(rows[0]), "table", sys.stdout)
    log.info("UAR is the share that is named right, averaged over the labels; uar_sd is its spread between draws.")
    log.info("'Transfer' builds on a network that has learnt from pictures, and 'augmentation' adds altered copies.")
    log.info(
        "The table is in %s. Next, to see where more examples stop helping, open %s.", *studying.write_study(rows, out)
    )
    options.report_left_out(line for dataset in datasets for line in dataset.unreadable)
