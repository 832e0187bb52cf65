from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option, Typer

from panthoot_edge.cli import options
from panthoot_edge.common.wording import say_next

if TYPE_CHECKING:
    from panthoot_edge.detect.card import ModelCard

app = Typer()


@app.command()
def info(
    model: options.ModelArgument,
    as_json: Annotated[bool, Option("--json", help="Print all that it says, as JSON for programs.")] = False,
) -> None:
    """Show what a model file says about itself."""
    from panthoot_edge.detect.model import load_model
    from panthoot_edge.detect.summary import summary

    loaded = load_model(model)
    if as_json:
        print(loaded.card.model_dump_json(indent=1))
    else:
        print(f"Tables and stations know this model by its id, {loaded.id}.", *summary(loaded.card), sep="\n")
        if size := loaded.embedding_size:
            print(f"It describes each sound with {size:,} numbers, its embedding, from which new labels can be learnt.")
        say_how_to_use(model, loaded.card)


def say_how_to_use(model: str | Path, card: "ModelCard") -> None:
    if card.sonotypes:
        say_next("to name the calls that you have marked", "classify", model, "RECORDINGS")
    elif card.labels:
        say_next("to try it on a folder of recordings", "scan" if card.can_detect else "predict", model, "RECORDINGS")
    else:
        say_next("to teach it your labels", "train", "DATA", "--embedding", model, "--out", "run")
