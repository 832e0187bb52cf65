"""SpecAugment, by the library that the published networks use. It draws on torch's random numbers."""

import torch
from torch import Tensor
from torchlibrosa import SpecAugmentation

from panthoot_trainer.settings import TrainSettings


def spec_augment(windows: Tensor, settings: TrainSettings) -> Tensor:
    """Blank some bands and frames of some of (windows, channels, frames, bands), alike in every channel."""
    count, _, frames, bands = windows.shape
    # Its widths stay below its limits. It works a stripe at a time, which is far quicker on the processor.
    stripes = SpecAugmentation(
        settings.time_mask_frames + 1, settings.time_masks, settings.frequency_mask_bands + 1, settings.frequency_masks
    )
    kept, chosen = torch.ones(count, 1, frames, bands), torch.rand(count) < settings.mask_probability
    kept[chosen] = stripes(kept[chosen])
    return windows * kept.to(windows.device)
