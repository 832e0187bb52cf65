import json
import os
import shutil
import signal
import subprocess
import sys

import psutil
import pytest
import soundfile

from tests.support import sounds
from tests.support.processes import free_port, linux_only, unix_only, until
from tests.support.stations import APES


@pytest.fixture(scope="module")
def archive(tmp_path_factory, scene):
    """600 files of different lengths."""
    folder, (samples, rate) = tmp_path_factory.mktemp("archive"), soundfile.read(scene)
    for number in range(6):
        sounds.write(folder / f"0/{number}.wav", samples[: (12 + 3 * number) * rate], rate)
    for copy in range(1, 100):
        shutil.copytree(folder / "0", folder / str(copy), copy_function=os.link)
    return folder


@pytest.fixture(scope="module")
def expected(archive):
    command = [sys.executable, "-m", "panthoot_edge", "scan", APES, archive, "--format", "jsonl", "--workers", "1"]
    return subprocess.check_output(command, text=True, env=os.environ | {"XDG_CACHE_HOME": str(archive / ".cache")})


def test_the_output_is_the_same_whatever_the_number_of_workers(start, archive, expected):
    scan = start("scan", APES, archive, "--format", "jsonl", "--workers", 3)
    assert scan.wait() == 0
    assert scan.out == expected
    assert len(expected.splitlines()) >= 600


@linux_only
@pytest.mark.parametrize("name", ["SIGKILL", "SIGINT"])
def test_a_stopped_scan_resumes_and_leaves_nothing_behind(start, archive, expected, tmp_path, name):
    command = ["scan", APES, archive, "--format", "jsonl", "--workers", 2]
    first = start(*command, start_new_session=True)
    until(lambda: first.out)
    workers = psutil.Process(first.process.pid).children()
    (os.kill if name == "SIGKILL" else os.killpg)(first.process.pid, signal.Signals[name])
    assert first.wait() != 0
    assert "Traceback" not in first.err
    assert len(workers) == 2
    until(lambda: all(not worker.is_running() or worker.status() == "zombie" for worker in workers))

    second = start(*command)
    assert second.wait() == 0
    assert "resuming" in second.err
    assert second.out == expected
    assert not list(tmp_path.glob(".XDG_CACHE_HOME/panthoot/*"))


def test_a_resumed_scan_does_other_audio_of_the_same_size_and_date_again(start, archive, tmp_path):
    copy = shutil.copytree(archive, tmp_path / "copy", copy_function=os.link)
    first_file = json.dumps(str(copy / "0/0.wav"), ensure_ascii=False)
    first = start("scan", APES, copy, "--format", "jsonl")
    until(lambda: first_file in first.out)
    first.kill()
    was, info = (path := copy / "0/0.wav").stat(), soundfile.info(path)
    path.unlink()
    sounds.write(path, sounds.noise(info.duration, rate=info.samplerate), info.samplerate)
    os.utime(path, ns=(was.st_atime_ns, was.st_mtime_ns))
    assert path.stat().st_size == was.st_size
    second = start("scan", APES, copy, "--format", "jsonl")
    assert second.wait() == 0
    assert "resuming" in second.err
    assert first_file not in second.out


@unix_only
def test_a_terminal_shows_a_progress_bar_and_the_results_stay_apart(start, archive):
    ours, theirs = os.openpty()
    scan = start("scan", APES, archive / "0", archive / "1", stderr=theirs, env={"TERM": "xterm"})
    screen = b""
    while b"events in" not in screen:
        screen += os.read(ours, 4096)
    assert scan.wait() == 0
    assert b"/12" in screen
    assert b"local time" not in screen
    assert "chimpanzee" in scan.out


def test_a_dask_cluster_that_loses_a_worker_gives_the_same_output(start, archive, expected, cleanup):
    def launch(*arguments):
        command = [sys.executable, "-m", "dask", *arguments, "--host", "127.0.0.1", "--no-dashboard"]
        process = subprocess.Popen([*command, "--dashboard-address", "127.0.0.1:0"], stderr=subprocess.PIPE, text=True)
        cleanup(process.kill)
        return process

    address = f"tcp://127.0.0.1:{(port := free_port())}"
    launch("scheduler", "--port", str(port))
    workers = [launch("worker", address, "--no-nanny", "--nthreads", "1") for _ in range(2)]
    for worker in workers:
        assert any("Registered to" in line for line in worker.stderr)
    scan = start("scan", APES, archive, "--format", "jsonl", "--scheduler", address)
    until(lambda: scan.out)
    workers[0].kill()
    assert len(scan.out) < len(expected)
    assert scan.wait() == 0
    assert scan.out == expected
