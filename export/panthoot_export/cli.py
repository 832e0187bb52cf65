from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option, Typer

from panthoot_edge.cli.options import Config, Thresholds
from panthoot_edge.common.errors import needs_extra
from panthoot_export.options import Averages, Holds, Notes, Out, report_written
from panthoot_trainer.cli.options import report_left_out

app = Typer()


@app.command()
def export(
    context: Context,
    run: Annotated[Path, Argument(metavar="RUN", help="The folder that `train` wrote.")],
    out: Out,
    precision: Annotated[
        str | None,
        Option(metavar="int8|float32", help="int8 is smaller and faster. [default: int8 for tiny and the CNNs]"),
    ] = None,
    site_audio: Annotated[
        Path | None,
        Option(metavar="DIR", help="Recordings of the site that hold none of the calls, to count false alerts on."),
    ] = None,
    false_alerts_per_day: Annotated[
        float | None, Option(metavar="N", help="Set the thresholds for this rate on --site-audio.")
    ] = None,
    thresholds: Thresholds = None,
    average_s: Averages = None,
    hold_s: Holds = None,
    notes: Notes = None,
    config: Config = None,
) -> None:
    """Make a model file from what `train` wrote. It checks the file, and picks each label's threshold."""
    from panthoot_edge.common.settings import load_settings
    from panthoot_export.settings import ExportSettings

    settings = load_settings(ExportSettings, context.params, config)
    with needs_extra("train"):
        from panthoot_export import exporting

        card, left_out = exporting.export(run, out, settings)
    report_written(out, card)
    report_left_out(left_out)
