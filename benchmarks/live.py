"""A station on PulseAudio's virtual microphone: its cost beside BirdNET's on the same one, and how soon it alerts."""

import os
import subprocess
import time
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
import soundfile
import soxr

from benchmarks.common import BIRDNET, ONE_THREAD
from panthoot_edge.audio.excerpt import EVENT_NOTE
from tests.support.microphone import VirtualMicrophone
from tests.support.processes import until

WARM_UP_S = 12


class Live(NamedTuple):
    cpu_ms: float
    """For each second."""
    wakes: float
    """A second, of all threads, the sound system's own too."""
    resident_mb: float


def started(stack, command, microphone):
    env = os.environ | ONE_THREAD | microphone.env
    process = psutil.Popen(list(map(str, command)), env=env, stderr=subprocess.DEVNULL)
    stack.callback(process.wait)
    stack.callback(process.terminate)
    return process


def used(process):
    """Milliseconds to the nanosecond, where the usual count is in ticks of 10 ms; and wake-ups."""
    threads = [path for own in (process, *process.children()) for path in Path(f"/proc/{own.pid}/task").iterdir()]
    cpu_ns = sum(int((path / "schedstat").read_text().split()[0]) for path in threads)
    wakes = sum(
        int((path / "status").read_text().split("\nvoluntary_ctxt_switches:")[1].split()[0]) for path in threads
    )
    return np.array([cpu_ns / 1e6, wakes])


def on_microphone(listen, audio, seconds, *, beside_birdnet=False):
    """The costs of the command `listen`, and then of BirdNET, once they are running."""
    with ExitStack() as stack:
        stack.callback((microphone := VirtualMicrophone(prompt=False)).close)
        microphone.plug_in().play(audio)
        processes = [started(stack, command, microphone) for command in [listen, BIRDNET][: 1 + beside_birdnet]]
        time.sleep(WARM_UP_S)
        before = [used(process) for process in processes]
        time.sleep(seconds)
        return [
            Live(
                *(used(process) - earlier) / seconds,
                sum(own.memory_info().rss for own in (process, *process.children())) / 2**20,
            )
            for process, earlier in zip(processes, before, strict=True)
        ]


def delays_s(listen, state_dir, inbox, audio, seconds):
    """From each alert's deciding sample to the subscriber.

    No clock of the station's is trusted. The alert's clip is found in the recording, which gives the deciding sample's
    place; and the recording is taken to have begun when its player was started, which errs towards a longer delay.
    """
    with ExitStack() as stack:
        stack.callback((microphone := VirtualMicrophone()).close)
        inbox.messages.clear()
        started(stack, listen, microphone.plug_in())
        until(lambda: inbox.json("health"))
        began, utc_ahead_s = time.monotonic(), time.time() - time.monotonic()
        microphone.play(audio)
        time.sleep(seconds)
    arrivals = [message.timestamp for message in inbox.messages if message.topic.endswith("/detection")]
    delays = []
    for arrived, message in zip(arrivals, inbox.detections(), strict=False):
        if message["phase"] == "start" and (clip := state_dir / f"clips/{message['id']}.flac").exists():
            start, alert = (datetime.fromisoformat(message[name]).timestamp() for name in ("start", "alert"))
            if (about_s := start - utc_ahead_s - began) > 2:
                delays.append(arrived - began - (event_start_s(clip, audio, about_s) + alert - start))
    return delays


def event_start_s(clip, audio, about_s):
    """Where in the recording the clip's event starts, given that to within 2 s."""
    with soundfile.SoundFile(clip) as own, soundfile.SoundFile(audio) as whole:
        own.seek(round(float(own.comment.removeprefix(EVENT_NOTE)) * own.samplerate))
        whole.seek(round((about_s - 2) * whole.samplerate))
        sought, around = (
            own.read(own.samplerate),
            soxr.resample(whole.read(5 * whole.samplerate), whole.samplerate, own.samplerate),
        )
    likeness = np.fft.irfft(np.fft.rfft(around) * np.fft.rfft(sought, len(around)).conj())
    return about_s - 2 + likeness.argmax() / own.samplerate
