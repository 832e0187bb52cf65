from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option, Typer

from panthoot_edge.cli.options import Config, Thresholds
from panthoot_edge.common.errors import needs_extra
from panthoot_trainer.cli.options import report_left_out

app = Typer()


@app.command()
def export(
    context: Context,
    run: Annotated[Path, Argument(metavar="RUN", help="The folder that `train` wrote.")],
    out: Annotated[Path, Option(metavar="MODEL.onnx", help="The model file to write.")],
    precision: Annotated[
        str | None, Option(metavar="int8|float32", help="[default: int8 for tiny and the CNNs]")
    ] = None,
    site_audio: Annotated[
        Path | None,
        Option(metavar="DIR", help="Recordings of the site that hold no targets, to count false alerts on."),
    ] = None,
    false_alerts_per_day: Annotated[
        float | None, Option(metavar="N", help="Set the thresholds for this rate on --site-audio.")
    ] = None,
    thresholds: Thresholds = None,
    average_s: Annotated[list[str] | None, Option(metavar="LABEL=SECONDS", help="Fix a label's averaging.")] = None,
    hold_s: Annotated[
        list[str] | None, Option(metavar="LABEL=SECONDS", help="The longest pause within one event of a label.")
    ] = None,
    notes: Annotated[str | None, Option(metavar="TEXT", help="Words for whoever gets the model.")] = None,
    config: Config = None,
) -> None:
    """Turn a run into a model file: convert it, check it against the trained model, and set its thresholds."""
    from panthoot_edge.common.settings import load_settings
    from panthoot_edge.detect.summary import summary
    from panthoot_export.settings import ExportSettings

    settings = load_settings(ExportSettings, context.params, config)
    with needs_extra("train"):
        from panthoot_export import exporting

        card, left_out = exporting.export(run, out, settings)
    print(f"wrote {out} ({out.stat().st_size / 1000:,.0f} kB)", *summary(card), sep="\n")
    report_left_out(left_out)
