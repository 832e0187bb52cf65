"""`hub`, `review` and `fleet import`."""

import sys
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Context, Option, Typer

from panthoot_edge.cli import options
from panthoot_edge.common.errors import PanthootError, needs_extra

if TYPE_CHECKING:
    from panthoot_edge.archive.search_loop import SearchLoop

hub_app, review_app = Typer(), Typer()
Port = Annotated[int | None, Option(metavar="N", help="The page's port. [default: 8000]")]
Host = Annotated[
    str | None, Option(metavar="ADDRESS", help="Any but loopback needs PANTHOOT_WEB_PASSWORD. [default: 127.0.0.1]")
]
SigningKeyFile = Annotated[
    Path | None, Option("--signing-key", metavar="FILE", help="The key that commands are signed with.")
]


@hub_app.command()
def hub(
    context: Context,
    broker: Annotated[str | None, Option(metavar="URL", help="[default: start one, on loopback]")] = None,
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
    """Store what the fleet reports, show it on a page, and notify people."""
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


def import_card(
    context: Context,
    cards: Annotated[
        list[Path], Argument(metavar="CARD...", help="A station's card, its state folder or its journal.")
    ],
    state_dir: Annotated[Path | None, Option(metavar="DIR", help="The hub's state folder.")] = None,
    config: options.Config = None,
) -> None:
    """Read the alerts, effort and clips of a card that was carried home into the hub's store."""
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
            print(f"{journal}: {card.summary()}, into the hub at {folder}", flush=True)
            damaged += card.problems
    if damaged:
        raise PanthootError(f"{damaged[0]}; all that could be read is imported")


@review_app.command()
def review(
    context: Context,
    results: Annotated[
        Path,
        Argument(metavar="RESULTS|PROJECT", help="What `scan --format jsonl` or `csv` wrote, or a search project."),
    ],
    audio: Annotated[
        list[Path] | None,
        Argument(metavar="[AUDIO...]", help="What was scanned: for the unflagged sample, or if it moved."),
    ] = None,
    per_band: Annotated[int, Option(min=1, metavar="N", help="Events of each label from each band of scores.")] = 10,
    unflagged: Annotated[int, Option(min=0, max=10000, metavar="N", help="Stretches in which nothing was found.")] = 20,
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
    """Judge a sample of scan's results and learn their precision, or take a search from its example to a model."""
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
        return
    sites = Deployments(deployments, date_order) if deployments else None
    wanted = opening.Wanted(per_band, unflagged, settings.zone if settings.timezone else None, sites, date_order)
    with opening.review_of(results, audio or [], verdicts or [], wanted) as store:
        serve(scan_app(store, results, settings), settings)
        with store.reading() as database:
            rows = precision.precision(database)["rows"]
    write_rows(rows, precision.COLUMNS, "table", sys.stdout)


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
