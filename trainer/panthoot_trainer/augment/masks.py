"""SpecAugment. It draws on torch's random numbers."""

import torch
from torch import Tensor
from torchaudio.functional import mask_along_axis_iid

from panthoot_trainer.settings import TrainSettings


def spec_augment(windows: Tensor, settings: TrainSettings) -> Tensor:
    """Blank some bands and frames of some of (windows, channels, frames, bands), alike in every channel."""
    count, _, frames, bands = windows.shape
    by_frame, by_band = windows.new_ones(count, 1, frames, 1), windows.new_ones(count, 1, 1, bands)
    # torchaudio's widths stay below its limit.
    for _ in range(settings.time_masks):
        by_frame = mask_along_axis_iid(by_frame, settings.time_mask_frames + 1, 0.0, axis=2)
    for _ in range(settings.frequency_masks):
        by_band = mask_along_axis_iid(by_band, settings.frequency_mask_bands + 1, 0.0, axis=3)
    spared = torch.rand(count, 1, 1, 1, device=windows.device) >= settings.mask_probability
    return windows * (by_frame.masked_fill(spared, 1) * by_band.masked_fill(spared, 1))
