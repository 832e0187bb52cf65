"""Arguments and options that the trainer's commands share."""

import logging
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Exit, Option

from panthoot_edge.cli.scan import DeploymentsFile

if TYPE_CHECKING:
    from panthoot_trainer.data.examples import Dataset
    from panthoot_trainer.settings import TrainSettings

log = logging.getLogger(__name__)

Data = Annotated[
    list[Path],
    Argument(
        metavar="DATA...",
        help="Labelled sound: a folder for each label, a CSV of files and labels, or recordings beside their tables.",
    ),
]
LabelColumn = Annotated[str | None, Option(metavar="NAME", help="The table column that holds the label.")]
LabelMap = Annotated[
    list[str] | None,
    Option(metavar="OLD=NEW", help="Rename or merge labels. OLD may be * for the rest; NEW may be ? to leave out."),
]
Unmarked = Annotated[
    str | None,
    Option(
        metavar="unknown|background",
        help="What the sound that you did not mark is. Say background only if you marked every call.",
    ),
]
FoldersAreClasses = Annotated[
    bool | None,
    Option("--folders-are-classes", help="Take the folders' names for labels, though they look like sites."),
]
HoldOut = Annotated[
    list[str] | None, Option(metavar="SITE|FIRST:LAST", help="A site, recorder or range of dates kept for testing.")
]
Deployments = DeploymentsFile
Band = Annotated[str | None, Option(metavar="LOW:HIGH", help="The frequencies that matter, in hertz.")]
Seed = Annotated[int | None, Option(metavar="N", help="Another number makes other random choices. [default: 0]")]
Noise = Annotated[Path | None, Option(metavar="DIR", help="Noises without any of the calls, to mix in.")]
Backbone = Annotated[
    str | None,
    Option(
        metavar="NAME|DIR",
        help="For sonotypes: the network for pictures to build on, as timm names it. [default: resnet18.a1_in1k]",
    ),
]
Recipe = Annotated[
    str | None, Option(metavar="default|paper", help="For sonotypes: our method, or that of Sun et al. 2022.")
]
OutFolder = Annotated[Path, Option("--out", metavar="DIR", help="The folder to write.")]


def train_settings(context: Context, config: Path | None, **fixed: str | None) -> "TrainSettings":
    """The file may be the one that `train` was given, so every command checks it as such."""
    from panthoot_edge.common.settings import load_settings
    from panthoot_trainer.settings import TrainSettings

    return load_settings(TrainSettings, context.params | fixed, config)


def reading_flags(context: Context) -> list[str]:
    """Those that were given on how to read DATA, for the next command to read it alike."""
    flags = ["--folders-are-classes"] * bool(context.params.get("folders_are_classes"))
    for name in ("label_column", "label_map", "unmarked", "deployments", "timezone", "date_order", "config"):
        given = context.params.get(name)
        values = given if isinstance(given, list | tuple) else [given]
        flags += [f"--{name.replace('_', '-')}={value}" for value in values if value]
    return flags


def dataset_of(data: list[Path], settings: "TrainSettings") -> "Dataset":
    """Says what it does not use."""
    from panthoot_trainer.data.discover import load_dataset

    dataset = load_dataset(data, settings)
    for warning in dataset.warnings:
        log.warning("%s", warning)
    return dataset


def report_left_out(unreadable: Iterable[str]) -> None:
    """The work is done without those files, but a script must be able to tell."""
    lines = list(dict.fromkeys(unreadable))
    for line in lines:
        log.error("left out %s", line)
    if lines:
        raise Exit(1)
