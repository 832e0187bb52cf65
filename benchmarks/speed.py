"""What Panthoot costs to run: `make bench`. BirdNET and plain torch are measured in the same run.

CPU time is user plus system time of the whole command and its children, start-up included, on one thread.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
import soundfile
import soxr

from benchmarks import accuracy
from benchmarks.common import (
    BUILT,
    ONE_THREAD,
    PEER_PYTHON,
    ROOT,
    TOOLS,
    WORK,
    panthoot,
    print_machine,
    print_table,
    require_data,
    run,
    spliced_stream,
)
from tests.support.broker import Inbox, Mosquitto
from tests.support.microphone import VirtualMicrophone
from tests.support.processes import DATA, PANTHOOT, until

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


def recording(seconds, rate=48000, suffix="wav"):
    """The spliced rainforest stream, cut or repeated to a length."""
    path = WORK / "inputs" / f"{seconds}s-{rate}.{suffix}"
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        resampler, source = soxr.ResampleStream(48000, rate, 1), spliced_stream()[0]
        with soundfile.SoundFile(part := path.with_stem("part"), "w", rate, 1, "PCM_16") as sink:
            while sink.frames < seconds * rate:
                for block in soundfile.blocks(source, 480000, dtype="float32", frames=(seconds + 1) * 48000):
                    sink.write(resampler.resample_chunk(block)[: seconds * rate - sink.frames])
        part.rename(path)
    return path


def short_files(count=2000, seconds=5):
    if not (folder := WORK / "inputs/short").exists():
        (part := folder.with_name("short-part")).mkdir(parents=True, exist_ok=True)
        with soundfile.SoundFile(spliced_stream()[0]) as source:
            for number in range(count):
                source.seek(number * 60000)
                soundfile.write(part / f"{number:04}.wav", source.read(seconds * 48000, "int16"), 48000)
        part.rename(folder)
    return folder


def models():
    """Gibbon detectors. Speed does not depend on how long a network was trained, so CNN12 is barely trained."""
    found = {"svm": accuracy.trained("svm", "gibbon", 4)}
    runs = {kind: accuracy.trained(kind, "gibbon", 4).with_name("run") for kind in ("tiny", "cnn10")}
    runs["cnn12"] = BUILT / "cnn12-run"
    if not (BUILT / "cnn12-int8.onnx").exists():
        options = ["--model", "cnn12", "--epochs", 1, "--crops-per-epoch", 320, "--out", runs["cnn12"]]
        panthoot("train", DATA / "apes", "--label-map", "unlabelled=?", *accuracy.BAND, *options)
    for kind, folder in runs.items():
        for precision in ("float32", "int8"):
            if not (path := BUILT / f"{kind}-{precision}.onnx").exists():
                panthoot("export", folder, "--precision", precision, "--out", path)
            found[f"{kind} {precision}"] = path
    return dict(sorted(found.items(), reverse=True))


class Bench:
    def __init__(self, broker, folder):
        self.broker, self.folder, self.models = broker, folder, models()
        self.tiny = self.models["tiny int8"]
        speeds = [run(PEER_PYTHON, TOOLS / "birdnet_peer.py", "speed", recording(600)) for _ in range(2)]
        self.birdnet_ms = min(json.loads(speed)["cpu_ms_per_audio_s"] for speed in speeds)

    def through(self, interface, model, audio, repeats=1):
        if interface == "Python":
            return cost(sys.executable, "-c", PYTHON_INTERFACE, model, audio, repeats=repeats)
        if interface == "listen":
            return cost(*self.listen(model, audio), repeats=repeats)
        return cost(*PANTHOOT, interface, model, audio, "--workers", 1, repeats=repeats)

    def listen(self, model, source):
        return [
            *PANTHOOT,
            "listen",
            model,
            "--input",
            source,
            "--broker",
            self.broker.url,
            "--state-dir",
            tempfile.mkdtemp(dir=self.folder),
        ]

    def on_microphone(self, model, seconds):
        """Milliseconds of CPU a second and resident megabytes, of the daemon and its capture process, once running."""
        microphone = VirtualMicrophone(prompt=False).plug_in()
        command = list(map(str, self.listen(model, "pulse")))
        with subprocess.Popen(command, env=os.environ | microphone.env, stderr=subprocess.DEVNULL) as station:
            try:
                microphone.play(recording(600))
                daemon = psutil.Process(station.pid)
                until(daemon.children)
                time.sleep(3)
                family = [daemon, *daemon.children()]
                before = cpu_s(family)
                time.sleep(seconds)
                return 1000 * (cpu_s(family) - before) / seconds, sum(p.memory_info().rss for p in family) / 2**20
            finally:
                station.terminate()
                microphone.close()

    def headline(self):
        hour = recording(3600)
        scan, listen = (self.through(interface, self.tiny, hour, 3) for interface in ("scan", "listen"))
        bare = cost(*self.listen(self.tiny, hour), env=ONE_THREAD | {"PANTHOOT_CLIPS": "0"})
        microphone_ms, microphone_mb = self.on_microphone(self.tiny, 45)
        cnn = self.through("scan", self.models["cnn10 int8"], recording(600))
        torch_run = accuracy.trained("cnn10", "gibbon", 4).with_name("run")
        plain = json.loads(run(sys.executable, "-m", "benchmarks.plain_torch", torch_run, recording(60)))
        one, two = (
            min(cost(*PANTHOOT, "scan", self.tiny, *[short_files(), *hours()], "--workers", n).wall_s for _ in "12")
            for n in (1, 2)
        )
        ten = self.through("scan", self.tiny, recording(36000))

        def against(peer, own, unit):
            return f"{peer / own:.1f} ({peer:.3g} against {own:.3g} {unit})"

        print_table(
            ["Measure", "Result"],
            [
                ["`scan`, one hour: BirdNET's CPU time over ours", against(self.birdnet_ms, scan.cpu_s / 3.6, "ms/s")],
                ["`listen` on that file, in 0.25 s blocks", against(self.birdnet_ms, listen.cpu_s / 3.6, "ms/s")],
                ["The same, keeping no clips", against(self.birdnet_ms, bare.cpu_s / 3.6, "ms/s")],
                ["The whole daemon on the virtual microphone", against(self.birdnet_ms, microphone_ms, "ms/s")],
                [
                    "CNN10 int8 through `scan`, against plain torch",
                    against(plain["scoring_ms"], cnn.cpu_s / 0.6, "ms/s"),
                ],
                [
                    "CNN10 training steps, against a plain float32 loop",
                    against(plain["plain_step_s"], plain["step_s"], "s"),
                ],
                [
                    "Peak memory of `listen`",
                    f"{listen.peak_mb:.0f} MB; {microphone_mb:.0f} MB with a microphone's capture process",
                ],
                ["`scan` on two cores against one, 2,000 clips and 8 hours", against(one, two, "s")],
                [
                    "Ten hours against one",
                    f"{ten.cpu_s / scan.cpu_s:.1f}x the CPU time, {ten.peak_mb / scan.peak_mb:.2f}x the memory",
                ],
            ],
        )

    def interfaces(self):
        rows = []
        for name, model in self.models.items():
            seconds = 60 if name.startswith("cnn") else 3600
            costs = [
                self.through(interface, model, recording(seconds))
                for interface in ("scan", "predict", "Python", "listen")
            ]
            cells = [f"{1000 * own.cpu_s / seconds:.2f}" for own in costs]
            start = self.through("scan", model, recording(1), 2)
            live_ms = self.on_microphone(model, 8)[0]
            rows.append([name, seconds, *cells, f"{live_ms:.1f}", f"{costs[-1].peak_mb:.0f}", f"{start.wall_s:.2f}"])
        print_table(
            [
                "Model",
                "Audio, s",
                "`scan`",
                "`predict`",
                "Python",
                "`listen`, file",
                "`listen`, microphone",
                "Peak MB",
                "Start-up, s",
            ],
            rows,
        )

    def inputs(self):
        cases = [("one 5 s clip", recording(5), 5), ("2,000 clips of 5 s", short_files(), 10000)]
        cases += [("one hour", recording(3600), 3600), ("ten hours", recording(36000), 36000)]
        for rate in (16000, 44100, 48000, 250000):
            cases += [
                (f"30 min, {rate / 1000:g} kHz {kind.upper()}", recording(1800, rate, kind), 1800)
                for kind in ("wav", "flac")
            ]
        rows = []
        for name, audio, seconds in cases:
            costs = [
                self.through(face, self.tiny, audio) for face in ("scan", "predict", "listen")[: 2 + audio.is_file()]
            ]
            cells = [f"{1000 * own.cpu_s / seconds:.2f}" for own in costs]
            rows.append([name, *[*cells, "-"][:3], f"{max(own.peak_mb for own in costs):.0f}"])
        print_table(["Input to `tiny` int8", "`scan`", "`predict`", "`listen`", "Peak MB"], rows)

    def training(self):
        rows = []
        for kind, schedule in {"tiny": [], "svm": [], "cnn10": ["--epochs", 1, "--crops-per-epoch", 640]}.items():
            out, model = self.folder / kind, self.folder / f"{kind}.onnx"
            steps = [
                ["train", DATA / "danum/gibbon-train.csv", *accuracy.BAND, "--model", kind, *schedule, "--out", out],
                ["export", out, "--out", model],
                ["evaluate", model, DATA / "danum/gibbon-test.csv", "--out", out / "evaluation"],
            ]
            costs = [cost(*PANTHOOT, *step, env={}) for step in steps]
            rows.append(
                [" ".join(map(str, [kind, *schedule])), *(f"{c.wall_s:.0f} s, {c.peak_mb:.0f} MB" for c in costs)]
            )
        print_table(["Danum, all cores", "`train`, 2.3 h of clips", "`export`", "`evaluate`, 0.8 h"], rows)

    def install(self):
        run(sys.executable, "-m", "venv", venv := self.folder / "venv")
        run(venv / "bin/pip", "install", ROOT)
        packages = next(venv.glob("lib/*/site-packages"))
        ours = [
            path
            for path in packages.iterdir()
            if not path.name.startswith(("pip", "setuptools", "pkg_resources", "_distutils"))
        ]
        size = sum(file.stat().st_size for path in ours for file in (path, *path.rglob("*")) if file.is_file())
        print(f"Base install, without pip and setuptools: {size / 1e6:.0f} MB\n")


def hours(count=8):
    """An archive of long files."""
    (folder := WORK / "inputs/hours").mkdir(exist_ok=True)
    for number in range(count):
        with suppress(FileExistsError):
            os.link(recording(3600), folder / f"{number}.wav")
    return [folder]


def cpu_s(processes):
    """To the nanosecond, where the usual count is in ticks of 10 ms."""
    threads = [path for process in processes for path in Path(f"/proc/{process.pid}/task").glob("*/schedstat")]
    return sum(int(path.read_text().split()[0]) for path in threads) / 1e9


def main():
    parts = ["headline", "interfaces", "inputs", "training", "install"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    chosen = parser.parse_args().parts
    require_data()
    print_machine()
    folder = Path(tempfile.mkdtemp())
    broker = Mosquitto(folder / "broker").start()
    try:
        inbox, bench = Inbox(broker.port), Bench(broker, folder)
        print(f"BirdNET 2.4, bare model: {bench.birdnet_ms:.2f} ms of CPU for each second of audio\n")
        for part in chosen:
            getattr(bench, part)()
        inbox.close()
    finally:
        broker.stop()
        shutil.rmtree(folder)


if __name__ == "__main__":
    main()
