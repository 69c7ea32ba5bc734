"""Linear classifiers that need no encoder: one on a snippet's style measures, and one on the n-grams of its tokens."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional as F

BUCKETS = 1 << 18
PART_LENGTHS = (1.0, 0.5)  # of the vector for the whole row, and of that for its two ends
_PRIME, _BASE = 2_147_483_647, 1_000_003  # products stay within int64
_STYLE_SCALE = 0.1  # gives a row's hundred or so standardised measures about the length of its n-gram vector
_CLIP = 4.0
_END_TOKENS, _PLACE_MARK = 5, 1_000_033


def ngram_buckets(tokens: Tensor, order: int) -> Iterator[tuple[int, Tensor]]:
    """Yield n - 1 and the bucket of the n-gram that starts at each place of the last dimension, for n up to `order`.

    The last n - 1 places have no whole n-gram, and the caller must leave them out.
    """
    hashes, padded = torch.zeros_like(tokens), F.pad(tokens, (0, order))
    for shift in range(order):
        hashes = (hashes + padded[..., shift : shift - order] + 1) * _BASE % _PRIME
        yield shift, hashes % BUCKETS


def end_tokens(tokens: Tensor, starts: Tensor, sizes: Tensor) -> Tensor:
    """Pick each row's first and last tokens from the flat `tokens`, and mark each with its place."""
    steps = torch.minimum(torch.arange(_END_TOKENS, device=tokens.device), sizes[:, None] - 1)
    places = starts[:, None] + torch.cat([steps, sizes[:, None] - 1 - steps], 1)
    return tokens[places] + (1 + torch.arange(2 * _END_TOKENS, device=tokens.device)) * _PLACE_MARK


class StyleScorer(nn.Module):
    """A linear layer on style measures, standardised by the training rows' means and deviations."""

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
    """A linear layer on sublinear tf-idf over hashed n-grams, of the whole row and, apart, of its two ends.

    How a snippet opens and closes says much about its generator, and would be lost among the other n-grams.
    """

    idf: Tensor

    def __init__(self, order: int, classes: int) -> None:
        super().__init__()
        self.order = order
        self.weight = nn.Parameter(torch.zeros(BUCKETS, classes))
        self.bias = nn.Parameter(torch.zeros(classes))
        self.register_buffer("idf", torch.ones(BUCKETS))

    def _unit_vector(self, tokens: Tensor, sizes: Tensor) -> Tensor:
        counts = torch.zeros(tokens.shape[0], BUCKETS, device=tokens.device)
        columns = torch.arange(tokens.shape[1], device=tokens.device)
        for shift, buckets in ngram_buckets(tokens, self.order):
            counts = counts.scatter_add(1, buckets, (columns + shift < sizes[:, None]).float())
        return F.normalize((counts.clamp(max=1) + counts.clamp(min=1).log()) * self.idf)

    def forward(self, tokens: Tensor, mask: Tensor) -> Tensor:
        """`tokens` is `[rows, tokens]`, padded on the right."""
        sizes = mask.sum(1)
        ends = end_tokens(
            tokens.flatten(), torch.arange(tokens.shape[0], device=tokens.device) * tokens.shape[1], sizes
        )
        vectors = self._unit_vector(tokens, sizes), self._unit_vector(ends, torch.full_like(sizes, ends.shape[1]))
        whole = PART_LENGTHS[0] * vectors[0] + PART_LENGTHS[1] * vectors[1]
        return whole @ self.weight.float() + self.bias
