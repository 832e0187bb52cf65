"""What the commands `export` and `import` share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from panthoot_edge.common.wording import say_next

if TYPE_CHECKING:
    from panthoot_edge.detect.card import ModelCard

Out = Annotated[Path, Option(metavar="MODEL.onnx", help="The model file to write.")]
Averages = Annotated[list[str] | None, Option(metavar="LABEL=SECONDS", help="Fix a label's averaging.")]
Holds = Annotated[
    list[str] | None, Option(metavar="LABEL=SECONDS", help="The longest pause within one event of a label.")
]
Notes = Annotated[str | None, Option(metavar="TEXT", help="Words for whoever gets the model.")]


def report_written(out: Path, card: "ModelCard") -> None:
    from panthoot_edge.detect.summary import summary

    print(f"The model is in {out} ({out.stat().st_size / 1000:,.0f} kB).", *summary(card), sep="\n")
    if card.can_detect:
        say_next("to try it on a folder of recordings", "scan", out, "RECORDINGS")
