"""A search project of each format, made on another machine from `sounds`, with no real audio. These never change."""

import shutil
from pathlib import Path

from panthoot_edge.archive.search_loop import open_project
from panthoot_edge.tables.boxes import Box
from panthoot_trainer.search.lessons import lessons_of
from panthoot_trainer.settings import TrainSettings
from tests.formats.test_formats import HERE, restored


def test_a_search_project_keeps_its_verdicts_and_goes_on(tmp_path, cleanup):
    shutil.copytree(HERE / "search-1", tmp_path, dirs_exist_ok=True)
    restored("search-1.sql", tmp_path / "project/search.sqlite")
    cleanup((project := open_project(Path("project"))).close)
    assert [(own.stretch.clock.day, own.verdict, own.box) for own in project.verdicts()] == [
        (3, "hoot", Box(0.2, 0.8, "hoot", 400, 600)),
        (2, "background", None),
        (4, "?", None),
    ]
    best, other = project.next(10)
    assert (best.file, best.site, other.clock.day) == (tmp_path / "card/north_20260305_060000.flac", "north", 6)
    project.judge(best.recording, best.start_s, best.end_s, "hoot")
    assert [own.label for own in lessons_of([Path("project")], TrainSettings()).dataset.examples].count("hoot") == 3
