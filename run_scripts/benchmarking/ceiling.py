"""The rate of a bare matrix product, and how many products the work needs."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from codedetect.device_check.measuring import wait_for
from codedetect.runtime.precision import DTYPES
from codedetect.runtime.products import Products


def needed_flops(model: Any, lengths: Sequence[Any], training: bool) -> float:
    """No padding, and only keys and values for most of the last layer."""
    config = model.config.encoder_config
    width, depth, tokens = config.hidden_size, config.num_hidden_layers, np.concatenate(lengths).astype(float)
    layer = (tokens * (8 * width**2 + 4 * width * config.intermediate_size + 4 * tokens * width)).sum()
    costs = [layer] * (depth - 1) + [(tokens * 4 * width**2).sum()]
    trained = (depth if model.config.trainable_layers is None else model.config.trainable_layers) * training
    return sum(costs) + 2 * sum(costs[depth - trained :])


def at_the_ceiling(args: Any, flops: Callable[[Any], float]) -> Callable[[Any], float]:
    """A contender that takes as long as a block's products would at the best rate of a feed-forward-sized one."""
    device, dtype = args.device, DTYPES[args.resolved_precision]
    layer, products = torch.nn.Linear(768, 3072, device=device, dtype=dtype), Products()
    inputs = torch.randn(1024 if device.type == "cpu" else 16384, 768, device=device, dtype=dtype)

    @torch.no_grad()
    def seconds_per_flop() -> float:
        start = wait_for(device)
        for _ in range(10):
            products(inputs, layer)
        return (wait_for(device) - start) / (10 * 2 * len(inputs) * layer.weight.numel())

    return lambda block: flops(block) * min(seconds_per_flop() for _ in range(5))
