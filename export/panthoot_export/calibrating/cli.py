import logging
import math
import sys
from importlib.metadata import entry_points
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from panthoot_edge.cli.options import ModelArgument, Workers
from panthoot_edge.common.errors import PanthootError, needs_extra
from panthoot_edge.common.wording import say_next
from panthoot_export.options import Out
from panthoot_trainer.cli.options import report_left_out

app = Typer()
log = logging.getLogger(__name__)
IN_A_TABLE = 30


@app.command()
def calibrate(
    model: ModelArgument,
    audio: Annotated[list[Path], Argument(metavar="AUDIO...", help="Recordings of the site. They may hold calls.")],
    out: Out,
    false_alerts_per_day: Annotated[float, Option(metavar="N", help="How many a station may raise.")] = 2,
    verdicts: Annotated[
        list[Path] | None, Option(metavar="FILE", help="Also take the verdicts of this CSV. Can be repeated.")
    ] = None,
    no_page: Annotated[
        bool, Option("--no-page", help="Print the next alerts as CSV, to fill in and give to --verdicts.")
    ] = False,
    port: Annotated[int | None, Option(metavar="N", help="The page's port. [default: 8000]")] = None,
    workers: Workers = None,
) -> None:
    """Set how many false alerts a model may raise. You judge its highest alerts in a site's recordings."""
    from panthoot_edge.archive.judged import read_verdicts
    from panthoot_edge.detect.model import load_model

    with needs_extra("train"):
        from panthoot_export.calibrating.calibration import Calibration, enough_s
        from panthoot_export.calibrating.site import score_site
        from panthoot_export.calibrating.verdict_file import VerdictFile, write_table

    if not 0 < false_alerts_per_day < math.inf:
        raise PanthootError("--false-alerts-per-day must be above 0, since no amount of audio can show a rate of 0")
    if out.is_dir() or not out.parent.is_dir() or out.resolve() == Path(model).resolve():
        raise PanthootError(f"{out} cannot be the new model file; give a new name such as site.onnx")
    loaded, left_out = load_model(model), list[str]()
    file, tables = VerdictFile(out.with_suffix(".verdicts.csv")), {path: read_verdicts(path) for path in verdicts or ()}
    site = score_site(loaded, audio, left_out, enough_s=enough_s(loaded, false_alerts_per_day), workers=workers)
    calibration = Calibration(loaded, site, false_alerts_per_day, file, out)
    for path, rows in tables.items():
        log.info("It took %d of the %d verdicts in %s.", calibration.take(rows), len(rows), path)

    if (wanted := calibration.wanted(IN_A_TABLE)) and no_page:
        write_table(wanted, sys.stdout)
        raise PanthootError(f"these {len(wanted)} alerts need a verdict: write yes or no, and give that to --verdicts")
    if wanted:
        with needs_extra("hub"):
            serve = entry_points(group="panthoot.pages")["rounds"].load()
            serve(calibration, out.stem, purpose="calibration", port=port, host=None)
    print(f"The model is in {out}.", *calibration.make_model().summary, sep="\n")
    say_next("to run it on a microphone", "listen", out)
    report_left_out(left_out)
