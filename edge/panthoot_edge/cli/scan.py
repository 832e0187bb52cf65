import logging
from pathlib import Path
from typing import Annotated, Literal

from typer import Context, Exit, Option, Typer

from panthoot_edge.cli import options
from panthoot_edge.cli.paths import AS_TYPED
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.common.wording import command, say_next

app = Typer()
log = logging.getLogger(__name__)
OPENERS = {"raven": "Raven", "audacity": "Audacity, as labels", "occupancy": "a spreadsheet or R"}
DeploymentsFile = Annotated[
    Path | None, Option(metavar="FILE", help="A table of which recorder or folder stood at which site, and when.")
]
OutFile = Annotated[
    Path | None,
    Option("--out", metavar="FILE", help="Write the table there. A name with .csv or .jsonl sets the format."),
]


def say_where_table_is(out: Path, opener: str = "a spreadsheet or R") -> None:
    log.info("The table is in %s. Next, open it in %s.", out, opener)


@app.command()
def scan(
    context: Context,
    model: options.ModelArgument,
    audio: options.AudioArguments,
    out: OutFile = None,
    format: Annotated[
        Literal["table", "jsonl", "csv", "raven", "audacity", "occupancy"] | None,
        Option(help="The kind of table. [default: table]"),
    ] = None,
    workers: options.Workers = None,
    scheduler: Annotated[
        str | None,
        Option(metavar="ADDRESS", help="Share the work with a Dask cluster that sees the files at the same paths."),
    ] = None,
    confirm: options.Confirm = None,
    sonotypes: options.Sonotypes = None,
    verdicts: Annotated[
        Path | None, Option(metavar="FILE", help="For occupancy: the CSV from `panthoot review`.")
    ] = None,
    thresholds: options.Thresholds = None,
    timezone: options.Timezone = None,
    date_order: options.DateOrder = None,
    deployments: DeploymentsFile = None,
    config: options.Config = None,
) -> None:
    """Find the events in files and folders. A scan that was stopped resumes when it is run again."""
    from panthoot_edge.archive.jobs import Scan
    from panthoot_edge.archive.pool import Failures, work_through
    from panthoot_edge.archive.results import write_results
    from panthoot_edge.archive.settings import ScanSettings
    from panthoot_edge.audio.finding import find_audio
    from panthoot_edge.common.settings import load_settings
    from panthoot_edge.detect.model import load_model
    from panthoot_edge.detect.sonotypes.classifier import Classifier
    from panthoot_edge.tables.output import format_of, output_to

    settings = load_settings(ScanSettings, context.params | {"format": format or format_of(out)}, config)
    second = load_model(settings.confirm) if settings.confirm else None
    job = Scan(load_model(model), settings, Classifier.load(settings.sonotypes), second)
    files, failures = find_audio(audio), Failures()
    if settings.format == "audacity" and len(files) > 1:
        raise PanthootError("an Audacity label track belongs to one recording; scan one file, or use --format raven")
    scanned = failures.noting(work_through(job, files, audio, workers=settings.workers, scheduler=settings.scheduler))
    with output_to(out) as table:
        write_results(files, scanned, settings, table, job, failures)
    if out and settings.format in ("csv", "jsonl"):
        given = {"--timezone": settings.timezone, "--deployments": settings.deployments, "--date-order": date_order}
        placing = [f"{flag}={value}" for flag, value in given.items() if value]
        typed = context.meta[AS_TYPED]["audio"]
        report = command("report", out, *typed, "--out", "report", *placing)
        log.info("The events are in %s. For plots and the tables of a paper, run: %s", out, report)
        say_next("to hear a sample and learn how many are right", "review", out, *typed, *placing)
    elif out:
        say_where_table_is(out, OPENERS.get(settings.format, "a text editor"))
    elif settings.format == "table" and not failures.count:
        log.info("Next, for a table that `panthoot review` and `panthoot report` read, add: --out found.csv")
    if failures.count:
        raise Exit(1)
