import logging
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

from panthoot_edge.cli import options

app = Typer()
log = logging.getLogger(__name__)


@app.command()
def classify(
    model: options.ModelArgument,
    data: Annotated[
        Path, Argument(metavar="DATA", help="A table of boxes, a recording beside one, or a folder of them.")
    ],
    label_column: Annotated[str | None, Option(metavar="NAME", help="The column to copy as 'Given'.")] = None,
) -> None:
    """Label the boxes of a table with a sonotype model, as a table that Raven opens."""
    from panthoot_edge.detect.model import load_model
    from panthoot_edge.detect.sonotypes.classifier import Classifier
    from panthoot_edge.detect.sonotypes.labelling import label_boxes

    problems = label_boxes(Classifier(load_model(model)), data, label_column, sys.stdout)
    for problem in problems:
        log.error("%s", problem)
    if problems:
        raise Exit(1)
