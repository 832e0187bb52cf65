import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Context, Exit, Option, Typer

from panthoot_edge.cli import options
from panthoot_edge.common.errors import PanthootError

app = Typer()
DeploymentsFile = Annotated[
    Path | None, Option(metavar="FILE", help="A table of which recorder or folder stood at which site, and when.")
]


@app.command()
def scan(
    context: Context,
    model: options.ModelArgument,
    audio: options.AudioArguments,
    format: Annotated[
        Literal["table", "jsonl", "csv", "raven", "audacity", "occupancy"] | None, Option(help="[default: table]")
    ] = None,
    workers: options.Workers = None,
    scheduler: Annotated[
        str | None,
        Option(metavar="ADDRESS", help="A Dask cluster that sees the files at the same paths."),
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

    settings = load_settings(ScanSettings, context.params, config)
    second = load_model(settings.confirm) if settings.confirm else None
    job = Scan(load_model(model), settings, Classifier.load(settings.sonotypes), second)
    files, failures = find_audio(audio), Failures()
    if settings.format == "audacity" and len(files) > 1:
        raise PanthootError("an Audacity label track belongs to one recording; scan one file, or use --format raven")
    scanned = failures.noting(work_through(job, files, audio, workers=settings.workers, scheduler=settings.scheduler))
    write_results(files, scanned, settings, sys.stdout, job, failures)
    if failures.count:
        raise Exit(1)
