"""Microphones, as PortAudio lists them."""

import re
from dataclasses import dataclass
from typing import Any

from panthoot_edge.common.errors import PanthootError

_CARD_NUMBER = re.compile(r"\s*\((?:plug)?hw:\d+,\d+\)")


@dataclass(frozen=True)
class Device:
    number: int
    name: str
    channels: int
    rate: int
    is_default: bool


def portaudio() -> Any:
    try:
        import sounddevice
    except OSError:
        raise PanthootError("a microphone needs PortAudio: run `sudo apt install libportaudio2`") from None
    return sounddevice


def input_devices() -> list[Device]:
    default = portaudio().default.device[0]
    return [
        Device(info["index"], info["name"], channels, round(info["default_samplerate"]), info["index"] == default)
        for info in portaudio().query_devices()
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
