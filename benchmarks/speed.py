"""What Panthoot costs to run: `make bench`, on any recording and any models. BirdNET is measured in the same run.

CPU time is user plus system time of the whole command and its children, start-up included, on one thread.
"""

import argparse
import compileall
import hashlib
import json
import os
import shutil
import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import soundfile
import soxr

from benchmarks import live
from benchmarks.common import BIRDNET, BUILT, ONE_THREAD, ROOT, WORK, print_machine, print_table, run, spliced_stream
from panthoot_edge.audio.file import AudioFile
from panthoot_edge.common.files import fingerprint
from panthoot_edge.demo.chain import write_scene
from tests.support.broker import Inbox, Mosquitto
from tests.support.processes import DATA, PANTHOOT

PYTHON_INTERFACE = "import sys, panthoot_edge as p; p.scan(p.load_model(sys.argv[1]), sys.argv[2])"
# A child's peak memory starts at its parent's, so commands are started by a process that is small.
METER = """
import json, os, sys, time
began = time.monotonic()
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet), 0)
print(json.dumps([usage.ru_utime + usage.ru_stime, time.monotonic() - began, usage.ru_maxrss / 1024]))
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass(frozen=True)
class Cost:
    cpu_s: float
    wall_s: float
    peak_mb: float


def cost(*command, env=ONE_THREAD, repeats=1):
    costs = [Cost(*json.loads(run(sys.executable, "-S", "-c", METER, *command, env=env))) for _ in range(repeats)]
    return min(costs, key=lambda own: own.cpu_s)


def against(peer, own, unit):
    return f"{peer / own:.1f} ({peer:.3g} against {own:.3g} {unit})" if peer else f"{own:.3g} {unit}"


@cache
def usual_source():
    """The spliced rainforest stream, or else the demo's synthetic scene."""
    if DATA.is_dir():
        return spliced_stream()[0]
    (folder := WORK / "scene").mkdir(parents=True, exist_ok=True)
    return next(folder.iterdir(), None) or write_scene(folder)


def inputs_of(source):
    (folder := WORK / "inputs" / hashlib.sha256(fingerprint(source)).hexdigest()[:10]).mkdir(
        parents=True, exist_ok=True
    )
    return folder


def recording(seconds, rate=48000, suffix="wav", source=None, channels=1):
    """The first channel of a recording, cut or repeated to a length."""
    source = source or usual_source()
    if not (path := inputs_of(source) / f"{seconds}s-{rate}-{channels}.{suffix}").exists():
        with (
            AudioFile(source) as audio,
            soundfile.SoundFile(part := path.with_stem("part"), "w", rate, channels) as sink,
        ):
            resampler = soxr.ResampleStream(audio.rate, rate, 1)
            while sink.frames < seconds * rate:
                for block in audio.blocks(end_s=seconds + 1):
                    mono = resampler.resample_chunk(block[:, 0])[: seconds * rate - sink.frames]
                    sink.write(np.transpose([mono / side for side in range(1, channels + 1)]))
        part.rename(path)
    return path


def short_files(source, count=2000, seconds=5):
    if not (folder := inputs_of(source) / "short").exists():
        (part := folder.with_name("short-part")).mkdir(exist_ok=True)
        with soundfile.SoundFile(recording(3600, source=source)) as hour:
            for number in range(count):
                hour.seek(number * 60000)
                soundfile.write(part / f"{number:04}.wav", hour.read(seconds * 48000, "int16"), 48000)
        part.rename(folder)
    return folder


def hours(source, count=8):
    """An archive of long files."""
    (folder := inputs_of(source) / "hours").mkdir(exist_ok=True)
    for number in range(count):
        with suppress(FileExistsError):
            os.link(recording(3600, source=source), folder / f"{number}.wav")
    return folder


class Bench:
    def __init__(self, broker, folder, source, models, live_s):
        """The first model is the one for the headline."""
        self.broker, self.inbox, self.folder, self.source = broker, Inbox(broker.port), folder, source
        self.models, self.first, self.live_s = models, next(iter(models.values())), live_s
        self.has_birdnet = BIRDNET[0].exists()

    def audio(self, seconds, *form, **more):
        return recording(seconds, *form, source=self.source, **more)

    def through(self, interface, model, audio, env=None):
        env = ONE_THREAD | (env or {})
        if interface == "Python":
            return cost(sys.executable, "-c", PYTHON_INTERFACE, model, audio, env=env)
        if interface == "listen":
            return cost(*self.listen(model, audio), env=env)
        return cost(*PANTHOOT, interface, model, audio, "--workers", 1, env=env)

    def listen(self, model, source):
        """Its last word is its state folder."""
        state = Path(tempfile.mkdtemp(dir=self.folder))
        return [*PANTHOOT, "listen", model, "--input", source, "--broker", self.broker.url, "--state-dir", state]

    def microphone(self):
        audio, listen = self.audio(max(600, self.live_s + 60)), self.listen(self.first, "pulse")
        own, *peer = live.on_microphone(listen, audio, self.live_s, beside_birdnet=self.has_birdnet)
        rows = [
            ["BirdNET's CPU time over ours", against(peer[0].cpu_ms if peer else None, own.cpu_ms, "ms/s")],
            ["Memory, with child processes", f"{own.resident_mb:.0f} MB"],
            ["Wake-ups a second, PulseAudio's thread too", f"{own.wakes:.1f}"],
        ]
        print_table(["On the virtual microphone", "Result"], rows)

    def delay(self):
        listen = self.listen(self.first, "pulse")
        delays = live.delays_s(listen, listen[-1], self.inbox, self.audio(max(600, self.live_s + 60)), self.live_s)
        figures = delays and f"median {np.median(delays):.2f} s, longest {max(delays):.2f} s, of {len(delays)} alerts"
        print(f"From the deciding sample to the subscriber: {figures or 'there was no alert'}\n")

    def headline(self):
        """In turns, so that other work on the machine falls on each alike."""
        hour, names = self.audio(3600), ["`scan`", "`listen`, with clips", "`listen`, without"]
        ways = [("scan", None), ("listen", None), ("listen", {"PANTHOOT_CLIPS": "0"})]
        turns = [
            [
                float(run(*BIRDNET, self.audio(600), env=ONE_THREAD)) if self.has_birdnet else 0,
                *(self.through(interface, self.first, hour, env).cpu_s / 3.6 for interface, env in ways),
            ]
            for _ in range(3)
        ]
        peer, *own = np.min(turns, axis=0)
        rows = [[name, against(peer, ms, "ms/s")] for name, ms in zip(names, own, strict=True)]
        print_table(["One hour of a file", "BirdNET's CPU time over ours"], rows)

    def scaling(self):
        archive = short_files(self.source), hours(self.source)
        one, two = (
            cost(*PANTHOOT, "scan", self.first, *archive, "--workers", count, repeats=2).wall_s for count in (1, 2)
        )
        hour, ten = (cost(*PANTHOOT, "scan", self.first, self.audio(seconds), repeats=2) for seconds in (3600, 36000))
        rows = [
            ["`scan` on two cores against one, 2,000 clips and 8 hours", against(one, two, "s")],
            [
                "Ten hours against one",
                f"{ten.cpu_s / hour.cpu_s:.1f}x the CPU time, {ten.peak_mb / hour.peak_mb:.2f}x the memory",
            ],
        ]
        print_table(["Measure", "Result"], rows)

    def interfaces(self):
        rows = []
        for name, model in self.models.items():
            start, minute = (self.through("scan", model, self.audio(seconds)) for seconds in (1, 60))
            seconds = 3600 if minute.cpu_s < 1.3 * start.cpu_s else 300
            costs = [self.through(face, model, self.audio(seconds)) for face in ("scan", "predict", "Python", "listen")]
            (on_air,) = live.on_microphone(self.listen(model, "pulse"), self.audio(600), self.live_s / 10)
            cells = [f"{1000 * own.cpu_s / seconds:.2f}" for own in costs]
            rows.append(
                [name, seconds, *cells, f"{on_air.cpu_ms:.1f}", f"{costs[-1].peak_mb:.0f}", f"{start.cpu_s:.2f}"]
            )
        faces = ["`scan`", "`predict`", "Python", "`listen`, file", "`listen`, microphone"]
        print_table(["Model", "Audio, s", *faces, "Peak MB of `listen`", "Start-up, s"], rows)

    def inputs(self):
        cases = [("one 5 s clip", self.audio(5), 5), ("2,000 clips of 5 s", short_files(self.source), 10000)]
        cases += [("one hour", self.audio(3600), 3600), ("30 min, stereo WAV", self.audio(1800, channels=2), 1800)]
        for rate in (16000, 44100, 250000):
            cases += [
                (f"30 min, {rate / 1000:g} kHz {kind.upper()}", self.audio(1800, rate, kind), 1800)
                for kind in ("wav", "flac")
            ]
        rows = []
        for name, audio, seconds in cases:
            costs = [
                self.through(face, self.first, audio) for face in ("scan", "predict", "listen")[: 2 + audio.is_file()]
            ]
            cells = [f"{1000 * own.cpu_s / seconds:.2f}" for own in costs]
            rows.append([name, *[*cells, "-"][:3], f"{max(own.peak_mb for own in costs):.0f}"])
        print_table(["Input", "`scan`", "`predict`", "`listen`", "Peak MB"], rows)

    def install(self):
        def size_mb():
            tools = ("pip", "setuptools", "pkg_resources", "_distutils")
            ours = [
                path for path in next(venv.glob("lib/*/site-packages")).iterdir() if not path.name.startswith(tools)
            ]
            return (
                sum(file.stat().st_size for path in ours for file in (path, *path.rglob("*")) if file.is_file()) / 1e6
            )

        run(sys.executable, "-m", "venv", venv := self.folder / "venv")
        run(venv / "bin/pip", "install", ROOT, env={"PYTHONPATH": ""})
        whole = size_mb()
        run(ROOT / "scripts/slim-install", venv / "bin/python", env={"PYTHONPATH": ""})
        print(f"Base install, without pip and setuptools: {whole:.0f} MB; on a station: {size_mb():.0f} MB\n")


def usual_models():
    if not DATA.is_dir():
        return {name: name for name in ("starter", "guard")}
    from benchmarks.training_speed import models

    BUILT.mkdir(parents=True, exist_ok=True)
    return models()


def main():
    parts = ["microphone", "delay", "headline", "scaling", "interfaces", "inputs", "install"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--recording", type=Path, help="default: Danum's stream, or without that a synthetic scene")
    parser.add_argument("--models", nargs="+", help="default: gibbon models trained on Danum, or else the bundled ones")
    parser.add_argument("--live-s", type=int, default=300, help="how long to listen to the microphone")
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    given = parser.parse_args()
    if given.recording and not given.recording.is_file():
        parser.error(f"there is no file {given.recording}")
    source = given.recording or usual_source()
    models = {Path(name).stem: name for name in given.models} if given.models else usual_models()
    compileall.compile_dir(ROOT / "edge", quiet=1)  # as an install does
    print_machine()
    print(f"The recording is {source.name}, and the first model is {next(iter(models))}.\n", flush=True)
    folder = Path(tempfile.mkdtemp())
    broker = Mosquitto(folder / "broker").start()
    try:
        bench = Bench(broker, folder, source, models, given.live_s)
        for part in given.parts:
            getattr(bench, part)()
        bench.inbox.close()
    finally:
        broker.stop()
        shutil.rmtree(folder)


if __name__ == "__main__":
    main()
