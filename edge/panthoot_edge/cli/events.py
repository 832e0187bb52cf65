import logging
from datetime import datetime
from typing import Annotated

from typer import Context, Option, Typer

from panthoot_edge.cli import options
from panthoot_edge.cli.scan import OutFile, say_where_table_is
from panthoot_edge.common.rows import RowFormat, write_rows

app = Typer()
log = logging.getLogger(__name__)


@app.command()
def events(
    context: Context,
    state_dir: options.StateDir = None,
    out: OutFile = None,
    format: Annotated[RowFormat | None, Option(help="The kind of table. [default: table]")] = None,
    label: Annotated[str | None, Option(metavar="NAME", help="List only this label.")] = None,
    since: Annotated[
        datetime | None,
        Option(formats=["%Y-%m-%d"], metavar="DATE", help="Begin with this day (in UTC), such as 2026-03-01."),
    ] = None,
    effort: Annotated[
        bool, Option("--effort", help="List the hours that it listened, in place of the events.")
    ] = False,
    config: options.Config = None,
) -> None:
    """List what a station has heard. For a card that was carried home, give the card as --state-dir."""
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
        say_where_table_is(out)
    elif not format:
        log.info("Next, for a table that a spreadsheet opens, add: --out %s.csv", "effort" if effort else "events")
