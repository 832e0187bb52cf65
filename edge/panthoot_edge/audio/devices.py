"""Microphones, as PortAudio lists and opens them."""

import atexit
import ctypes
import json
import os
import re
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from panthoot_edge.common.errors import PanthootError

PERIOD_S = 0.2
"""A driver hands sound on in pieces of about this length, so an alert may wait as long."""
ALSA_PERIODS = 32
RATES = (48000, 44100, 32000, 96000, 192000, 250000, 256000, 384000, 22050, 16000, 8000)
TRYING_S = 15
PULSE_CHANNELS = 32
_CARD_NUMBER = re.compile(r"\s*\((?:plug)?hw:\d+,\d+\)")


@dataclass(frozen=True)
class Device:
    number: int
    name: str
    channels: int
    rate: int
    is_default: bool


class Request(NamedTuple):
    name: str | None
    lowest_rate: float
    rate: int | None = None
    channel: int | None = None


def portaudio() -> Any:
    try:
        import sounddevice
    except OSError:
        raise PanthootError("a microphone needs PortAudio: run `sudo apt install libportaudio2`") from None
    atexit.unregister(sounddevice._exit_handler)  # a driver that hangs must not keep the process from ending
    return sounddevice


def input_devices() -> list[Device]:
    """As they are now. No microphone may be open."""
    _hide_encoder()
    if "sounddevice" in sys.modules:  # PortAudio lists devices only when it starts
        with suppress(portaudio().PortAudioError):
            portaudio()._terminate()
        portaudio()._initialize()
    default = portaudio().default.device[0]
    return [
        Device(info["index"], info["name"], channels, round(info["default_samplerate"]), info["index"] == default)
        for info in portaudio().query_devices()
        if (channels := info["max_input_channels"])
    ]


def _hide_encoder() -> None:
    """PortAudio tries all of ALSA's plug-ins. The one that encodes surround sound would load 14 MB of video codecs."""
    if sys.platform == "linux":
        with suppress(OSError):
            alsa, entry = ctypes.CDLL("libasound.so.2"), ctypes.c_void_p()
            settings = alsa.snd_config_update() >= 0 and ctypes.c_void_p.in_dll(alsa, "snd_config")
            if settings and alsa.snd_config_search(settings, b"pcm.a52", ctypes.byref(entry)) == 0:
                alsa.snd_config_delete(entry)


def open_input(request: Request) -> tuple[Device, Any]:
    """Both sides of a stereo card, since either may hold the capsule. Some cards open only with all their channels."""
    device = find_device(request.name, input_devices())
    rates = [request.rate] if request.rate else [own for own in (*RATES, device.rate) if own >= request.lowest_rate]
    wanted = max(request.channel or 1, 1 if _is_mono_behind_a_server(device) else min(2, device.channels))
    cause = "it has no rate that is high enough for the model"
    for channels in dict.fromkeys([wanted, max(wanted, device.channels)]):
        for rate in rates:
            try:
                return device, _stream(device, rate, channels)
            except portaudio().PortAudioError as error:
                cause = str(error.args[0])
    raise PanthootError(f"cannot record from {device.name!r}: {cause}")


def try_elsewhere(request: Request) -> None:
    """Open and close it in a process of its own, since each search for microphones leaks a little memory."""
    command = [sys.executable, "-P", "-m", __name__, json.dumps(request)]
    try:
        tried = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=TRYING_S, start_new_session=True
        )
    except subprocess.TimeoutExpired:
        raise PanthootError("the sound driver does not answer") from None
    if tried.returncode:
        raise PanthootError(
            json.loads(tried.stdout.splitlines()[-1]) if tried.stdout else "the sound driver has crashed"
        )


def as_problem(error: Exception) -> str:
    return str(error) if isinstance(error, PanthootError) else f"the microphone failed: {error}"


def _is_mono_behind_a_server(device: Device) -> bool:
    """A sound server offers any number of channels, and fills them with copies. It knows what its microphone has."""
    if device.name not in ("pulse", "pipewire") and (device.name, device.channels) != ("default", PULSE_CHANNELS):
        return False
    command = ["pactl", "get-source-volume", os.environ.get("PULSE_SOURCE") or "@DEFAULT_SOURCE@"]
    with suppress(OSError, subprocess.TimeoutExpired):
        told = subprocess.run(command, capture_output=True, timeout=3, env=os.environ | {"LC_ALL": "C"})
        return told.stdout.startswith(b"Volume: mono:")
    return False


def _stream(device: Device, rate: int, channels: int) -> Any:
    """Of int16, and yet to be started. Its buffer lasts through a sleep, where that can be had."""
    library, period, buffer_s = portaudio(), round(rate * PERIOD_S), 4 * PERIOD_S
    if library.query_hostapis(library.query_devices(device.number)["hostapi"])["name"] == "ALSA":
        with suppress(OSError, AttributeError):
            # Left to itself, PortAudio cuts a buffer of any length into four.
            ctypes.CDLL(library._libname).PaAlsa_SetNumPeriods(ALSA_PERIODS)
            period, buffer_s = 0, ALSA_PERIODS * PERIOD_S
    # Dither would make a dead input seem alive.
    return library.RawInputStream(rate, period, device.number, channels, "int16", buffer_s, dither_off=True)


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


if __name__ == "__main__":
    try:
        open_input(Request(*json.loads(sys.argv[1])))[1].close()
    except Exception as error:
        print(json.dumps(as_problem(error)))
        sys.exit(1)
