"""A small process that copies a microphone to standard output: an AU header with the device's name, then blocks.

PortAudio lists devices only when it starts, and a driver that hangs takes its caller with it. So each attempt to
use a microphone gets a process of its own, which the station can end.
"""

import json
import os
import struct
import sys
import threading
import time
from typing import Any

from panthoot_edge.audio.devices import Device, find_device, input_devices, portaudio
from panthoot_edge.audio.losses import Losses
from panthoot_edge.common.errors import PanthootError

AU_HEADER = struct.Struct(">4sIIIII")
AU_FLOAT32 = 6
LOST = struct.Struct("=Q")
"""Begins each block: the number of samples that were lost just before it."""
RATES = (48000, 44100, 32000, 96000, 192000, 250000, 256000, 384000, 22050, 16000, 8000)


def capture(name: str | None, lowest_rate: float, rate: int | None, channel: int | None, block_s: float) -> None:
    device = find_device(name, input_devices())
    rates = [rate] if rate else [own for own in (*RATES, device.rate) if own >= lowest_rate]
    with _open(device, rates, channel, block_s) as stream:
        rate, note, out = round(stream.samplerate), device.name.encode(), sys.stdout.buffer
        out.write(
            AU_HEADER.pack(b".snd", AU_HEADER.size + len(note), 2**32 - 1, AU_FLOAT32, rate, stream.channels) + note
        )
        out.flush()
        losses = Losses[bytes](rate, size := round(rate * block_s))
        while True:
            read, overflowed = stream.read(size)
            unread = stream.read_available
            for lost, block in losses.add(read, time.monotonic(), unread=unread, overflowed=overflowed):
                out.write(LOST.pack(lost) + block)
                out.flush()


def _open(device: Device, rates: list[int], channel: int | None, block_s: float) -> Any:
    """Both sides of a stereo card, since either may hold the capsule. Some cards open only with all their channels."""
    wanted, cause = max(channel or 1, min(2, device.channels)), "it has no rate that is high enough for the model"
    for channels in dict.fromkeys([wanted, max(wanted, device.channels)]):
        for rate in rates:
            try:
                return portaudio().RawInputStream(
                    rate, round(rate * block_s), device.number, channels, "float32", 3 * block_s
                )
            except portaudio().PortAudioError as error:
                cause = str(error.args[0])
    raise PanthootError(f"cannot record from {device.name!r}: {cause}")


def _follow_parent() -> None:
    os.read(0, 1)
    os._exit(0)


if __name__ == "__main__":
    threading.Thread(target=_follow_parent, daemon=True).start()
    try:
        capture(**json.loads(sys.argv[1]))
    except Exception as error:  # the station shows the last line of standard error as the reason
        print(
            error if isinstance(error, PanthootError) else f"the microphone failed: {error}",
            file=sys.stderr,
            flush=True,
        )
    os._exit(1)
