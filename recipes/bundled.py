"""Train the bundled models, `guard` and `starter`: `make bundled`.

One network learns all four labels, since each is then a counter-example to the others. Each model keeps some of its
outputs, and `starter` first goes on learning with more apes. Judge a change by `python -m benchmarks.guard
--development`.
"""

import copy
from dataclasses import replace

import material
import numpy as np
import torch
from torch import Tensor

from panthoot_edge import __version__
from panthoot_edge.common.arrays import Floats
from panthoot_edge.common.labels import BACKGROUND
from panthoot_edge.detect.card import ModelCard, Rule
from panthoot_edge.detect.model import EMBEDDING, GUARD, PROBABILITIES, STARTER, Model
from panthoot_edge.features.logmel import LogMelFrontEnd
from panthoot_export.convert import quantise, to_onnx
from panthoot_export.model_file import with_card
from panthoot_export.verify import compare
from panthoot_trainer.fitting.loop import Fitter
from panthoot_trainer.guard import examples
from panthoot_trainer.guard.scenes import Scenes
from panthoot_trainer.guard.sounds import RATE
from panthoot_trainer.models.networks import Network, Scorer
from panthoot_trainer.settings import TrainSettings

FRONT = LogMelFrontEnd(sample_rate=RATE, n_fft=384, low_hz=100, high_hz=2800, overview_s=4, adapt_s=4)
SETTINGS = TrainSettings(epochs=10, crops_per_epoch=81_920, mask_probability=0.2)
STARTER_SETTINGS = TrainSettings(epochs=2, crops_per_epoch=40_960, mask_probability=0.2, learning_rate=1e-3, seed=1)
STARTER_SHARES = {"chainsaw": 0.1, "speech": 0.07, "chimpanzee": 0.25, "gibbon": 0.13}
LABELS = (BACKGROUND, *material.SHARES)
RULES = {
    "guard": {
        "chainsaw": Rule(average_s=3, threshold=0.65, hold_s=4),
        "speech": Rule(average_s=3, threshold=0.5, hold_s=4),
    },
    "starter": {
        "chainsaw": Rule(average_s=3, threshold=0.75, hold_s=4),
        "chimpanzee": Rule(average_s=1.5, threshold=0.82),
        "gibbon": Rule(average_s=1.5, threshold=0.8),
    },
}
NOTES = {
    "guard": (
        "It learnt from 24 chainsaw clips and 216 readers of English, mixed into forest, and made-up sound. It "
        "has been tested on such mixtures only, and knows no gunshot. `panthoot adapt` fits it to your forest."
    ),
    "starter": (
        "For trying a station out, not for a survey. Its only real calls are 11 chimpanzee clips (36 s), 4 gibbon "
        "recordings (50 s) and 24 chainsaw clips (120 s); the rest is synthetic."
    ),
}
EXAMPLES = 6000


class Adaptable(Scorer):
    """It also gives what its dense layers take, so that `adapt` can train those again."""

    def forward(self, windows: Tensor) -> tuple[Tensor, Tensor]:
        pooled = self.network.pool(self.network.body(windows)).flatten(1)
        return pooled, self.network.output(self.network.head(pooled)).sigmoid()


def train(scenes: Scenes, settings: TrainSettings, start: Network | None = None) -> Network:
    fitter = Fitter(settings, FRONT, len(LABELS))
    if start:
        fitter.network.load_state_dict(start.state_dict())

    def tell() -> None:
        print(f"epoch {len(fitter.history)}: loss {fitter.history[-1].loss:.3f}", flush=True)

    return fitter.train_unvalidated(scenes, tell).cpu()


def exported(name: str, network: Network, windows: Floats) -> Model:
    labels, network = (BACKGROUND, *RULES[name]), copy.deepcopy(network)
    for part in (network.output.weight, network.output.bias):
        part.data = part.data[[LABELS.index(label) for label in labels]]
    if name == "guard":
        graph = to_onnx(Adaptable(network, "sigmoid").eval(), windows, [EMBEDDING, PROBABILITIES])
        graph = quantise(graph, windows[::2], ["Conv", "Relu", "AveragePool"])
    else:
        graph = quantise(to_onnx(Scorer(network, "sigmoid").eval(), windows), windows[::2])
    card = ModelCard(
        kind="tiny",
        labels=labels,
        activation="sigmoid",
        precision="int8",
        front_end=FRONT,
        clip_s=5,
        rules=RULES[name],
        notes=NOTES[name],
        training={"panthoot": __version__, "recipe": "recipes/bundled.py"},
    )
    model = Model(with_card(graph, card), name)
    with torch.inference_mode():
        compare(network(torch.from_numpy(windows[1::2])).sigmoid().numpy(), model.score(windows[1::2]), "int8")
    return model


def write_guard(network: Network, scenes: Scenes) -> None:
    windows, targets = scenes.pool(EXAMPLES, np.random.default_rng(1))
    GUARD.write_bytes((guard := exported("guard", network, windows[:1024])).content)
    columns = [LABELS.index(label) for label in guard.card.targets]
    examples.save(examples.FILE, guard, guard.embed(windows), targets[:, columns])


def write_starter(start: Network, scenes: Scenes) -> None:
    scenes = replace(scenes, shares=STARTER_SHARES, with_chainsaw=0.4)
    windows, _ = scenes.pool(1024, np.random.default_rng(1))
    STARTER.write_bytes(exported("starter", train(scenes, STARTER_SETTINGS, start), windows).content)


if __name__ == "__main__":
    scenes = material.scenes(FRONT, np.random.default_rng(0))
    write_guard(network := train(scenes, SETTINGS), scenes)
    write_starter(network, scenes)
