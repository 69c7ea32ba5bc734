"""Classification metrics over scikit-learn, with bootstrap intervals."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from sklearn.metrics import confusion_matrix, roc_auc_score

RESAMPLES = 2000


def _correct(confusion: np.ndarray) -> np.ndarray:
    return np.diagonal(confusion, axis1=-2, axis2=-1)


# Each takes `[..., gold, predicted]` counts, so that thousands of resamples are scored in one call.
Statistic = Callable[[np.ndarray], np.ndarray]
PER_CLASS: dict[str, Statistic] = {
    "precision": lambda counts: _correct(counts) / np.maximum(counts.sum(-2), 1),
    "recall": lambda counts: _correct(counts) / np.maximum(counts.sum(-1), 1),
    "f1": lambda counts: 2 * _correct(counts) / np.maximum(counts.sum(-1) + counts.sum(-2), 1),
}


def macro_f1_of(confusion: np.ndarray) -> np.ndarray:
    """The mean F1 over the classes. As in scikit-learn, a class on neither side is left out."""
    is_present = confusion.sum(-1) + confusion.sum(-2) > 0
    return PER_CLASS["f1"](confusion).sum(-1) / np.maximum(is_present.sum(-1), 1)


STATISTICS: dict[str, Statistic] = {
    "accuracy": lambda counts: _correct(counts).sum(-1) / counts.sum((-1, -2)),
    "macro_f1": macro_f1_of,
    "weighted_f1": lambda counts: (PER_CLASS["f1"](counts) * counts.sum(-1)).sum(-1) / counts.sum((-1, -2)),
}


def resample(counts: np.ndarray, seed: int = 0) -> np.ndarray:
    """Bootstrap a table of counts. Drawing rows with replacement is one multinomial draw, whatever their number."""
    draws = np.random.default_rng(seed).multinomial(counts.sum(), (counts / counts.sum()).ravel(), RESAMPLES)
    return draws.reshape(RESAMPLES, *counts.shape)


def interval(draws: np.ndarray) -> list[float]:
    return np.percentile(draws, [2.5, 97.5]).tolist()


def _resampled_macro_f1(cells: np.ndarray, counts: np.ndarray, classes: int) -> np.ndarray:
    """In blocks, because with hundreds of classes the resampled matrices would not fit in memory together."""
    scores = []
    for draws in np.array_split(resample(counts), 1 + RESAMPLES * classes**2 // 10**7):
        matrices = np.zeros((len(draws), classes**2), np.int64)
        matrices[:, cells] = draws
        scores.append(macro_f1_of(matrices.reshape(-1, classes, classes)))
    return np.concatenate(scores)


def _summary(gold: np.ndarray, predicted: np.ndarray, labels: Sequence[str]) -> dict[str, Any]:
    classes = np.arange(len(labels))
    # One weighted row per cell gives scikit-learn the same sums as the rows themselves, much sooner.
    cells, counts = np.unique(gold * len(labels) + predicted, return_counts=True)
    gold, predicted = np.divmod(cells, len(labels))
    confusion = confusion_matrix(gold, predicted, labels=classes, sample_weight=counts)
    per_class = {name: statistic(confusion).tolist() for name, statistic in PER_CLASS.items()}
    per_class["rows"] = confusion.sum(1).tolist()
    return {
        "rows": int(counts.sum()),
        **{name: float(statistic(confusion)) for name, statistic in STATISTICS.items()},
        "macro_f1_interval": interval(_resampled_macro_f1(cells, counts, len(labels))),
        "per_class": {label: {name: per_class[name][at] for name in per_class} for at, label in enumerate(labels)},
        "confusion": confusion.tolist(),
    }


def _auc(gold: np.ndarray, probabilities: np.ndarray) -> float | None:
    """One class against the rest, averaged over the classes that have rows."""
    present = np.unique(gold)
    if len(present) < 2:
        return None
    scored = present[1:] if probabilities.shape[1] == 2 else present
    return float(np.mean([roc_auc_score(gold == label, probabilities[:, label]) for label in scored]))


def _collapse(confusion: np.ndarray, labels: Sequence[str]) -> str | None:
    """Say so if one class takes 85% of the predictions and leaves the others under a quarter of their due."""
    predicted, gold = confusion.sum(0) / confusion.sum(), confusion.sum(1) / confusion.sum()
    top = int(predicted.argmax())
    if predicted[top] < 0.85 or 1 - predicted[top] >= (1 - gold[top]) / 4:
        return None
    return (
        f"predictions have collapsed to nearly one class: {predicted[top]:.1%} of rows are predicted {labels[top]}, "
        f"and {gold[top]:.1%} are"
    )


def classification_metrics(
    gold: np.ndarray,
    predicted: np.ndarray,
    labels: Sequence[str],
    probabilities: np.ndarray | None = None,
    languages: Sequence[str] | None = None,
) -> dict[str, Any]:
    metrics = _summary(gold, predicted, labels)
    metrics["auc"] = None if probabilities is None else _auc(gold, probabilities)
    metrics["collapse"] = _collapse(np.array(metrics["confusion"]), labels)
    rows: dict[str, list[int]] = {}
    for row, language in enumerate(languages or ()):
        if language:
            rows.setdefault(language, []).append(row)
    metrics["per_language"] = {name: _summary(gold[rows[name]], predicted[rows[name]], labels) for name in sorted(rows)}
    return metrics
