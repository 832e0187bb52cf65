from pathlib import Path
from typing import Annotated

from typer import Context, Option, Typer

from panthoot_edge.cli.options import Config, DateOrder, ModelArgument, Timezone
from panthoot_edge.common.errors import needs_extra
from panthoot_trainer.cli import options
from panthoot_trainer.cli.results import show_results

app = Typer()


@app.command()
def evaluate(
    context: Context,
    model: ModelArgument,
    data: options.Data,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The folder for its report. [default: MODEL-evaluation]")
    ] = None,
    false_alerts_per_day: Annotated[
        float, Option(min=0.01, metavar="N", help="How many a station may raise and still be fit to deploy.")
    ] = 5,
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
    """Test a model on labelled sound. With --hold-out, it uses only what training left out."""
    from panthoot_edge.detect.model import load_model

    settings, out = options.train_settings(context, config, model=None), out or Path(f"{Path(model).stem}-evaluation")
    with needs_extra("train"):
        from panthoot_trainer.evaluation import evaluating

        results = evaluating.evaluate(load_model(model), data, settings, out, false_alerts_per_day)
    show_results(evaluating.summary(results), results, out / evaluating.REPORT)
