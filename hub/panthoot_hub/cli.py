"""`hub`, `review` and `fleet import`."""

import logging
import sys
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Context, Option, Typer

from panthoot_edge.cli import options
from panthoot_edge.cli.paths import AS_TYPED
from panthoot_edge.common.errors import PanthootError, needs_extra
from panthoot_edge.common.wording import say_next

if TYPE_CHECKING:
    from panthoot_edge.archive.search_loop import SearchLoop

log = logging.getLogger(__name__)
hub_app, review_app = Typer(), Typer()
Port = Annotated[int | None, Option(metavar="N", help="The page's port. [default: 8000]")]
Host = Annotated[
    str | None,
    Option(
        metavar="ADDRESS",
        help="Say 0.0.0.0 to let other devices open the page, and set PANTHOOT_WEB_PASSWORD. "
        "[default: 127.0.0.1, this computer alone]",
    ),
]
SigningKeyFile = Annotated[
    Path | None, Option("--signing-key", metavar="FILE", help="The key that commands are signed with.")
]


@hub_app.command()
def hub(
    context: Context,
    broker: Annotated[
        str | None,
        Option(
            metavar="URL", help="The broker that the stations send to. [default: start one, for this computer alone]"
        ),
    ] = None,
    port: Port = None,
    host: Host = None,
    state_dir: options.StateDir = None,
    timezone: Annotated[
        str | None, Option(metavar="ZONE", help="For the page, days and notices. [default: the stations' own, or UTC]")
    ] = None,
    deployments: Annotated[
        Path | None, Option(metavar="FILE", help="The table of which station stood where, and when.")
    ] = None,
    date_order: options.DateOrder = None,
    map: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="The park's boundary, rivers or trails, as GeoJSON, KML or GPX. Can be repeated."),
    ] = None,
    test_notices: Annotated[
        bool, Option("--test-notices", help="Send a test to everyone under `notify`, and stop.")
    ] = False,
    signing_key: SigningKeyFile = None,
    config: options.Config = None,
    username: options.Username = None,
    ca_file: options.CaFile = None,
) -> None:
    """Show the stations' alerts on a page, and ring phones. It keeps all that they report."""
    from panthoot_edge.common.settings import load_settings
    from panthoot_hub.settings import HubSettings

    settings = load_settings(HubSettings, context.params, config)
    with needs_extra("hub"):
        from panthoot_hub.notify.routes import try_every_route
        from panthoot_hub.service import places_of, running_hub
        from panthoot_hub.web.app import fleet_app
        from panthoot_hub.web.server import serve
    if test_notices:
        try_every_route(settings, places_of(settings), sys.stdout)
        return
    with running_hub(settings) as running:
        serve(fleet_app(running), settings)
    log.info("The hub has stopped, and its records are in %s.", settings.state_dir)
    _say_how_to_report(settings.state_dir, config)


def _say_how_to_report(folder: Path, config: Path | None) -> None:
    say_next("for plots and tables", "report", folder, *(["--config", config] if config else []), "--out", "report")


def import_card(
    context: Context,
    cards: Annotated[
        list[Path], Argument(metavar="CARD...", help="A station's card, its state folder or its journal.")
    ],
    state_dir: Annotated[Path | None, Option(metavar="DIR", help="The folder of the hub's records.")] = None,
    config: options.Config = None,
) -> None:
    """Read a card that was carried home. Its events, hours of listening and clips go into the hub's records."""
    from panthoot_edge.common.settings import load_settings
    from panthoot_edge.station.records import journal_in
    from panthoot_hub.intake.card import CardImport
    from panthoot_hub.settings import HubSettings
    from panthoot_hub.store.database import Store

    journals = [journal_in(card, how=", or the root of its card") for card in cards]
    folder, damaged = load_settings(HubSettings, context.params, config).state_dir, []
    with closing(Store(folder)) as store:
        for journal in journals:
            (card := CardImport(store, journal)).run()
            print(f"The hub at {folder} took {card.summary()} from {journal}.", flush=True)
            damaged += card.problems
    if damaged:
        raise PanthootError(f"{damaged[0]}; all that could be read is imported")
    _say_how_to_report(folder, config)


@review_app.command()
def review(
    context: Context,
    results: Annotated[
        Path,
        Argument(metavar="RESULTS|PROJECT", help="What `scan --format jsonl` or `csv` wrote, or a search project."),
    ],
    audio: Annotated[
        list[Path] | None,
        Argument(metavar="[AUDIO...]", help="What was scanned, to look in for missed calls too."),
    ] = None,
    per_band: Annotated[
        int, Option(min=1, metavar="N", help="How many events of each label to offer from each band of scores.")
    ] = 10,
    unflagged: Annotated[
        int, Option(min=0, max=10000, metavar="N", help="How many stretches to offer in which nothing was found.")
    ] = 20,
    verdicts: Annotated[
        list[Path] | None,
        Option(metavar="FILE|DIR", help="Also take the verdicts of this CSV or .review folder. Can be repeated."),
    ] = None,
    timezone: Annotated[
        str | None, Option(metavar="ZONE", help="For clock times. [default: each recorder's own clock]")
    ] = None,
    deployments: Annotated[
        Path | None, Option(metavar="FILE", help="The scan's table of sites, for the recordings without events.")
    ] = None,
    date_order: Annotated[Literal["ymd", "dmy", "mdy"] | None, Option(help="As it was given to `scan`.")] = None,
    port: Port = None,
    host: Host = None,
) -> None:
    """Hear and judge what a scan or a search found.

    For a scan, you learn what share of its events are right. A search learns from you, and ends in a model.
    """
    from panthoot_edge.archive.deployments import Deployments
    from panthoot_edge.archive.search_loop import is_project, open_project
    from panthoot_edge.common.rows import write_rows
    from panthoot_edge.common.settings import load_settings
    from panthoot_hub.settings import WebSettings

    settings = load_settings(WebSettings, context.params)
    with needs_extra("hub"):
        from panthoot_hub.review import opening, precision
        from panthoot_hub.web.app import scan_app, search_app
        from panthoot_hub.web.server import serve
    if is_project(results):
        if audio or verdicts:
            raise PanthootError("a project takes recordings from `search start`, and tables from `search judge`")
        with closing(open_project(results)) as project:
            serve(search_app(project, results.resolve().name, settings), settings)
        log.info("Your verdicts are kept in %s. To judge more, run this again.", results)
        say_next("to try the model that you downloaded", "scan", f"{results.resolve().name}.onnx", "RECORDINGS")
        return
    sites = Deployments(deployments, date_order) if deployments else None
    wanted = opening.Wanted(per_band, unflagged, settings.zone if settings.timezone else None, sites, date_order)
    with opening.review_of(results, audio or [], verdicts or [], wanted) as store:
        serve(scan_app(store, results, settings), settings)
        with store.reading() as database:
            rows = precision.precision(database)["rows"]
    write_rows(rows, precision.COLUMNS, "table", sys.stdout)
    log.info("Each row is for the events from its threshold up. Precision is the share of them that are right.")
    log.info("Your verdicts are kept. To judge more, run this again.")
    given = {"--timezone": timezone, "--deployments": deployments, "--date-order": date_order}
    placing = [f"{flag}={value}" for flag, value in given.items() if value]
    typed = context.meta[AS_TYPED]["audio"] or ["RECORDINGS"]
    say_next("for plots and tables", "report", results, *typed, "--out", "report", *placing)


def serve_rounds(
    loop: "SearchLoop", name: str, *, purpose: Literal["search", "calibration"], port: int | None, host: str | None
) -> None:
    """For the commands of other packages: the page of a search, until Ctrl-C."""
    from panthoot_edge.common.settings import load_settings
    from panthoot_hub.settings import WebSettings

    settings = load_settings(WebSettings, {"port": port, "host": host})
    with needs_extra("hub"):
        from panthoot_hub.web.app import search_app
        from panthoot_hub.web.server import serve
    serve(search_app(loop, name, settings, purpose), settings)
