"""A project's folder. It holds all but the archive itself, so it can be carried to another machine."""

import hashlib
import sqlite3
from contextlib import closing
from functools import cached_property
from pathlib import Path

from panthoot_edge.archive.search_loop import PROJECT_FILE, is_project
from panthoot_edge.audio.finding import is_hidden
from panthoot_edge.common.database import get_meta, open_database, set_meta
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.common.files import replacing, write_durably
from panthoot_edge.detect.model import Model, load_model
from panthoot_trainer.search.embedding import stretch_s_of

EMBEDDING_FILE = "embedding.onnx"
MIGRATIONS = [
    """
    CREATE TABLE meta (key TEXT PRIMARY KEY, value) WITHOUT ROWID;
    CREATE TABLE recordings (
        id TEXT PRIMARY KEY,
        path BLOB NOT NULL,
        path_from_project BLOB NOT NULL,
        duration_s REAL NOT NULL,
        origin TEXT NOT NULL,
        site TEXT,
        first_row INTEGER UNIQUE,
        rows INTEGER NOT NULL DEFAULT 0
    );
    CREATE TABLE verdicts (
        n INTEGER PRIMARY KEY AUTOINCREMENT,
        recording TEXT NOT NULL REFERENCES recordings,
        start_s REAL NOT NULL,
        end_s REAL NOT NULL,
        verdict TEXT NOT NULL,
        is_example INTEGER NOT NULL,
        asked TEXT NOT NULL,
        box TEXT,
        clip_start_s REAL NOT NULL,
        vectors BLOB NOT NULL,
        UNIQUE (recording, start_s, end_s)
    )
    """
]


class ProjectFolder:
    def __init__(self, path: Path) -> None:
        if not is_project(path):
            raise PanthootError(f"{path} is not a search project; `panthoot search start` makes one")
        self.path = path
        try:
            self.database = open_database(path / PROJECT_FILE, MIGRATIONS)
            low_hz, high_hz, stretch_s, size = (
                get_meta(self.database, key) for key in ("low_hz", "high_hz", "stretch_s", "embedding_size")
            )
        except sqlite3.DatabaseError as error:
            raise PanthootError(f"cannot open {path / PROJECT_FILE} ({error}); use a copy of the project") from None
        if size is None:
            raise PanthootError(f"{path / PROJECT_FILE} is empty; use a copy of the project")
        self.band: tuple[float, float] = low_hz, high_hz
        self.stretch_s: float = stretch_s
        self.embedding_size: int = size

    @staticmethod
    def check_free(path: Path) -> None:
        if path.exists() and any(own.name != EMBEDDING_FILE and not is_hidden(own.name) for own in path.iterdir()):
            raise PanthootError(f"{path} holds other files; give the name of a new folder for the project, first")

    @staticmethod
    def create(path: Path, embedding: Model, band: tuple[float, float]) -> None:
        """Until its database is in place, the folder is no project."""
        write_durably(path / EMBEDDING_FILE, embedding.content)
        with (
            replacing(path / PROJECT_FILE) as scratch,
            closing(open_database(scratch, MIGRATIONS)) as database,
            database,
        ):
            sizes = {"stretch_s": stretch_s_of(embedding), "embedding_size": embedding.embedding_size}
            set_meta(database, low_hz=band[0], high_hz=band[1], **sizes)

    @cached_property
    def embedding(self) -> Model:
        return load_model(self.path / EMBEDDING_FILE)

    @property
    def embedding_id(self) -> str:
        """Without the time that it takes to load the model."""
        return hashlib.sha256((self.path / EMBEDDING_FILE).read_bytes()).hexdigest()[:8]

    @property
    def index_file(self) -> Path:
        return self.path / "index.bin"

    @property
    def clips(self) -> Path:
        """The audio of the examples and the verdicts, so that training needs none of the cards that they came from."""
        return self.path / "clips"

    @property
    def deployments_file(self) -> Path:
        """A copy of the table that it was last given, if any."""
        return self.path / "deployments.csv"

    @property
    def models(self) -> Path:
        return self.path / "models"
