import logging
from datetime import datetime
from typing import Annotated

from typer import Context, Option, Typer

from panthoot_edge.cli import options
from panthoot_edge.cli.scan import OutFile
from panthoot_edge.common.rows import RowFormat, write_rows

app = Typer()
log = logging.getLogger(__name__)


@app.command()
def events(
    context: Context,
    state_dir: options.StateDir = None,
    out: OutFile = None,
    format: Annotated[RowFormat | None, Option(help="[default: table]")] = None,
    label: Annotated[str | None, Option(metavar="NAME", help="Only this label.")] = None,
    since: Annotated[
        datetime | None, Option(formats=["%Y-%m-%d"], metavar="DATE", help="From this UTC day on.")
    ] = None,
    effort: Annotated[bool, Option("--effort", help="The hours listened, instead of the events.")] = False,
    config: options.Config = None,
) -> None:
    """List a station's journal. --state-dir may also be a station's card."""
    from panthoot_edge.common.settings import load_settings
    from panthoot_edge.station import records
    from panthoot_edge.station.settings import StationSettings
    from panthoot_edge.tables.output import format_of, output_to

    journal = records.journal_in(load_settings(StationSettings, context.params, config).state_dir)
    rows = records.recorded_effort(journal) if effort else records.recorded_events(journal)
    first = since.date().isoformat() if since else ""
    chosen = (row for row in rows if row["start"] >= first and (effort or label in (None, row["label"])))
    columns = records.EFFORT_COLUMNS if effort else records.EVENT_COLUMNS
    with output_to(out) as table:
        write_rows(chosen, columns, format or format_of(out) or "table", table)
    if out:
        log.info("The table is in %s.", out)
