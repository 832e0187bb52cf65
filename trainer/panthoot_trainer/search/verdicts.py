"""A project's examples and verdicts. Each keeps its own audio and vectors, and so needs no card."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from panthoot_edge.audio.excerpt import flac_of
from panthoot_edge.audio.file import AudioFile
from panthoot_edge.audio.identity import recording_id
from panthoot_edge.audio.metadata import Origin
from panthoot_edge.common.arrays import Floats
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.common.files import write_durably
from panthoot_edge.common.labels import LONGEST, UNSURE, is_background, is_unsure
from panthoot_edge.features.band import RATES, RESAMPLER_PASSBAND
from panthoot_edge.tables.boxes import OVERHANG_S, Box
from panthoot_edge.tables.table import tidy
from panthoot_edge.tables.verdicts import CONTEXT_S, spelt_like
from panthoot_trainer.data.store import LEAD_S
from panthoot_trainer.search.embedding import check_rate, embed_stretches, row_type, unpacked
from panthoot_trainer.search.folder import ProjectFolder
from panthoot_trainer.search.recordings import Recordings

_COLUMNS = "recording, start_s, end_s, verdict, is_example, asked, box, clip_start_s, vectors"
LONGEST_S = 120
CLIP_RATE = 32000
"""Or more, where the band needs it."""


@dataclass(frozen=True)
class Verdict:
    recording: str
    start_s: float
    end_s: float
    verdict: str
    is_example: bool
    asked: str
    """The label that the stretch was offered for."""
    box: Box | None
    clip_start_s: float
    vectors: Floats

    @property
    def clip_name(self) -> str:
        return f"{self.recording}-{self.start_s:.3f}-{self.end_s:.3f}.flac"

    @property
    def box_in_clip(self) -> Box:
        box = self.box or Box(self.start_s, self.end_s, self.verdict)
        return replace(box, start_s=box.start_s - self.clip_start_s, end_s=box.end_s - self.clip_start_s)


@dataclass(frozen=True)
class Excerpt:
    """A stretch of a file, read and ready to be stored."""

    recording: str
    path: Path
    duration_s: float
    origin: Origin
    start_s: float
    end_s: float
    clip_start_s: float
    clip: bytes
    rows: bytes


def span_in(audio: AudioFile, span: tuple[float, float] | None) -> tuple[float, float]:
    """To the millisecond. Without a span, the whole file."""
    duration_s = audio.duration_s
    start_s, end_s = span or (0, duration_s)
    if not duration_s:
        raise PanthootError(audio.length.damage or f"{audio.path}: holds no audio")
    if not 0 <= start_s <= min(end_s, duration_s) - 0.001 or end_s > duration_s + OVERHANG_S:
        raise PanthootError(f"{audio.path} lasts {duration_s:g} s, and has no stretch from {start_s:g} to {end_s:g} s")
    if end_s - start_s > LONGEST_S:
        raise PanthootError(
            f"{audio.path}: {end_s - start_s:.0f} s is too long for one example or verdict; give the time of one call"
        )
    return round(start_s, 3), round(min(end_s, duration_s), 3)


def read_excerpt(folder: ProjectFolder, path: Path, span: tuple[float, float] | None) -> Excerpt:
    with AudioFile(path) as audio:
        (start_s, end_s), duration_s = span_in(audio, span), audio.duration_s
        check_rate(audio, folder.band)
        # A short call is embedded with the sound around it, as the calls that lie in the archive are.
        length_s = max(end_s - start_s, folder.stretch_s)
        first_s = max(0, min((start_s + end_s - length_s) / 2, duration_s - length_s))
        rows = b"".join(embed_stretches(folder.embedding, audio, first_s, first_s + length_s))
        clip_start_s = round(max(0, start_s - LEAD_S), 3)
        highest_rate = min(max(CLIP_RATE, round(2 * folder.band[1] / RESAMPLER_PASSBAND, -3)), RATES[-1])
        clip = flac_of(audio.read(clip_start_s, end_s + CONTEXT_S), audio.rate, int(highest_rate), loud=True)
        return Excerpt(recording_id(path), path, duration_s, audio.origin(), start_s, end_s, clip_start_s, clip, rows)


def spelt(label: str, known: Iterable[str]) -> str:
    """As a project stores it."""
    if len(label := tidy(label)) > LONGEST or not label.isprintable():
        raise PanthootError(f"{label!r:.60} cannot be a label; write one line of at most {LONGEST} characters")
    if is_unsure(label) or label.casefold() == "unsure":
        return UNSURE
    return spelt_like(label, known)


class Verdicts:
    """The caller commits."""

    def __init__(self, folder: ProjectFolder) -> None:
        self._folder, self._database = folder, folder.database

    def all(self) -> list[Verdict]:
        """In the order in which they were given."""
        return [self._of(row) for row in self._database.execute(f"SELECT {_COLUMNS} FROM verdicts ORDER BY n")]

    def labels(self) -> tuple[str, ...]:
        rows = self._database.execute("SELECT verdict FROM verdicts GROUP BY verdict ORDER BY min(n)")
        return tuple(label for (label,) in rows if label != UNSURE and not is_background(label))

    def put(
        self, excerpt: Excerpt, label: str, box: Box | None = None, *, asked: str = "", is_example: bool = False
    ) -> Verdict:
        """In place of any earlier one on that stretch."""
        label, stretch = spelt(label, self.labels()), (excerpt.recording, excerpt.start_s, excerpt.end_s)
        box = _inside(box, excerpt, label) if box and label != UNSURE and not is_background(label) else None
        drawn = box and json.dumps({name: getattr(box, name) for name in ("start_s", "end_s", "low_hz", "high_hz")})
        row = (*stretch, label, is_example, asked, drawn, excerpt.clip_start_s, excerpt.rows)
        write_durably(self._folder.clips / (verdict := self._of(row)).clip_name, excerpt.clip)
        Recordings(self._folder).add(excerpt.recording, excerpt.path, excerpt.duration_s, excerpt.origin)
        self._database.execute(f"REPLACE INTO verdicts ({_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", row)
        return verdict

    def remove(self, recording: str, start_s: float, end_s: float) -> None:
        self._database.execute(
            "DELETE FROM verdicts WHERE recording = ? AND start_s = ? AND end_s = ?",
            (recording, round(start_s, 3), round(end_s, 3)),
        )

    def _of(self, row: tuple[Any, ...]) -> Verdict:
        recording, start_s, end_s, label, is_example, asked, drawn, clip_start_s, rows = row
        box = Box(label=label, **json.loads(drawn)) if drawn else None
        vectors = unpacked(np.frombuffer(rows, row_type(self._folder.embedding_size)))
        return Verdict(recording, start_s, end_s, label, bool(is_example), asked, box, clip_start_s, vectors)


def _inside(box: Box, excerpt: Excerpt, label: str) -> Box:
    """As far as the clip holds it."""
    start_s = max(box.start_s, excerpt.clip_start_s)
    end_s = min(box.end_s, excerpt.end_s + CONTEXT_S, excerpt.duration_s)
    if not start_s < end_s:
        raise PanthootError(
            f"the box from {box.start_s:g} to {box.end_s:g} s lies outside the stretch that is judged; draw it inside"
        )
    return Box(start_s, end_s, label, box.low_hz, box.high_hz)
