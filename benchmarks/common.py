import hashlib
import os
import platform
import subprocess
import sys
from pathlib import Path

from panthoot_edge.station.machine import system_file
from tests.support.processes import DATA, PANTHOOT

ROOT = Path(__file__).parents[1]
WORK = Path(os.environ.get("BENCH_DIR", ROOT / "build/bench")).resolve()
SOURCES = sorted(path for name in ("edge", "trainer", "export") for path in (ROOT / name).rglob("*.py"))
BUILT = WORK / f"code-{hashlib.sha256(b''.join(path.read_bytes() for path in SOURCES)).hexdigest()[:10]}"
"""Whatever Panthoot itself makes is kept under a hash of its code, so that no figure is of an older build."""
TOOLS = DATA.parent / "tools"
PEER_PYTHON = os.environ.get("PEER_PYTHON", ROOT / "build/peer/bin/python")
BIRDNET = [Path(PEER_PYTHON), Path(__file__).with_name("birdnet_speed.py")]
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}


def run(*command, env=None, stdin=None):
    """A command's standard output."""
    done = subprocess.run(
        list(map(str, command)), input=stdin, capture_output=True, text=True, env=os.environ | (env or {})
    )
    if done.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))}\n{done.stderr}")
    return done.stdout


def panthoot(*arguments, env=None):
    return run(*PANTHOOT, *arguments, env=env)


def require_data():
    if not DATA.is_dir():
        sys.exit(f"the benchmark recordings are not in {DATA}; set PANTHOOT_DATA")
    BUILT.mkdir(parents=True, exist_ok=True)


def spliced_stream():
    """The test fold of Danum as one 48 kHz recording, and its Raven table."""
    if not (table := WORK / "stream.Table.1.selections.txt").exists():
        run(sys.executable, TOOLS / "splice.py", DATA / "danum/test.csv", WORK / "stream.wav")
    return WORK / "stream.wav", table


def print_table(header, rows):
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(map(str, row)), "|")
    print(flush=True)


def print_machine():
    lines = (system_file("/proc/cpuinfo") or "").splitlines()
    name = next((line.partition(":")[2].strip() for line in lines if line.startswith("model name")), platform.machine())
    print(f"{name}, {os.cpu_count()} cores, Python {platform.python_version()}\n")
