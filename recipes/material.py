"""The sound that the bundled models learn from: recordings whose licences allow shipped weights, and made-up sound.

`docs/guard.md` credits the recordings.
"""

import os
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import soxr
from scipy import signal

from panthoot_edge.audio.file import AudioFile
from panthoot_edge.common.arrays import Floats
from panthoot_edge.demo import sounds as demo
from panthoot_edge.features.band import BandFrontEnd
from panthoot_trainer.augment.noises import coloured, decoy
from panthoot_trainer.guard import sounds
from panthoot_trainer.guard.scenes import COUNT, Scenes
from panthoot_trainer.guard.sounds import RATE, far_off, played_at, unit

DATA = Path(os.environ.get("PANTHOOT_DATA", "../shared/data")).resolve()
SHARES = {"chainsaw": 0.25, "speech": 0.2, "chimpanzee": 0.06, "gibbon": 0.07}
HELD_OUT_VOICES = 35
"""The last readers, and the chainsaws of folds 4 and 5, are the benchmark's: for development, and for its test."""
ABOVE_RUMBLE = signal.butter(4, 100, "highpass", fs=RATE, output="sos")


def files(*patterns: str) -> list[Path]:
    if not (found := [path for pattern in patterns for path in sorted(DATA.glob(pattern))]):
        raise SystemExit(f"{DATA} holds no {patterns[0]}; set PANTHOOT_DATA to the folder of recordings")
    return found


def read(paths: Iterable[Path], rate: int = RATE) -> list[Floats]:
    """Without the silence that pads some clips."""
    clips = []
    for path in paths:
        with AudioFile(path) as audio:
            samples = soxr.resample(audio.read()[:, 0], audio.rate, rate)
        loud = np.flatnonzero(abs(samples) > abs(samples).max() / 300)
        clips.append(samples[loud[0] : loud[-1] + 1])
    return clips


def scenes(front: BandFrontEnd, rng: np.random.Generator) -> Scenes:
    def made(count: int, make: Callable[[], Floats]) -> list[Floats]:
        return [unit(signal.sosfilt(ABOVE_RUMBLE, make())) for _ in range(count)]

    def varied(count: int, clips: list[Floats], slowest: float, fastest: float, colour_db: float = 5) -> list[Floats]:
        def one() -> Floats:
            clip, speed = clips[rng.integers(len(clips))], np.exp(rng.uniform(np.log(slowest), np.log(fastest)))
            length = round(1.2 * COUNT * speed)
            return far_off(played_at(clip[rng.integers(max(1, len(clip) - length)) :][:length], speed), rng, colour_db)

        return made(count, one)

    def of_demo(count: int, make: Callable[[], Floats]) -> list[Floats]:
        return [soxr.resample(make(), demo.RATE, RATE) for _ in range(count)]

    def esc(*names: str) -> list[Floats]:
        return read(files(*(f"esc10/{name}/*" for name in names)))

    saws, voices = read(files("esc10/chainsaw/[1-3]-*")), read(files("speech/*.ogg")[:-HELD_OUT_VOICES])
    tropical = read(files("apes/unlabelled/*") * 3 + files("apes/background/*"))
    weather = esc("rain", "sea_waves", "fire_crackling", "helicopter")
    # Read at 16 kHz and played slowly, small birds and insects come down into the band as large ones.
    high = read(files("temperate/*.ogg", "apes/unlabelled/*"), 16000)
    backgrounds = [
        *varied(500, tropical, 0.75, 1.3),
        *varied(200, read(files("temperate/*.ogg")), 0.8, 1.25),
        *varied(200, high, 0.6, 2),
        *varied(200, weather, 0.7, 1.4),
        *made(150, lambda: coloured(rng, COUNT, RATE)),
        *varied(50, of_demo(25, lambda: demo.forest(rng, 9)), 0.9, 1.1),
    ]
    decoys = [
        *made(2200, lambda: sounds.animal(rng)),
        *made(400, lambda: decoy(rng, RATE, front.low_hz, front.high_hz)),
        *made(300, lambda: sounds.insect(rng, rng.uniform(3, 8))),
        *made(200, lambda: sounds.aircraft(rng, 8)),
        *varied(500, esc("dog_bark"), 0.6, 1.5),
        *varied(400, esc("rooster", "baby_cry"), 0.5, 1.4),
        *varied(100, esc("clock_tick", "person_sneeze"), 0.6, 1.4),
        *varied(300, weather, 0.7, 1.4),
        *varied(400, high, 0.4, 1.5),
    ]
    # The sanctuary's insects would give its chimpanzees away, so its calls are cut off below them.
    sanctuary = [soxr.resample(call, 3000, RATE) for call in read(files("apes/chimpanzee/utrecht*"), 3000)]
    calls = {
        "chainsaw": [
            *varied(1400, saws, 0.7, 1.4, colour_db=9),
            *made(250, lambda: sum(np.resize(saw, COUNT) for saw in varied(2, saws, 0.75, 1.3))),
            *made(900, lambda: sounds.chainsaw(rng, rng.uniform(4, 8))),
            *varied(60, of_demo(30, lambda: demo.chainsaw(rng, 8)), 0.9, 1.1),
        ],
        "speech": varied(1500, voices, 0.87, 1.18),
        "chimpanzee": [
            *varied(80, sanctuary, 0.9, 1.1),
            *varied(60, read(files("apes/chimpanzee/wild*")), 0.88, 1.14),
            *varied(140, of_demo(50, lambda: demo.pant_hoot(rng)), 0.95, 1.05),
        ],
        "gibbon": [
            *varied(180, read(files("apes/gibbon/*")), 0.88, 1.14),
            *varied(120, of_demo(40, lambda: demo.great_call(rng)), 0.92, 1.08),
        ],
    }
    return Scenes(front, backgrounds, decoys, calls, SHARES)
