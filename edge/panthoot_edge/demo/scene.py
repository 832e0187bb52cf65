"""The demo's synthetic minute in a forest."""

import numpy as np

from panthoot_edge.common.arrays import Floats
from panthoot_edge.demo.sounds import RATE, chainsaw, forest, great_call, pant_hoot
from panthoot_edge.tables.boxes import Box

SECONDS = 60


def make_scene(seed: int = 0) -> tuple[Floats, list[Box]]:
    """The samples, at `RATE`, and what is in them."""
    rng = np.random.default_rng(seed)
    samples, boxes = forest(rng, SECONDS) * np.float32(0.3), []
    for label, start_s, sound in [
        ("chimpanzee", 4, pant_hoot(rng)),
        ("gibbon", 18, great_call(rng)),
        ("chainsaw", 34, chainsaw(rng, 20)),
        ("chimpanzee", 41, pant_hoot(rng)),
    ]:
        samples[start_s * RATE : start_s * RATE + len(sound)] += sound
        boxes.append(Box(start_s, start_s + len(sound) / RATE, label))
    return samples, boxes
