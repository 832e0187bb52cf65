"""CNN10 as anyone would first write it: float32, the default memory layout, the default optimiser."""

import json
import sys
import time
from pathlib import Path

import numpy as np
import torch

from panthoot_edge.archive.executors import cores
from panthoot_edge.audio.file import AudioFile
from panthoot_trainer.fitting.loop import Fitter
from panthoot_trainer.fitting.network import load_scorer
from panthoot_trainer.models.networks import build_network
from panthoot_trainer.run import RunFolder
from panthoot_trainer.settings import TrainSettings


def fastest(action, clock, repeats):
    def once():
        began = clock()
        action()
        return clock() - began

    return min(once() for _ in range(repeats))


def main(run, recording):
    record = run.read()
    with AudioFile(recording) as audio:
        windows = torch.from_numpy(np.concatenate(list(record.front_end.windows(audio.rate).of(audio.blocks()))))[:64]

    torch.set_num_threads(1)
    scorer = load_scorer(run, record).to(memory_format=torch.contiguous_format)
    with torch.inference_mode():  # the best of three batch sizes, on windows that are ready
        times_s = [
            fastest(lambda n=n: [scorer(part) for part in windows.split(n)], time.process_time, 2) for n in (1, 4, 16)
        ]

    torch.set_num_threads(cores())
    settings, batch, classes = TrainSettings(model="cnn10"), windows[:32], torch.arange(32) % 2
    network = build_network("cnn10", record.front_end, 2, settings.dropout).to(memory_format=torch.contiguous_format)
    optimiser, fitter = torch.optim.AdamW(network.parameters(), 1e-4), Fitter(settings, record.front_end, 2)

    def plain_step():
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(network(batch), classes).backward()
        optimiser.step()

    figures = {
        "scoring_ms": 1000 * min(times_s) / (len(windows) / 4),
        "plain_step_s": fastest(plain_step, time.monotonic, 6),
        "step_s": fastest(lambda: fitter.step(batch, torch.eye(2)[classes]), time.monotonic, 6),
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    main(RunFolder(Path(sys.argv[1])), Path(sys.argv[2]))
