"""The n-gram scorer's result from sparse counts, which is far quicker than its own dense pass."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ..models.scorers import BUCKETS, PART_LENGTHS, NgramScorer, end_tokens, ngram_buckets
from .grouping import starts_of, to_device

Counts = tuple[Tensor, Tensor, Tensor]  # each distinct pair's row and bucket, and how often it occurs


def count_ngrams(tokens: Tensor, sizes: Sequence[int], order: int) -> Counts:
    """Count the 1- to `order`-grams of rows that lie end to end.

    `tokens` must be on the host: on a GPU, every step would wait to learn how many distinct n-grams there are.
    """
    rows = torch.from_numpy(np.repeat(np.arange(len(sizes)), sizes))
    left = torch.from_numpy(np.repeat(np.cumsum(sizes), sizes)) - torch.arange(len(tokens))
    keys = [(rows * BUCKETS + buckets)[left > shift] for shift, buckets in ngram_buckets(tokens, order)]
    distinct, counts = torch.cat(keys).unique(return_counts=True)
    return distinct // BUCKETS, distinct % BUCKETS, counts


def count_parts(tokens: Tensor, sizes: Sequence[int], order: int) -> list[Counts]:
    """The counts of the whole rows, and those of their ends."""
    ends = end_tokens(tokens, torch.from_numpy(starts_of(sizes)), torch.tensor(sizes))
    return [count_ngrams(tokens, sizes, order), count_ngrams(ends.flatten(), [ends.shape[1]] * len(sizes), order)]


def ngram_logits(scorer: NgramScorer, tokens: Tensor, sizes: Sequence[int]) -> Tensor:
    weighted = []
    for counted, length in zip(count_parts(tokens, sizes, scorer.order), PART_LENGTHS, strict=True):
        rows, buckets, counts = (to_device(column.numpy(), scorer.weight.device) for column in counted)
        values = (1 + counts.log()) * scorer.idf[buckets]
        norms = values.new_zeros(len(sizes)).index_add_(0, rows, values.square()).sqrt().clamp(min=1e-12)
        weighted.append((rows, buckets, length * values / norms[rows]))
    rows, buckets, values = map(torch.cat, zip(*weighted, strict=True))
    terms = scorer.weight.index_select(0, buckets) * values[:, None]
    return scorer.bias.to(terms.dtype).expand(len(sizes), -1).index_add(0, rows, terms)
