"""Random crops and flips of images that lie in rows, with their channels last."""

from collections.abc import Sequence

import torch
from torch import Tensor

_PADDING = 1 / 8  # of each side, at both its ends: 4 pixels for 32


def augmented(shape: Sequence[int], kinds: Sequence[str], features: Tensor, chances: Tensor) -> Tensor:
    """Each row has three chances from 0 to 1: for its shift down, its shift right, and its flip. Zeros move in."""
    height, width = shape[:2]
    images = features.reshape(-1, height, width, features.shape[2] // (height * width))
    down, right, flip = chances.reshape(-1, 3, 1).unbind(1)
    rows = torch.arange(height, device=features.device).expand(len(images), -1)
    columns = torch.arange(width, device=features.device).expand(len(images), -1)
    if "flip" in kinds:
        columns = torch.where(flip < 0.5, width - 1 - columns, columns)
    if "crop" in kinds:
        above = max(1, round(_PADDING * height))
        beside = max(1, round(_PADDING * width))
        images = torch.nn.functional.pad(images, (0, 0, beside, beside, above, above))
        rows = rows + (down * (2 * above + 1)).long()
        columns = columns + (right * (2 * beside + 1)).long()
    each = torch.arange(len(images), device=features.device)
    return images[each[:, None, None], rows[:, :, None], columns[:, None, :]].reshape(features.shape)
