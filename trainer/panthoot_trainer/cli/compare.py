from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option, Typer

from panthoot_edge.cli.options import Config, DateOrder, Timezone
from panthoot_edge.common.errors import needs_extra
from panthoot_trainer.cli import options
from panthoot_trainer.cli.results import show_results

app = Typer()


@app.command()
def compare(
    context: Context,
    old: Annotated[str, Argument(metavar="OLD", help="The model in use. Its false alerts are what both are allowed.")],
    new: Annotated[str, Argument(metavar="NEW", help="The model that might replace it.")],
    data: options.Data,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The folder for its report. [default: OLD-against-NEW]")
    ] = None,
    label_column: options.LabelColumn = None,
    folders_are_classes: options.FoldersAreClasses = None,
    deployments: options.Deployments = None,
    timezone: Timezone = None,
    date_order: DateOrder = None,
    label_map: options.LabelMap = None,
    unmarked: options.Unmarked = None,
    hold_out: options.HoldOut = None,
    config: Config = None,
) -> None:
    """Say which of two models finds more calls.

    Both are allowed the same number of false alerts. It also says whether the difference could be chance.
    """
    from panthoot_edge.detect.model import load_model

    settings = options.train_settings(context, config, model=None)
    out = out or Path(f"{Path(old).stem}-against-{Path(new).stem}")
    with needs_extra("train"):
        from panthoot_trainer.evaluation import comparing, evaluating

        results = comparing.compare(load_model(old), load_model(new), data, settings, out)
    show_results(comparing.summary(results), results, out / evaluating.REPORT)
