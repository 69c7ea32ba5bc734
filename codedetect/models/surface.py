"""Linear evidence from a snippet's surface: its style measures, and the n-grams of its tokens."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .grouping import starts_of, to_device

BUCKETS = 1 << 18
_PRIME, _BASE = 2_147_483_647, 1_000_003  # products stay within int64
_STYLE_SCALE = 0.1  # gives a row's hundred or so standardised measures about the length of its n-gram vector
_CLIP = 4.0
_END_TOKENS, _END_LENGTH, _PLACE_MARK = 5, 0.5, 1_000_033


def count_ngrams(tokens: Tensor, sizes: Sequence[int], order: int) -> tuple[Tensor, Tensor, Tensor]:
    """Each distinct (row, bucket) among the 1- to `order`-grams of rows laid end to end, and its count.

    `tokens` must be on the host: on a GPU, every step would wait to learn how many distinct n-grams there are.
    """
    rows = torch.from_numpy(np.repeat(np.arange(len(sizes)), sizes))
    hashes, keys = torch.zeros_like(tokens), []
    for shift in range(min(order, len(tokens))):
        count = len(tokens) - shift
        hashes = (hashes[:count] + tokens[shift:] + 1) * _BASE % _PRIME
        keys.append((rows[:count] * BUCKETS + hashes % BUCKETS)[rows[:count] == rows[shift:]])
    distinct, counts = torch.cat(keys).unique(return_counts=True)
    return distinct // BUCKETS, distinct % BUCKETS, counts


class StyleScorer(nn.Module):
    mean: Tensor
    deviation: Tensor

    def __init__(self, measures: int, classes: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(classes, measures))
        self.bias = nn.Parameter(torch.zeros(classes))
        self.register_buffer("mean", torch.zeros(measures))
        self.register_buffer("deviation", torch.ones(measures))

    def forward(self, style: Tensor) -> Tensor:
        # Clipped, so that no single measure decides on code unlike the training data.
        standard = ((style - self.mean) / self.deviation).clamp(-_CLIP, _CLIP)
        return F.linear((standard * _STYLE_SCALE).to(self.weight.dtype), self.weight, self.bias)


class NgramScorer(nn.Module):
    """Sublinear tf-idf over hashed n-grams: a vector of length 1 for the row, and a shorter one for its two ends.

    How a snippet opens and closes says much about its generator, and would be lost among the other n-grams.
    """

    idf: Tensor

    def __init__(self, order: int, classes: int) -> None:
        super().__init__()
        self.order = order
        self.weight = nn.Parameter(torch.zeros(BUCKETS, classes))
        self.bias = nn.Parameter(torch.zeros(classes))
        self.register_buffer("idf", torch.ones(BUCKETS))

    def counts(self, tokens: Tensor, sizes: Sequence[int]) -> list[tuple[Tensor, Tensor, Tensor]]:
        """`count_ngrams` of the whole rows, and of their ends, where each token is marked with its place."""
        starts, steps = starts_of(sizes)[:, None], np.minimum(np.arange(_END_TOKENS), np.array(sizes)[:, None] - 1)
        places = np.hstack([starts + steps, starts + np.array(sizes)[:, None] - 1 - steps])
        marks = (1 + torch.arange(2 * _END_TOKENS)) * _PLACE_MARK
        ends = tokens[torch.from_numpy(places)] + marks
        return [
            count_ngrams(tokens, sizes, self.order),
            count_ngrams(ends.flatten(), [len(marks)] * len(sizes), self.order),
        ]

    def forward(self, tokens: Tensor, sizes: Sequence[int]) -> Tensor:
        weighted = []
        for counted, length in zip(self.counts(tokens, sizes), (1, _END_LENGTH), strict=True):
            rows, buckets, counts = (to_device(column.numpy(), self.weight.device) for column in counted)
            values = (1 + counts.log()) * self.idf[buckets]
            norms = values.new_zeros(len(sizes)).index_add_(0, rows, values.square()).sqrt().clamp(min=1e-12)
            weighted.append((rows, buckets, length * values / norms[rows]))
        rows, buckets, values = map(torch.cat, zip(*weighted, strict=True))
        terms = self.weight.index_select(0, buckets) * values[:, None]
        return self.bias.to(terms.dtype).expand(len(sizes), -1).index_add(0, rows, terms)
