import csv
import json
import logging

from typer import Exit, Typer

from panthoot_edge.cli import options
from panthoot_edge.cli.scan import OutFile, say_where_table_is

app = Typer()
log = logging.getLogger(__name__)


@app.command()
def predict(
    model: options.ModelArgument, audio: options.AudioArguments, out: OutFile = None, workers: options.Workers = None
) -> None:
    """Give each whole file one label. The table also has every label's score."""
    from panthoot_edge.archive.jobs import Predict
    from panthoot_edge.archive.pool import Failures, work_through
    from panthoot_edge.audio.finding import find_audio
    from panthoot_edge.common.text import cell
    from panthoot_edge.detect.model import load_model
    from panthoot_edge.tables.output import format_of, output_to

    loaded, failures = load_model(model), Failures()
    predictions = failures.noting(work_through(Predict(loaded), find_audio(audio), audio, workers=workers))
    with output_to(out) as table:
        if format_of(out) == "jsonl":
            for path, prediction in predictions:
                row = {"file": str(path), "prediction": prediction.label, "probabilities": prediction.probabilities}
                print(json.dumps(row, ensure_ascii=False), file=table)
        else:
            writer = csv.writer(table, lineterminator="\n")
            writer.writerow(["file", "prediction", *map(cell, loaded.labels)])
            for path, prediction in predictions:
                scores = [f"{score:.4f}" for score in prediction.probabilities.values()]
                writer.writerow([cell(str(path)), cell(prediction.label), *scores])
    if out:
        say_where_table_is(out)
    elif not failures.count:
        log.info("Next, for a table that a spreadsheet opens, add: --out predictions.csv")
    if failures.count:
        raise Exit(1)
