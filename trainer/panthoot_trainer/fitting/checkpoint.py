"""Weights and the optimiser's state on disk, as safetensors: nothing is pickled."""

import json
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save as serialise
from torch import Tensor, nn

from panthoot_edge.common.errors import PanthootError
from panthoot_edge.common.files import replacing
from panthoot_trainer.fitting.schedule import Epoch


def write_tensors(path: Path, tensors: Mapping[str, Tensor], metadata: dict[str, str] | None = None) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(serialise({name: value.cpu().contiguous() for name, value in tensors.items()}, metadata))


def read_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, str]]:
    try:
        with safe_open(path, "pt") as file:
            names = file.keys()
            # Copies, since the others keep the file mapped, and Windows cannot replace it at the next epoch.
            return {name: file.get_tensor(name).clone() for name in names}, file.metadata() or {}
    except (SafetensorError, FileNotFoundError):
        raise PanthootError(f"{path} is missing or damaged; train again into a new folder") from None


def save(
    path: Path, network: nn.Module, optimiser: torch.optim.Optimizer, history: list[Epoch], kept: Mapping[str, Tensor]
) -> None:
    parts = {"network": network.state_dict(), "kept": kept} | optimiser.state_dict()["state"]
    tensors = {f"{part}/{name}": value for part, state in parts.items() for name, value in state.items()}
    write_tensors(path, tensors, {"history": json.dumps([epoch.model_dump() for epoch in history])})


def load(path: Path, network: nn.Module, optimiser: torch.optim.Optimizer) -> tuple[list[Epoch], dict[str, Tensor]]:
    """Restore the network and its optimiser, and give the history and the kept weights."""
    tensors, metadata = read_tensors(path)
    parts = defaultdict[str, dict[str, Tensor]](dict)
    for key, value in tensors.items():
        part, name = key.split("/")
        parts[part][name] = value
    network.load_state_dict(parts["network"])
    # The fused optimiser walks raw memory, so its moments must be laid out like their channels-last weights.
    state = {
        index: {
            name: value if name == "step" else torch.empty_like(parameter).copy_(value)
            for name, value in parts[str(index)].items()
        }
        for index, parameter in enumerate(network.parameters())
    }
    optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
    return [Epoch(**epoch) for epoch in json.loads(metadata["history"])], parts["kept"]
