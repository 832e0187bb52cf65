"""Microphones, through PortAudio."""

import re
from collections.abc import Generator
from dataclasses import dataclass
from typing import Any

import numpy as np

from panthoot_edge.audio.source import BLOCK_S, Item, Lost, Opened, drain, new_ring, pause
from panthoot_edge.errors import PanthootError

RATES = (48000, 44100, 32000, 96000, 192000, 250000, 256000, 384000, 22050, 16000, 8000)
STALL_S = 3
RETRY_S = 2
_CARD_NUMBER = re.compile(r"\s*\((?:plug)?hw:\d+,\d+\)")


@dataclass(frozen=True)
class Device:
    number: int
    name: str
    channels: int
    rate: int
    is_default: bool


def _portaudio() -> Any:
    try:
        import sounddevice
    except OSError:
        raise PanthootError("a microphone needs PortAudio: run `sudo apt install libportaudio2`") from None
    return sounddevice


def input_devices() -> list[Device]:
    portaudio = _portaudio()
    default = portaudio.default.device[0]
    return [
        Device(info["index"], info["name"], channels, round(info["default_samplerate"]), info["index"] == default)
        for info in portaudio.query_devices()
        if (channels := info["max_input_channels"])
    ]


def find_device(wanted: str | None, devices: list[Device]) -> Device:
    """By number, name or part of a name. ALSA's card numbers change when a device is plugged in again."""
    if wanted is None:
        found = [device for device in devices if device.is_default] or devices[:1]
    else:
        plain = _CARD_NUMBER.sub("", wanted).casefold()
        found = [device for device in devices if wanted.casefold() in (str(device.number), device.name.casefold())]
        found = found or [device for device in devices if plain in device.name.casefold() and not wanted.isdigit()]
    if len({device.name for device in found}) == 1:
        return found[0]
    names = ", ".join(repr(device.name) for device in found or devices)
    if found:
        raise PanthootError(f"{wanted!r} fits several microphones: {names}; give more of the name")
    missing = "no microphone" if wanted is None else f"no file or microphone named {wanted!r}"
    raise PanthootError(f"there is {missing}; " + (f"the microphones are {names}" if names else "none is plugged in"))


class Microphone:
    """A microphone cannot wait, so what the scorer has no time for is dropped and counted."""

    def __init__(
        self, name: str | None, *, lowest_rate: float, rate: int | None = None, channels: int = 0, wait: bool = False
    ) -> None:
        """`channels` is the least number to open. With `wait`, being absent at the start is no error."""
        self._name, self._lowest_rate, self._rate, self._channels = name, lowest_rate, rate, channels
        self._patient = wait

    def items(self) -> Generator[Item, None, None]:
        portaudio = _portaudio()
        while True:
            try:
                yield from self._listen(portaudio)
                reason = "the microphone stopped giving sound"
            except (PanthootError, portaudio.PortAudioError) as error:
                reason = str(error) if isinstance(error, PanthootError) else f"cannot use the microphone: {error}"
                if not self._patient:
                    raise PanthootError(reason) from None
            yield Lost(reason)
            yield from pause(RETRY_S)
            # PortAudio lists the devices only when it starts.
            portaudio._terminate()
            portaudio._initialize()

    def _listen(self, portaudio: Any) -> Generator[Item, None, None]:
        device = find_device(self._name, input_devices())
        rate, channels = self._format(portaudio, device)
        ring = new_ring(rate, channels)

        def copy(data: Any, *_: object) -> None:
            ring.write(np.frombuffer(data, np.float32).reshape(-1, channels))

        stream = portaudio.RawInputStream(
            rate, round(rate * BLOCK_S), device.number, channels, "float32", 2 * BLOCK_S,
            callback=copy, finished_callback=ring.close,
        )  # fmt: skip
        try:
            stream.start()
            if self._name is not None:
                self._name = device.name
            self._patient = True
            yield Opened(device.name, rate, channels, live=True)
            yield from drain(ring, rate, STALL_S)
        finally:
            stream.close()

    def _format(self, portaudio: Any, device: Device) -> tuple[int, int]:
        """Both sides of a stereo card, since either may hold the capsule. A sound server is stereo whatever it has."""
        channels = self._channels or min(2, device.channels)
        rates = [self._rate] if self._rate else [r for r in (*RATES, device.rate) if r >= self._lowest_rate]
        for count in dict.fromkeys([channels, max(channels, device.channels)]):
            for rate in rates:
                try:
                    portaudio.check_input_settings(device.number, count, "float32", samplerate=rate)
                except portaudio.PortAudioError:
                    continue
                return rate, count
        needed = f"{self._rate} Hz" if self._rate else f"the {self._lowest_rate:g} Hz that the model needs"
        raise PanthootError(f"{device.name!r} is busy, or cannot record {channels} channels at {needed}")
