import logging
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

from panthoot_edge.cli import options
from panthoot_edge.cli.scan import say_where_table_is
from panthoot_edge.common.errors import PanthootError

app = Typer()
log = logging.getLogger(__name__)


@app.command()
def classify(
    model: options.ModelArgument,
    data: Annotated[
        Path, Argument(metavar="DATA", help="A table of boxes, a recording beside one, or a folder of them.")
    ],
    out: Annotated[Path | None, Option("--out", metavar="FILE.txt", help="Write the table there.")] = None,
    label_column: Annotated[str | None, Option(metavar="NAME", help="The column to copy as 'Given'.")] = None,
) -> None:
    """Name the kind of call in each box that you drew.

    It takes a sonotype model, and writes a table that Raven opens.
    """
    from panthoot_edge.detect.model import load_model
    from panthoot_edge.detect.sonotypes.classifier import Classifier
    from panthoot_edge.detect.sonotypes.labelling import label_boxes
    from panthoot_edge.tables.output import format_of, output_to

    if format_of(out):
        raise PanthootError(f"{out} cannot take a table for Raven; give --out a file whose name ends with .txt")
    if out and out.resolve() == data.resolve():
        raise PanthootError(f"{out} holds the boxes that are to be labelled; give --out another name")
    with output_to(out) as table:
        problems = label_boxes(Classifier(load_model(model)), data, label_column, table)
    if out:
        say_where_table_is(out, "Raven or a spreadsheet")
    elif not problems:
        log.info("Next, for a table that Raven opens, add: --out labelled.txt")
    for problem in problems:
        log.error("%s", problem)
    if problems:
        raise Exit(1)
