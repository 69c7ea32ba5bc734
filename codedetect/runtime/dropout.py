"""Dropout masks for a CPU, where drawing a random number per activation costs more than the matrix products.

A mask is a window, at a random offset, on one long bank of independent draws. Its elements are therefore independent
and dropped at the stated rate, as in `torch.nn.Dropout`. The offset comes from torch's generator, so resuming is exact.
"""

from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

_OFFSETS = 1 << 23


@lru_cache(maxsize=8)
def _bank(rate: float, dtype: torch.dtype, size: int) -> Tensor:
    return torch.from_numpy(np.random.default_rng(0).random(size, dtype=np.float32) >= rate).to(dtype)


def keep_mask(like: Tensor, rate: float) -> Tensor:
    """Ones and zeros. The caller scales by 1 / (1 - rate), which bf16 could not hold exactly in the mask."""
    size = like.numel()
    offset = int(torch.randint(_OFFSETS, ()))
    return _bank(rate, like.dtype, _OFFSETS * (2 + size // _OFFSETS))[offset : offset + size].view(like.shape)


def add_dropped(residual: Tensor, update: Tensor, dropout: torch.nn.Dropout) -> Tensor:
    """`residual + dropout(update)`."""
    if dropout.training and dropout.p and update.device.type == "cpu":
        return residual.add(update * keep_mask(update, dropout.p), alpha=1 / (1 - dropout.p))
    return residual + dropout(update)
