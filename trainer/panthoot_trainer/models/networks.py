"""CNN10, CNN12 and `tiny`. Each takes (windows, channels, frames, bands) and gives one logit a label."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from panthoot_edge.features.band import BANDS, BandFrontEnd
from panthoot_trainer.settings import Kind


def _convolution(before: int, after: int, size: int = 3, stride: int = 1) -> list[nn.Module]:
    return [nn.Conv2d(before, after, size, stride, (size - 1) // 2, bias=False), nn.BatchNorm2d(after), nn.ReLU(True)]


class Network(nn.Module):
    def __init__(self, body: list[nn.Module], pooled: tuple[int, int], dense: nn.Linear, labels: int, dropout: float):
        super().__init__()
        self.body = nn.Sequential(*body)
        self.pool = nn.AvgPool2d(pooled)  # unlike a mean, this stays in int8
        self.head = nn.Sequential(dense, nn.ReLU(True), nn.Dropout(dropout))
        self.output = nn.Linear(dense.out_features, labels)

    def forward(self, windows: Tensor) -> Tensor:
        maps = self.body(windows)
        logits: Tensor = self.output(self.head(self.pool(maps).flatten(1)))
        return logits


def cnn(channels: int, widths: list[int], labels: int, dropout: float) -> Network:
    """After Kong et al. 2020."""
    body: list[nn.Module] = []
    for before, after in pairwise([channels, *widths]):
        body += [*_convolution(before, after), *_convolution(after, after), nn.AvgPool2d(2), nn.Dropout(dropout)]
    network = Network(body, (BANDS >> len(widths),) * 2, nn.Linear(widths[-1], widths[-1]), labels, dropout)
    for layer in weighted_layers(network):
        nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
        if layer.bias is not None:
            nn.init.zeros_(layer.bias)
    return network


TINY_LAYERS = [(32, 6, 4), (64, 3, 2), (64, 3, 1), (64, 3, 2), (64, 3, 1)]
"""Filters, kernel size and stride."""


def tiny(channels: int, labels: int, dropout: float) -> Network:
    """It pools over time only, so that it keeps the pitch of what it hears."""
    body, bands = [], BANDS
    for filters, size, stride in TINY_LAYERS:
        body += _convolution(channels, filters, size, stride)
        channels, bands = filters, bands // stride
    return Network(body, (bands, 1), nn.Linear(channels * bands, 96), labels, dropout)


def build_network(kind: Kind, front: BandFrontEnd, labels: int, dropout: float) -> Network:
    widths = {"cnn10": [64, 128, 256, 512], "cnn12": [64, 128, 256, 512, 1024]}
    channels = front.shape[0]
    network = tiny(channels, labels, dropout) if kind == "tiny" else cnn(channels, widths[kind], labels, dropout)
    return network.to(memory_format=torch.channels_last)


def weighted_layers(network: nn.Module) -> list[nn.Conv2d | nn.Linear]:
    return [layer for layer in network.modules() if isinstance(layer, nn.Conv2d | nn.Linear)]


class Scorer(nn.Module):
    """A network as a station runs it: windows in, probabilities out."""

    def __init__(self, network: Network, activation: str) -> None:
        super().__init__()
        self.network, self.activation = network, activation

    def forward(self, windows: Tensor) -> Tensor:
        logits: Tensor = self.network(windows).float()
        return logits.sigmoid() if self.activation == "sigmoid" else logits.softmax(1)
