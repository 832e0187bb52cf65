"""What a run keeps, so that `export` can check the model and choose its thresholds."""

from collections.abc import Sequence

import numpy as np
import soundfile

from panthoot_trainer.data.store import Stored
from panthoot_trainer.run import RunFolder, ValidationClip


def save_validation(run: RunFolder, items: Sequence[Stored]) -> tuple[ValidationClip, ...]:
    run.validation.mkdir(exist_ok=True)
    clips = []
    for number, item in enumerate(items):
        example, name = item.example, f"{number:05}.flac"
        peak = max(1.0, *(float(np.abs(block).max()) for block in item.blocks()))
        with soundfile.SoundFile(run.validation / name, "w", item.rate, 1, "PCM_24") as file:
            for block in item.blocks():
                file.write(block / peak)
        also = tuple(sorted(example.also))
        clips.append(
            ValidationClip(file=name, label=example.label, also=also, lead_s=item.lead_s, duration_s=example.duration_s)
        )
    return tuple(clips)
