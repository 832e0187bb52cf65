from pathlib import Path
from typing import Annotated

from typer import Context, Option, Typer

from panthoot_edge.cli.options import Config, DateOrder, Timezone
from panthoot_edge.common.errors import needs_extra
from panthoot_edge.common.wording import say_next
from panthoot_trainer.cli import options

app = Typer()


@app.command()
def train(
    context: Context,
    data: options.Data,
    out: Annotated[Path, Option(metavar="RUN", help="The folder to work in. Training that was stopped there goes on.")],
    model: Annotated[
        str | None,
        Option(
            metavar="tiny|cnn10|cnn12|svm|head|sonotype",
            help="The kind of model. [default: tiny, which suits a station]",
        ),
    ] = None,
    band: options.Band = None,
    seed: options.Seed = None,
    epochs: Annotated[int | None, Option(metavar="N", help="How many rounds of training.")] = None,
    crops_per_epoch: Annotated[
        int | None, Option(metavar="N", help="How many half seconds it hears in a round.")
    ] = None,
    config: Config = None,
    label_column: options.LabelColumn = None,
    folders_are_classes: options.FoldersAreClasses = None,
    date_order: DateOrder = None,
    deployments: options.Deployments = None,
    timezone: Timezone = None,
    label_map: options.LabelMap = None,
    unmarked: options.Unmarked = None,
    hold_out: options.HoldOut = None,
    noise: options.Noise = None,
    backbone: options.Backbone = None,
    recipe: options.Recipe = None,
    taxa: Annotated[
        list[str] | None,
        Option("--taxon", metavar="LABEL=GROUP", help="For sonotypes: a label's wider group, such as bird."),
    ] = None,
    mix: Annotated[
        float | None,
        Option(metavar="SHARE", help="The share of examples, from 0 to 1, that are mixed with other sound."),
    ] = None,
    teacher: Annotated[
        str | None, Option(metavar="MODEL", help="A model that labels --unlabelled for this one.")
    ] = None,
    unlabelled: Annotated[Path | None, Option(metavar="DIR", help="A site's own audio, for the teacher.")] = None,
    mined_audio: Annotated[
        Path | None,
        Option("--site-audio", metavar="DIR", help="Unlabelled audio, in which to find what fools the model."),
    ] = None,
    embedding: Annotated[
        Path | None, Option(metavar="MODEL", help="Keep this imported model's hearing, and learn only your labels.")
    ] = None,
    ranking: Annotated[Path | None, Option(metavar="FILE", help="For svm: use an earlier run's ranking.csv.")] = None,
    rfe: Annotated[
        bool | None, Option("--rfe", help="For svm: find how many measurements to keep, and plot it.")
    ] = None,
    cache_dir: Annotated[
        Path | None, Option(metavar="DIR", help="Keep the prepared sound here, to start sooner next time.")
    ] = None,
) -> None:
    """Train a model on labelled sound."""
    from panthoot_trainer import training

    settings = options.train_settings(context, config)
    with needs_extra("train"):
        left_out = training.train(data, out, settings)
    say_next("to make a model file", "export", out, "--out", f"{out.resolve().name}.onnx")
    options.report_left_out(left_out)
