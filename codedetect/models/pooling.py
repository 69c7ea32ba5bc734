"""Reducing an encoder's last hidden states to one vector for each sequence."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

_VOCABULARY_PART = 2048  # so that the logits for a whole vocabulary are never held at once


def mean_surprise(states: Tensor, tokens: Tensor, mask: Tensor, embeddings: Tensor) -> Tensor:
    """A language model's mean loss on the next token, in nats, as `[sequences, 1]`. Its output layer is `embeddings`.

    The last token is the end mark that the tokenizer added, and does not count.
    """
    totals = [F.linear(states, part).float().logsumexp(-1) for part in embeddings.split(_VOCABULARY_PART)]
    losses = torch.stack(totals).logsumexp(0) - (states * F.embedding(tokens.roll(-1, 1), embeddings)).sum(-1)
    is_counted = torch.arange(mask.shape[1], device=mask.device) < mask.sum(1, keepdim=True) - 2
    return losses.masked_fill(~is_counted, 0).sum(1, keepdim=True) / is_counted.sum(1, keepdim=True).clamp(min=1)


def pool(encoder: Any, states: Tensor, tokens: Tensor, mask: Tensor, pooling: str) -> Tensor:
    """`states` is `[sequences, tokens, width]`, padded on the right."""
    if pooling == "first":
        return states[:, 0]
    if pooling == "last":
        return states.gather(1, (mask.sum(1) - 1)[:, None, None].expand(-1, 1, states.shape[2]))[:, 0]
    if pooling == "surprise":
        return mean_surprise(states, tokens, mask, encoder.get_input_embeddings().weight)
    return states.masked_fill(~mask[..., None], 0).sum(1) / mask.sum(1, keepdim=True)
