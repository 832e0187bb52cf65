import csv
import sys

from typer import Exit, Typer

from panthoot_edge.cli import options

app = Typer()


@app.command()
def predict(model: options.ModelArgument, audio: options.AudioArguments, workers: options.Workers = None) -> None:
    """Say what each file holds, as CSV with each label's probability."""
    from panthoot_edge.archive.jobs import Predict
    from panthoot_edge.archive.pool import Failures, work_through
    from panthoot_edge.audio.finding import find_audio
    from panthoot_edge.common.text import cell
    from panthoot_edge.detect.model import load_model

    loaded, failures = load_model(model), Failures()
    files = find_audio(audio)
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(["file", "prediction", *map(cell, loaded.labels)])
    for path, prediction in failures.noting(work_through(Predict(loaded), files, audio, workers=workers)):
        scores = [f"{score:.4f}" for score in prediction.probabilities.values()]
        writer.writerow([cell(str(path)), cell(prediction.label), *scores])
    if failures.count:
        raise Exit(1)
