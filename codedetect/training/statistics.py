"""What is counted in the training rows before training, and stored in the model or applied to the loss."""

from collections.abc import Sequence

import numpy as np
import torch

from ..data.splits import Split
from ..inference import model_inputs
from ..models import CodeDetectModel
from ..models.surface import BUCKETS
from .preparing import Prepared

_SAMPLE = 100_000  # rows are enough for means and document frequencies
_MIN_ROWS_PER_NGRAM = 3
_MIN_CELL = 20


def fit_surface(model: CodeDetectModel, train: Prepared) -> None:
    """Set the style measures' means and deviations, and the n-grams' inverse document frequencies."""
    if model.style is None and model.ngrams is None:
        return
    chosen = np.sort(np.random.default_rng(0).permutation(len(train))[:_SAMPLE])
    styles, frequencies = [], torch.zeros(BUCKETS)
    for part in np.array_split(chosen, -(-len(chosen) // 1024)):
        inputs = model_inputs(train.__getitems__(part.tolist()), torch.device("cpu"))
        if model.style is not None:
            styles.append(inputs["style"])
        if model.ngrams is not None:
            for _, buckets, _ in model.ngrams.counts(*model.original_tokens(inputs["input_ids"], inputs["lengths"])):
                frequencies += buckets.bincount(minlength=BUCKETS)
    if model.style is not None:
        deviation, mean = torch.std_mean(torch.cat(styles), 0, correction=0)
        model.style.mean.copy_(mean)
        model.style.deviation.copy_(deviation.clamp(min=1e-6))
    if model.ngrams is not None:
        model.ngrams.idf.copy_(
            torch.where(frequencies >= _MIN_ROWS_PER_NGRAM, (len(chosen) / frequencies).log() + 1, 0)
        )


def balancing_weights(labels: np.ndarray, *strata: Sequence[object] | np.ndarray) -> np.ndarray:
    """Row weights, with mean 1, that give every label the same total in every stratum, so that no stratum predicts it.

    A cell of very few rows counts as `_MIN_CELL`, or those rows would outweigh all others.
    """
    codes = [np.unique(np.asarray(column), return_inverse=True)[1] for column in (labels, *strata)]
    _, cells, sizes = np.unique(codes, axis=1, return_inverse=True, return_counts=True)
    weights = 1 / np.maximum(sizes, _MIN_CELL)[cells]
    return weights / weights.mean()


def row_weights(split: Split, balance: Sequence[str]) -> np.ndarray:
    strata: list[Sequence[object] | np.ndarray] = [split.languages] if "language" in balance else []
    if "length" in balance:
        batches = split.rows.select_columns("code").iter(1024)
        lines = np.array([code.count("\n") for batch in batches for code in batch["code"]])
        strata.append(np.searchsorted(np.quantile(lines, [0.25, 0.5, 0.75]), lines))
    return balancing_weights(split.labels, *strata) if strata else np.ones(len(split.labels))
