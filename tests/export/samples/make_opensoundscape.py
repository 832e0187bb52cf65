"""Has OpenSoundscape write opensoundscape.onnx, a tiny network with random weights, and its own scores for a chirp.

Run it in an environment of its own, with `pip install 'opensoundscape[onnx]'`.
"""

import json
import tempfile
from pathlib import Path

import numpy as np
import onnx
import soundfile
import torch
from opensoundscape import CNN, preprocessors

HERE, RATE = Path(__file__).parent, 8000

torch.manual_seed(0)
layers = [torch.nn.Conv2d(1, 6, 3), torch.nn.ReLU(), torch.nn.AdaptiveMaxPool2d(1), torch.nn.Flatten()]
network = torch.nn.Sequential(*layers, torch.nn.Linear(6, 3))
layers[0].weight.data /= 100  # it is given decibels
network.classifier_layer = "4"
model = CNN(
    network,
    ["hoot", "whistle", "rain"],
    sample_duration=2,
    sample_rate=RATE,
    preprocessor_cls=preprocessors.TorchSpectrogramPreprocessor,
)
with tempfile.TemporaryDirectory() as folder:
    model.save_onnx(f"{folder}/model.onnx")
    saved = onnx.load(f"{folder}/model.onnx")
    seconds = np.arange(6 * RATE) / RATE
    soundfile.write(f"{folder}/chirp.wav", 0.5 ** (7 - seconds) * np.sin(1500 * seconds**2), RATE, "FLOAT")
    scores = model.predict([f"{folder}/chirp.wav"], activation_layer="sigmoid")
for node in saved.graph.node:  # these hold the paths of this machine
    del node.metadata_props[:]
onnx.save(saved, HERE / "opensoundscape.onnx")
(HERE / "opensoundscape.json").write_text(json.dumps(scores.to_numpy().tolist()) + "\n")
