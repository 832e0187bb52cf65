"""The whole sonotype model, as it is exported."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from panthoot_edge.features.boxes import VALUES
from panthoot_trainer.fitting.checkpoint import read_tensors
from panthoot_trainer.run import RunFolder, RunRecord
from panthoot_trainer.sonotypes.backbone import Backbone, BackboneSpec
from panthoot_trainer.sonotypes.heads import DenseHead, LinearHead

Head = LinearHead | DenseHead


class SonotypeNetwork(nn.Module):
    def __init__(self, backbone: Backbone, head: Head, exemplars: Tensor) -> None:
        """`exemplars` are training examples as features of unit length."""
        super().__init__()
        self.backbone, self.head, self.exemplars = backbone, head, nn.Buffer(exemplars)

    def forward(self, windows: Tensor) -> tuple[Tensor, Tensor]:
        """How like its nearest exemplar each box is, and its probabilities."""
        features = self.backbone(windows[:, :-1])
        likeness = (functional.normalize(features) @ self.exemplars.T).amax(dim=1)
        return likeness, self.head(features, windows[:, -1, :VALUES]).softmax(dim=1)


def load_network(run: RunFolder, record: RunRecord) -> SonotypeNetwork:
    weights = read_tensors(run.weights)[0]
    spec: Any = record.training["backbone"]
    backbone, exemplars = Backbone(BackboneSpec(**spec)), torch.empty_like(weights["exemplars"])
    head = (DenseHead if backbone.spec.flatten else LinearHead)(exemplars.shape[1], len(record.labels))
    network = SonotypeNetwork(backbone, head, exemplars)
    network.load_state_dict(weights)
    return network.eval()
