import logging
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Exit, Option, Typer

from panthoot_edge.cli.options import DateOrder, Timezone, Workers
from panthoot_edge.cli.scan import DeploymentsFile, OutFile
from panthoot_edge.common.errors import PanthootError, needs_extra
from panthoot_edge.common.wording import counted, say_next

if TYPE_CHECKING:
    from panthoot_trainer.search.project import Project

app = Typer(help="Find a call in unlabelled recordings, from one example of it.", no_args_is_help=True)
log = logging.getLogger(__name__)
ProjectArgument = Annotated[Path, Argument(metavar="PROJECT", help="The project's folder.")]
COLUMNS = ("file", "start_s", "end_s", "label", "score")


@app.command()
def start(
    project: ProjectArgument,
    archive: Annotated[
        list[Path] | None, Argument(metavar="ARCHIVE...", help="The recordings to search, or folders of them.")
    ] = None,
    example: Annotated[
        list[str] | None,
        Option(metavar="AUDIO", help="A clip of the call, a folder of clips, or a time range: dawn.wav@1:23-1:27."),
    ] = None,
    label: Annotated[
        list[str] | None, Option(metavar="NAME", help="What the examples hold: one name for all, or one for each.")
    ] = None,
    band: Annotated[
        str | None, Option(metavar="LOW:HIGH", help="The call's frequencies, in hertz. [default: from the example]")
    ] = None,
    embedding: Annotated[
        Path | None, Option(metavar="MODEL", help="An imported model, to compare sounds with in place of the default.")
    ] = None,
    backbone: Annotated[
        str | None,
        Option(metavar="NAME|DIR", help="The network for pictures that compares sounds. [default: resnet18.a1_in1k]"),
    ] = None,
    workers: Workers = None,
    deployments: DeploymentsFile = None,
    timezone: Timezone = None,
    date_order: DateOrder = None,
) -> None:
    """Begin a search, and listen to the recordings. Run it again to resume, or to add cards or examples."""
    from panthoot_edge.common.settings import load_settings
    from panthoot_edge.detect.model import load_model
    from panthoot_trainer.search import starting
    from panthoot_trainer.search.examples import examples_from
    from panthoot_trainer.search.project import Project
    from panthoot_trainer.settings import TrainSettings

    flags = {"band": band, "date_order": date_order, "deployments": deployments, "timezone": timezone}
    settings = load_settings(TrainSettings, flags, None)
    with needs_extra("train"):
        from panthoot_export.search.embedding import default_embedding

        failures = starting.start(
            project,
            archive or [],
            examples_from(example or [], label or []),
            default_embedding=partial(default_embedding, backbone=backbone),
            embedding=load_model(embedding) if embedding else None,
            band=settings.band,
            workers=workers,
            date_order=settings.date_order,
            deployments=settings.deployments,
            timezone=settings.timezone,
        )
    with Project(project) as opened:
        _say_what_next(opened)
    if failures:
        raise Exit(1)


@app.command("next")
def next_stretches(
    project: ProjectArgument,
    count: Annotated[int, Option(min=1, max=10_000, metavar="N", help="How many.")] = 10,
    out: OutFile = None,
    format: Annotated[
        Literal["table", "csv", "jsonl"] | None, Option(help="The kind of table. [default: table]")
    ] = None,
) -> None:
    """List the stretches that are most worth a verdict."""
    from panthoot_edge.archive.placing import for_the_eye, local_text
    from panthoot_edge.common.rows import write_rows
    from panthoot_edge.tables.output import format_of, output_to
    from panthoot_trainer.search.project import Project

    with Project(project) as opened:
        stretches, model = opened.next(count), opened.folder.embedding_id
    format = format or format_of(out) or "table"
    when = for_the_eye if format == "table" else local_text
    rows = [
        {name: getattr(own, name) for name in COLUMNS}
        | {"file": str(own.file), "recording_id": own.recording}
        | {"site": own.site, "local_time": when(own.clock), "model": model}
        for own in stretches
    ]
    # The empty column keeps the search's own guesses from being handed back as verdicts.
    more = ("site", "local_time", "model", "recording_id", "verdict") if format == "csv" else ("site", "local_time")
    with output_to(out) as table:
        write_rows(rows, [*COLUMNS, *more], format, table)
    if not stretches:
        log.info("Every stretch at hand is judged.")
        say_next("to make the detector", "train", project, "--out", "run")
    elif format == "csv":
        say_next(
            "once you have written yes, no, ? or a label under `verdict`", "search", "judge", project, out or "FILE.csv"
        )
    else:
        log.info("For a table to fill in, add --out round.csv.")
        say_next("to hear and judge them", "review", project)


@app.command()
def judge(
    project: ProjectArgument,
    verdicts: Annotated[
        Path, Argument(metavar="VERDICTS.csv", help="With file, start_s, end_s, and verdict or else label.")
    ],
) -> None:
    """Take verdicts from a table. Each is a label, background, or ? for not sure."""
    from panthoot_trainer.search.project import Project
    from panthoot_trainer.search.recordings import Recordings
    from panthoot_trainer.search.verdict_table import read_answers

    with Project(project) as opened:
        answers, empty = read_answers(verdicts, Recordings(opened.folder))
        before = opened.standing().labels
        if not answers:
            raise PanthootError(f"{verdicts} holds no verdict; write a label or background in each row that you heard")
        opened.store(answers)
        passed = f", and passed over {counted(empty, 'row')} without one" if empty else ""
        log.info("The project took %s%s.", counted(len(answers), "verdict"), passed)
        if new := [label for label in opened.standing().labels if label not in before]:
            log.warning("These labels are new: %s. If one is a slip, mend it and run this again.", ", ".join(new))
        _say_what_next(opened)


def _say_what_next(project: "Project") -> None:
    standing, path = project.standing(), project.folder.path
    verdicts = ", ".join(f"{count} {label}" for label, count in standing.verdicts.items() if count)
    so_far = f"The verdicts so far are {verdicts}." if verdicts else "Nothing is judged yet."
    log.info("The project has %s, %.1f h in all. %s", counted(standing.recordings, "recording"), standing.hours, so_far)
    log.info("%s", standing.advice)
    say_next("to judge stretches and make the detector", "review", path)
