"""A project as the review page uses it, with a model file at its end."""

import tempfile
from itertools import count
from pathlib import Path

from panthoot_edge.archive.search_loop import Report, SearchLoop, Trained
from panthoot_edge.common.errors import needs_extra
from panthoot_edge.common.settings import load_settings
from panthoot_edge.detect.summary import summary
from panthoot_export.settings import ExportSettings
from panthoot_trainer.search.project import Project
from panthoot_trainer.settings import TrainSettings

TRAINING_SHARE = 0.85


class ExportingProject(Project):
    def make_model(self, report: Report) -> Trained:
        with needs_extra("train"):
            from panthoot_export.exporting import export
            from panthoot_trainer.training import train

        settings = load_settings(TrainSettings, {}, None)
        with tempfile.TemporaryDirectory(prefix="panthoot-", ignore_cleanup_errors=True) as scratch:
            run = Path(scratch, "run")
            left_out = train([self.folder.path], run, settings, lambda what, done: report(what, done * TRAINING_SHARE))
            report("making the model file", TRAINING_SHARE)
            names = (self.folder.models / f"{self.folder.path.resolve().name}-{number}.onnx" for number in count(1))
            model = next(name for name in names if not name.exists())
            card, _ = export(run, model, ExportSettings())
        report("finished", 1)
        return Trained(model, (*summary(card), *(f"left out {line}" for line in left_out)))


def open_project(path: Path) -> SearchLoop:
    return ExportingProject(path)
