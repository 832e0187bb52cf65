import logging
from pathlib import Path
from typing import Annotated

from typer import Context, Option, Typer

from panthoot_edge.cli.options import Config, DateOrder, ModelArgument
from panthoot_edge.common.errors import needs_extra
from panthoot_trainer.cli import options

app = Typer()
log = logging.getLogger(__name__)


@app.command()
def evaluate(
    context: Context,
    model: ModelArgument,
    data: options.Data,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="For figures.json and report.html. [default: MODEL-evaluation]")
    ] = None,
    label_column: options.LabelColumn = None,
    folders_are_classes: options.FoldersAreClasses = None,
    date_order: DateOrder = None,
    label_map: options.LabelMap = None,
    unmarked: options.Unmarked = None,
    hold_out: options.HoldOut = None,
    config: Config = None,
) -> None:
    """Measure a model on labelled sound. With --hold-out, only on what was held out."""
    from panthoot_edge.common.text import printable
    from panthoot_edge.detect.model import load_model

    settings, out = options.train_settings(context, config, model=None), out or Path(f"{Path(model).stem}-evaluation")
    with needs_extra("train"):
        from panthoot_trainer.evaluation import evaluating

        results = evaluating.evaluate(load_model(model), data, settings, out)
    print(*map(printable, evaluating.summary(results)), sep="\n")
    for warning in results["warnings"]:
        log.warning("%s", warning)
    log.info("the report is %s", out / evaluating.REPORT)
    options.report_left_out(results["left_out"])
