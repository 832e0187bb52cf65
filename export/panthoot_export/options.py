"""What the commands `export` and `import` share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from panthoot_edge.cli.info import say_how_to_use

if TYPE_CHECKING:
    from panthoot_edge.detect.card import ModelCard

Out = Annotated[Path, Option(metavar="MODEL.onnx", help="The model file to write.")]
Averages = Annotated[
    list[str] | None, Option(metavar="LABEL=SECONDS", help="For how long a label's scores are averaged.")
]
Holds = Annotated[
    list[str] | None, Option(metavar="LABEL=SECONDS", help="The longest pause within one event of a label.")
]
Notes = Annotated[str | None, Option(metavar="TEXT", help="Words for whoever gets the model.")]


def report_written(out: Path, card: "ModelCard") -> None:
    from panthoot_edge.detect.summary import summary

    print(f"The model is in {out} ({out.stat().st_size / 1000:,.0f} kB).", *summary(card), sep="\n")
    say_how_to_use(out, card)
