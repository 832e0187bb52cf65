"""A frozen image network from timm, turned into a source of features."""

import json
import logging
from pathlib import Path
from typing import Any

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from panthoot_edge.common.errors import PanthootError
from panthoot_edge.common.settings import Record

PITCHES = 8
REDUCTIONS = (8, 16)
"""The default recipe takes the stages that shrink the image by these factors. Later ones did worse on calls."""


class BackboneSpec(Record):
    """Enough to build the network again without its source."""

    architecture: str
    arguments: dict[str, Any]
    stages: tuple[int, ...]
    mean: tuple[float, ...]
    std: tuple[float, ...]
    fixed_size: int | None
    flatten: bool
    """The paper's way: the last stage, whole. Otherwise each stage's maximum over time, at eight pitches."""


class Backbone(nn.Module):
    def __init__(self, spec: BackboneSpec, stages: nn.Module | None = None) -> None:
        """Without `stages`, the weights are random."""
        super().__init__()
        self.spec = spec
        self.stages = stages or timm.create_model(
            spec.architecture, features_only=True, out_indices=spec.stages, **spec.arguments
        )
        self.mean = nn.Buffer(torch.tensor(spec.mean).view(-1, 1, 1))
        self.std = nn.Buffer(torch.tensor(spec.std).view(-1, 1, 1))
        self.requires_grad_(False).eval()

    def maps(self, images: Tensor) -> list[Tensor]:
        """From (images, height, width) to each stage's (images, channels, height, width)."""
        maps: list[Tensor] = self.stages((images[:, None] - self.mean) / self.std)
        is_channels_last = str(getattr(self.stages, "output_fmt", "")).endswith("NHWC")
        return [own.permute(0, 3, 1, 2) for own in maps] if is_channels_last else maps

    def forward(self, images: Tensor) -> Tensor:
        """From (images, height, width) to (images, features)."""
        maps = self.maps(images)
        if self.spec.flatten:
            return torch.flatten(maps[-1].float(), 1)
        peaks = [own.float().amax(dim=3) for own in maps]
        pooled = [functional.avg_pool1d(own, max(1, own.shape[2] // PITCHES)).flatten(1) for own in peaks]
        return torch.cat([functional.normalize(own) for own in pooled], dim=1)


def load_backbone(name: str, *, flatten: bool) -> Backbone:
    """By its timm name, or from a folder with timm's config.json and model.safetensors. Never with random weights."""
    is_folder = Path(name).is_dir()
    if is_folder and not all(Path(name, file).is_file() for file in ("config.json", "model.safetensors")):
        raise PanthootError(f"{name} must hold config.json and model.safetensors, as a timm model's page offers them")
    if not is_folder and not timm.is_model(name):
        raise PanthootError(f"{name!r} is neither a folder nor a model that timm knows; try resnet18.a1_in1k")
    source = f"local-dir:{name}" if is_folder else name
    for noisy in ("huggingface_hub", "timm"):
        logging.getLogger(noisy).setLevel(logging.CRITICAL)
    try:
        whole: Any = timm.create_model(source, features_only=True)
        reductions, config = whole.feature_info.reduction(), whole.pretrained_cfg
        wanted = [index for index, reduction in enumerate(reductions) if reduction in REDUCTIONS]
        chosen = [len(reductions) - 1] if flatten or not wanted else wanted[-2:]
        indices = tuple(whole.feature_info.out_indices[index] for index in chosen)
    except Exception as error:  # timm raises whatever its builders do
        raise PanthootError(f"timm cannot take features from {name}: {_first_line(error)}") from None
    try:
        stages = timm.create_model(source, pretrained=True, features_only=True, out_indices=indices)
    except Exception as error:
        raise PanthootError(
            f"cannot get the weights of {name} ({_first_line(error)}). Download config.json and model.safetensors "
            f"from huggingface.co/timm on another machine, and give their folder as --backbone"
        ) from None
    arguments = json.loads(Path(name, "config.json").read_bytes()).get("model_args", {}) if is_folder else {}
    spec = BackboneSpec(
        architecture=config["architecture"],
        arguments=arguments,
        stages=indices,
        mean=config["mean"],
        std=config["std"],
        fixed_size=config["input_size"][-1] if config.get("fixed_input_size") else None,
        flatten=flatten,
    )
    return Backbone(spec, stages)


def _first_line(error: Exception) -> str:
    return (str(error).strip().splitlines() or [type(error).__name__])[0][:120]
