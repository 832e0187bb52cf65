"""Cutting long recordings down to where something happens, so that a person labels minutes and not hours."""

import csv
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import soundfile

from panthoot_edge.archive.shared_clips import new_folder
from panthoot_edge.audio.file import AudioFile
from panthoot_edge.audio.sndfile import for_libsndfile
from panthoot_edge.common.arrays import Floats
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.common.files import replacing, unused
from panthoot_edge.common.progress import progress
from panthoot_edge.common.text import cell
from panthoot_edge.features.band import BANDS, STEP_S, BandFrontEnd
from panthoot_edge.features.logmel import LogMelFrontEnd, analysis_of, decibels
from panthoot_edge.features.spectra import Spectra

log = logging.getLogger(__name__)
PARTS = 8
"""The band is watched in this many parts, so that loud insects in one do not hide a call in another."""
USUAL_S = 120
COLUMNS = ["condensed", "condensed_start_s", "condensed_end_s", "source", "source_start_s", "source_end_s"]


def condense_all(
    files: Sequence[Path], out: Path, band: tuple[float, float], rise_db: float, margin_s: float
) -> list[str]:
    """One condensed file for each recording, and `map.csv`. Gives a line for each file that was left out."""
    front, left_out, heard_s, kept_s = LogMelFrontEnd.for_band(*band), [], 0.0, 0.0
    with (new_folder(out) / "map.csv").open("w", newline="", encoding="utf-8", errors="surrogateescape") as table:
        writer = csv.writer(table)
        writer.writerow(COLUMNS)
        for path in progress(files, "condensing"):
            try:
                with AudioFile(path) as audio:
                    front.check_source(audio.rate, path)
                    stretches = list(lively_stretches(_levels(audio, front), rise_db, margin_s, audio.read_s))
                    heard_s += audio.read_s
                target = unused(out / f"{path.stem}.flac")
                for at_s, start_s, length_s in _copy(path, stretches, target):
                    here, there = ([f"{time_s:.6f}", f"{time_s + length_s:.6f}"] for time_s in (at_s, start_s))
                    writer.writerow([cell(target.name), *here, cell(str(path.absolute())), *there])
                    kept_s += length_s
            except PanthootError as error:
                left_out.append(str(error))
    log.info(
        "Of %.1f minutes, %.1f are kept. %s says where each stretch came from.",
        heard_s / 60,
        kept_s / 60,
        out / "map.csv",
    )
    return left_out


def lively_stretches(
    levels: Floats, rise_db: float, margin_s: float, duration_s: float
) -> Iterator[tuple[float, float]]:
    """Where some part of the band is `rise_db` over its usual level: the lower third of the minutes around it."""
    size = round(USUAL_S / STEP_S)
    pieces = np.array_split(levels, max(1, len(levels) // size))
    rising = np.concatenate([(piece - np.quantile(piece, 1 / 3, axis=0)).max(axis=1) >= rise_db for piece in pieces])
    times_s = np.flatnonzero(rising) * STEP_S
    for run in np.split(times_s, np.flatnonzero(np.diff(times_s) > 2 * margin_s + STEP_S) + 1):
        if len(run):
            yield max(0, float(run[0]) - margin_s), min(duration_s, float(run[-1]) + STEP_S + margin_s)


def _levels(audio: AudioFile, front: BandFrontEnd) -> Floats:
    """In decibels, shaped (quarter seconds, parts)."""
    spectra = Spectra(analysis_of(front), audio.rate, audio.channels)

    def pooled(steps: Floats) -> Floats:
        return decibels(steps.mean(axis=1).reshape(len(steps), PARTS, BANDS // PARTS).mean(axis=2), front)

    return np.concatenate([*(pooled(spectra.push(block)) for block in audio.blocks()), pooled(spectra.finish()[0])])


def _copy(path: Path, stretches: list[tuple[float, float]], target: Path) -> list[tuple[float, float, float]]:
    """Gives each stretch's place in the new file, its place in the old, and its length."""
    places: list[tuple[float, float, float]] = []
    if stretches:
        with (
            AudioFile(path) as audio,
            replacing(target) as scratch,
            soundfile.SoundFile(for_libsndfile(scratch), "w", audio.rate, audio.channels, "PCM_24") as sink,
        ):
            for start_s, end_s in stretches:
                at = sink.frames
                for block in audio.blocks(start_s=start_s, end_s=end_s):
                    sink.write(block)
                places.append((at / audio.rate, start_s, (sink.frames - at) / audio.rate))
    return places
