"""Made-up recordings of two sites, on which the manual's tutorials can be followed."""

from collections.abc import Iterator
from datetime import date
from itertools import product
from pathlib import Path

import numpy as np
import soundfile

from panthoot_edge.archive.shared_clips import new_folder
from panthoot_edge.common.arrays import Floats
from panthoot_edge.common.progress import progress
from panthoot_edge.demo.sounds import RATE, chainsaw, forest, great_call, pant_hoot
from panthoot_edge.tables.boxes import Box

SECONDS = 80
SLOT_S = 20
"""Each call has a slot to itself."""
DAYS = [date(2026, 3, day) for day in (1, 2, 3)]
GIBBONS_BY_HOUR = {6: 3, 9: 1, 15: 0}
CHAINSAW = (DAYS[1], 15)
SITES = """\
folder,site,latitude,longitude,timezone
ridge,East ridge,4.960,117.800,Asia/Kuching
river,River camp,4.968,117.793,Asia/Kuching
"""


def recordings() -> Iterator[tuple[str, Floats, list[Box]]]:
    """The name, samples and calls of each. They are the same on every machine."""
    for seed, (site, day, hour) in enumerate(product(("ridge", "river"), DAYS, GIBBONS_BY_HOUR)):
        rng = np.random.default_rng(seed)
        sounds = [("gibbon", great_call(rng)) for _ in range(GIBBONS_BY_HOUR[hour])]
        sounds.append(("chainsaw", chainsaw(rng, 15)) if (day, hour) == CHAINSAW else ("chimpanzee", pant_hoot(rng)))
        samples, boxes = forest(rng, SECONDS) * np.float32(0.3), []
        for (label, sound), slot in zip(sounds, rng.permutation(SECONDS // SLOT_S).tolist(), strict=False):
            first = round((slot * SLOT_S + rng.uniform(1, 4)) * RATE)
            samples[first : first + len(sound)] += sound * np.float32(rng.uniform(0.4, 1))
            boxes.append(Box(first / RATE, (first + len(sound)) / RATE, label))
        yield f"{site}/{site}_{day:%Y%m%d}_{hour:02}0000.wav", samples, boxes


def write_practice(folder: Path) -> int:
    """Gives the number of recordings on the card."""
    new_folder(folder)
    rng, count = np.random.default_rng(100), 0
    for name, samples, _ in progress(recordings(), "making recordings"):
        (path := folder / "card" / name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(path, samples, RATE)
        count += 1
    for name, sound in (("gibbon", great_call(rng)), ("chainsaw", chainsaw(rng, 10))):
        background = forest(rng, len(sound) / RATE + 1)[: len(sound)]
        soundfile.write(folder / f"{name}.wav", sound + background * np.float32(0.3), RATE)
    (folder / "sites.csv").write_text(SITES, "utf-8")
    return count
