import logging
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Exit, Option, Typer

from panthoot_edge.cli import options
from panthoot_edge.cli.scan import DeploymentsFile
from panthoot_edge.common.errors import PanthootError, needs_extra

app = Typer()
log = logging.getLogger(__name__)


@app.command()
def report(
    context: Context,
    results: Annotated[
        Path,
        Argument(
            metavar="RESULTS", help="What `scan --format jsonl` or `csv` wrote, or the folder of a hub's records."
        ),
    ],
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the page and its tables.")],
    archive: Annotated[
        list[Path] | None, Argument(metavar="[ARCHIVE...]", help="All that was scanned: it gives the effort.")
    ] = None,
    timezone: Annotated[
        str | None, Option(metavar="ZONE", help="For local days and hours, such as Asia/Kuching.")
    ] = None,
    deployments: DeploymentsFile = None,
    occasion_days: Annotated[int | None, Option(metavar="N", help="The length of an occasion. [default: 1]")] = None,
    least_effort_h: Annotated[
        float | None, Option(metavar="HOURS", help="An occasion with less effort is NA. [default: any will do]")
    ] = None,
    confirmed_only: Annotated[
        bool | None, Option("--confirmed-only", help="Only a confirmed detection makes a 1 in the matrix.")
    ] = None,
    first_day: Annotated[
        datetime | None,
        Option(formats=["%Y-%m-%d"], metavar="DATE", help="The first day that counts, such as 2026-03-01."),
    ] = None,
    last_day: Annotated[
        datetime | None, Option(formats=["%Y-%m-%d"], metavar="DATE", help="The last day that counts.")
    ] = None,
    labels: Annotated[
        list[str] | None, Option("--label", metavar="NAME", help="Only this one. Can be repeated.")
    ] = None,
    model_files: Annotated[
        list[str] | None, Option("--model", metavar="FILE", help="For the methods, unless it lies beside the results.")
    ] = None,
    verdict_files: Annotated[
        list[Path] | None, Option("--verdicts", metavar="FILE|DIR", help="Also those of this CSV or .review folder.")
    ] = None,
    clips: Annotated[int, Option(min=0, metavar="N", help="Add up to N clips of each label from each site.")] = 0,
    coordinates: Annotated[bool, Option("--coordinates", help="Put the sites' positions in the tables.")] = False,
    date_order: options.DateOrder = None,
    workers: options.Workers = None,
    config: Annotated[
        Path | None, Option(metavar="FILE", help="The hub's settings, for its zone and its tables.")
    ] = None,
) -> None:
    """Write plots and tables for a paper. They hold calls against effort, occupancy, precision and methods."""
    from panthoot_edge.archive.pool import Failures
    from panthoot_edge.common.wording import counted

    with needs_extra("hub"):
        from panthoot_hub.report import from_hub, writing
        from panthoot_hub.report.from_scan import survey_of_scan
        from panthoot_hub.report.settings import settings_from

    settings, failures = settings_from(context.params, config), Failures()
    if not results.exists():
        raise PanthootError(f"{results}: no such file or folder")
    writing.check_folder(out, results, settings)
    folder = results.parent if results.name == from_hub.NAME else results
    with writing.kept_warnings() as warnings, ExitStack() as stack:
        if not folder.is_dir():
            survey = survey_of_scan(results, archive or [], settings, failures)
        elif not (folder / from_hub.NAME).is_file():
            raise PanthootError(f"{results} is no hub's state folder; for recordings, give the results of `scan` first")
        elif archive or verdict_files:
            raise PanthootError("a hub's store has its own effort and verdicts; give no ARCHIVE and no --verdicts")
        else:
            survey = from_hub.survey_of_hub(stack.enter_context(from_hub.opened(folder)), settings, failures)
        counts = writing.write_report(survey, settings, out, warnings, failures)
    found = counted(sum(counts.of(label).detections for label in counts.labels), "detection")
    log.info(
        "The report covers %s at %s over %s.",
        found,
        counted(len(counts.sites), "site"),
        counted(len(counts.days), "day"),
    )
    log.info("Next, open %s in a browser. Its tables lie beside it.", out / writing.PAGE)
    if failures.count:
        raise Exit(1)
