"""Self-attention over sequences that lie end to end, without padding.

Both kinds take `query`, `key` and `value` as [tokens, heads, head size] and return the shape of `query`. With
`first_only`, `query` has one token per sequence.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from .dropout import keep_mask
from .grouping import length_groups, padded_layout, to_device


def has_fused_dropout(device: torch.device) -> bool:
    """MPS raises on attention dropout when no input needs a gradient, as in a frozen layer (pytorch/pytorch#184126)."""
    return device.type != "mps"


class SequenceAttention:
    """For a CPU: one sequence at a time, so that its scores stay in the cache."""

    def __init__(self, lengths: Sequence[int]) -> None:
        self.lengths = list(lengths)

    def __call__(self, query: Tensor, key: Tensor, value: Tensor, rate: float, first_only: bool) -> Tensor:
        queries = (query * query.shape[-1] ** -0.5).split(1 if first_only else self.lengths)
        outputs = []
        for q, k, v in zip(queries, key.split(self.lengths), value.split(self.lengths), strict=True):
            weights = torch.bmm(q.transpose(0, 1), k.permute(1, 2, 0)).softmax(-1)
            if rate:
                weights = weights * keep_mask(weights, rate)
            outputs.append(torch.bmm(weights, v.transpose(0, 1)).transpose(0, 1))
        return torch.cat(outputs) / (1 - rate) if rate else torch.cat(outputs)


class GroupedAttention:
    """For a GPU: a few large padded groups through the fused kernel, laid out once for all layers."""

    def __init__(self, lengths: Sequence[int], device: torch.device, slack: int = 4096) -> None:
        groups = length_groups(lengths, slack, budget=1 << 20)
        layouts = [padded_layout(lengths, group) for group in groups]
        self.groups = [
            (to_device(np.array(group)[:, None], device), to_device(places, device), to_device(mask, device))
            for group, (places, mask) in zip(groups, layouts, strict=True)
        ]
        # Where each sequence, and each token, lies in the groups' joined output.
        real = np.flatnonzero(np.concatenate([mask.ravel() for _, mask in layouts]))
        self.token_order = to_device(real[np.concatenate([places[mask] for places, mask in layouts]).argsort()], device)
        self.sequence_order = to_device(np.concatenate(groups).argsort(), device)

    def __call__(self, query: Tensor, key: Tensor, value: Tensor, rate: float, first_only: bool) -> Tensor:
        outputs = []
        for sequences, places, mask in self.groups:
            q, k, v = (
                tensor.index_select(0, index.flatten()).unflatten(0, index.shape).transpose(1, 2)
                for tensor, index in ((query, sequences if first_only else places), (key, places), (value, places))
            )
            if rate and not has_fused_dropout(q.device):
                scores = (q * q.shape[-1] ** -0.5 @ k.mT).masked_fill(~mask[:, None, None], -torch.inf)
                attended = F.dropout(scores.softmax(-1), rate) @ v
            else:
                attended = F.scaled_dot_product_attention(q, k, v, mask[:, None, None], dropout_p=rate)
            outputs.append(attended.transpose(1, 2).flatten(0, 1))
        return torch.cat(outputs).index_select(0, self.sequence_order if first_only else self.token_order)
