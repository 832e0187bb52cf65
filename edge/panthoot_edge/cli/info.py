from typing import Annotated

from typer import Option, Typer

from panthoot_edge.cli import options

app = Typer()


@app.command()
def info(
    model: options.ModelArgument, as_json: Annotated[bool, Option("--json", help="All of its metadata.")] = False
) -> None:
    """Show what a model file says about itself."""
    from panthoot_edge.detect.model import load_model
    from panthoot_edge.detect.summary import summary

    loaded = load_model(model)
    if as_json:
        print(loaded.card.model_dump_json(indent=1))
    else:
        embedding = f", with embeddings of {loaded.embedding_size} numbers" * bool(loaded.embedding_size)
        print(f"model {loaded.id}{embedding}", *summary(loaded.card), sep="\n")
