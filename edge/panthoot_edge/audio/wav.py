"""The parts of a WAV file that libsndfile passes over or gets wrong without complaint."""

import io
import re
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np

from panthoot_edge.audio.pieces import Piece

AUDIOMOTH_BLOCK = 512
_CHUNK_NAME = re.compile(rb"[A-Za-z_][A-Za-z0-9_ ]{3}")


@dataclass(frozen=True)
class WavLayout:
    samples: Piece
    header_is_short: bool
    guano: str


def read_layout(path: Path) -> WavLayout | None:
    """Where the samples really lie, or None if this is no plain RIFF file."""
    with path.open("rb") as file:
        head = file.read(12)
        if head[:4] != b"RIFF" or head[8:] != b"WAVE":
            return None
        file_size = file.seek(0, io.SEEK_END)
        samples, guano, position, previous = None, "", 12, b""
        while chunk := _chunk_at(file, position, file_size):
            previous, position, size = chunk
            if previous == b"data":
                samples = Piece(position, min(size, file_size - position))
            elif previous == b"guan":
                guano = file.read(min(size, 2**16)).decode(errors="replace")
            position += size
    if samples is None or samples.offset is None:
        return None
    # A recorder that loses power never updates its header, so what follows the samples is more samples.
    if previous == b"data" and file_size - position > 128:  # an ID3v1 tag may trail a sound file
        return WavLayout(Piece(samples.offset, file_size - samples.offset), True, guano)
    return WavLayout(samples, False, guano)


def _chunk_at(file: BinaryIO, position: int, file_size: int) -> tuple[bytes, int, int] | None:
    """A chunk's name, start and size. Writers disagree on whether odd sizes are padded."""
    for start in {position + position % 2: None, position: None}:
        file.seek(start)
        header = file.read(8)
        if len(header) == 8 and _CHUNK_NAME.fullmatch(header[:4]):
            name, size = struct.unpack("<4sI", header)
            if name == b"data" or start + 8 + size <= file_size:
                return name, start + 8, size
    return None


def with_silences(path: Path, samples: Piece) -> list[Piece]:
    """Put back the quiet stretches that a triggered AudioMoth left out.

    Each is stored as one aligned block: 32 samples of +1 or -1 that spell, lowest bit first, how many blocks
    the stretch fills, and then zeros.
    """
    assert samples.offset is not None
    first, last = -(-samples.offset // AUDIOMOTH_BLOCK), (samples.offset + samples.size) // AUDIOMOTH_BLOCK
    if last <= first:
        return [samples]
    blocks = np.memmap(path, "<i2", "r", offset=first * AUDIOMOTH_BLOCK, shape=(last - first, AUDIOMOTH_BLOCK // 2))
    pieces, position = [], samples.offset
    for index in np.flatnonzero((np.abs(blocks[:, :4]) == 1).all(axis=1)).tolist():
        bits, rest = blocks[index, :32], blocks[index, 32:]
        if (np.abs(bits) == 1).all() and not rest.any():
            start = (first + index) * AUDIOMOTH_BLOCK
            count = int.from_bytes(np.packbits(bits > 0, bitorder="little").tobytes(), "little")
            pieces += [Piece(position, start - position), Piece(None, count * AUDIOMOTH_BLOCK)]
            position = start + AUDIOMOTH_BLOCK
    return [*pieces, Piece(position, samples.offset + samples.size - position)]
