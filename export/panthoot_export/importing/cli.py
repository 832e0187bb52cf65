from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option, Typer

from panthoot_edge.cli.options import Thresholds
from panthoot_edge.common.errors import needs_extra
from panthoot_export.options import Averages, Holds, Notes, Out, report_written

app = Typer()


@app.command("import")
def import_(
    context: Context,
    source: Annotated[Path, Argument(metavar="SOURCE", help="A .tflite or .onnx file, or a folder with one.")],
    out: Out,
    label_file: Annotated[
        Path | None, Option(metavar="FILE", help="The source's labels, in order. [default: the list beside it]")
    ] = None,
    labels: Annotated[list[str] | None, Option(metavar="A,B", help="Keep only these, by name or number.")] = None,
    label_map: Annotated[
        list[str] | None, Option(metavar="OLD=NEW", help="Keep a label under a new name. Several may share one.")
    ] = None,
    species_list: Annotated[Path | None, Option(metavar="FILE", help="Labels to keep, one a line.")] = None,
    spec: Annotated[
        Path | None, Option(metavar="FILE", help="A description of a model that Panthoot does not know.")
    ] = None,
    base: Annotated[
        Path | None, Option(metavar="FILE", help="BirdNET's own .tflite, for a classifier that takes its embeddings.")
    ] = None,
    step_s: Annotated[float | None, Option(metavar="SECONDS", help="How often the model gives a score.")] = None,
    thresholds: Thresholds = None,
    average_s: Averages = None,
    hold_s: Holds = None,
    check_on: Annotated[
        list[Path] | None, Option(metavar="AUDIO", help="Also compare with the source on these recordings.")
    ] = None,
    notes: Notes = None,
) -> None:
    """Make a model file from BirdNET or another model.

    It knows YAMNet and OpenSoundscape's too, and any ONNX file that you describe. It checks that both score alike.
    """
    from panthoot_export.importing.settings import ImportSettings

    settings = ImportSettings.from_flags(context.params)
    with needs_extra("import"):
        from panthoot_export.importing.importer import import_model

        report_written(out, import_model(source, out, settings))
