"""What is counted in the training rows before training, and stored in the model or applied to the loss."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from ..models.scorers import BUCKETS
from ..runtime.classifiers import OwnClassifier
from ..runtime.ngrams import count_parts
from .columns import as_dataset, column
from .tokenizing import TokenizedDataset, snippets_of

_SAMPLE = 100_000  # rows are enough for means and document frequencies
_MIN_ROWS_PER_NGRAM = 3
_MIN_CELL = 20


def fit_scorers(classifier: OwnClassifier, train: TokenizedDataset) -> None:
    """Set the style measures' means and deviations, and the n-grams' inverse document frequencies.

    A scorer that has been trained keeps the statistics that its weights go with.
    """
    style, ngrams = (
        x if x is not None and not x.weight.any() else None for x in (classifier.model.style, classifier.model.ngrams)
    )
    if style is None and ngrams is None:
        return
    chosen = np.sort(np.random.default_rng(0).permutation(len(train))[:_SAMPLE])
    styles, frequencies = [], torch.zeros(BUCKETS)
    for part in np.array_split(chosen, -(-len(chosen) // 1024)):
        rows = train.__getitems__(part.tolist())
        if style is not None:
            styles.append(np.stack(list(rows["style"])))
        if ngrams is not None:
            for _, buckets, _ in count_parts(*classifier.original_tokens(rows), ngrams.order):
                frequencies += buckets.bincount(minlength=BUCKETS)
    if style is not None:
        deviation, mean = torch.std_mean(torch.from_numpy(np.concatenate(styles)), 0, correction=0)
        style.mean.copy_(mean)
        style.deviation.copy_(deviation.clamp(min=1e-6))
    if ngrams is not None:
        ngrams.idf.copy_(torch.where(frequencies >= _MIN_ROWS_PER_NGRAM, (len(chosen) / frequencies).log() + 1, 0))


def balancing_weights(labels: np.ndarray, *strata: Sequence[object] | np.ndarray) -> np.ndarray:
    """Row weights, with mean 1, that give every label the same total in every stratum, so that no stratum predicts it.

    A cell of very few rows counts as `_MIN_CELL`, or those rows would outweigh all others.
    """
    codes = [np.unique(np.asarray(column), return_inverse=True)[1] for column in (labels, *strata)]
    _, cells, sizes = np.unique(codes, axis=1, return_inverse=True, return_counts=True)
    weights = 1 / np.maximum(sizes, _MIN_CELL)[cells]
    return weights / weights.mean()


def balancing_weights_of(dataset: Any, labels: np.ndarray, balance: Sequence[str]) -> np.ndarray:
    """`balancing_weights` for a data set's languages, its quartiles of line count, both or neither."""
    strata = []
    if "language" in balance:
        languages = column(dataset, "language")
        strata.append(np.zeros(len(labels)) if languages is None else languages.astype(str))
    if "length" in balance:
        lines = np.array([code.count("\n") for batch in snippets_of(as_dataset(dataset)) for code in batch])
        strata.append(np.searchsorted(np.quantile(lines, [0.25, 0.5, 0.75]), lines))
    return balancing_weights(labels, *strata) if strata else np.ones(len(labels))
