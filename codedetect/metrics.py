"""Classification metrics over scikit-learn, with bootstrap intervals."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support, roc_auc_score

RESAMPLES = 2000


def macro_f1_of(confusion: np.ndarray) -> np.ndarray:
    """Macro F1 of [..., gold, predicted] counts. As in scikit-learn, a class on neither side is left out."""
    sizes = confusion.sum(-1) + confusion.sum(-2)
    scores = 2 * np.diagonal(confusion, axis1=-2, axis2=-1) / np.maximum(sizes, 1)
    return scores.sum(-1) / np.maximum((sizes > 0).sum(-1), 1)


def resample(counts: np.ndarray, seed: int = 0) -> np.ndarray:
    """Bootstrap a table of counts. Drawing rows with replacement is one multinomial draw, whatever their number."""
    draws = np.random.default_rng(seed).multinomial(counts.sum(), (counts / counts.sum()).ravel(), RESAMPLES)
    return draws.reshape(RESAMPLES, *counts.shape)


def interval(draws: np.ndarray) -> list[float]:
    return np.percentile(draws, [2.5, 97.5]).tolist()


def _summary(gold: np.ndarray, predicted: np.ndarray, labels: Sequence[str]) -> dict[str, Any]:
    classes = np.arange(len(labels))
    # One weighted row per cell gives scikit-learn the same sums as the rows themselves, much sooner.
    cells, counts = np.unique(gold * len(labels) + predicted, return_counts=True)
    gold, predicted = np.divmod(cells, len(labels))
    confusion = confusion_matrix(gold, predicted, labels=classes, sample_weight=counts)
    precision, recall, f1, support = precision_recall_fscore_support(
        gold, predicted, labels=classes, sample_weight=counts, zero_division=0
    )
    return {
        "rows": int(counts.sum()),
        "accuracy": float(confusion.trace() / counts.sum()),
        "macro_f1": float(f1[np.union1d(gold, predicted)].mean()),
        "macro_f1_interval": interval(macro_f1_of(resample(confusion))),
        "weighted_f1": float(np.average(f1, weights=support)),
        "per_class": {
            name: {"precision": float(p), "recall": float(r), "f1": float(f), "rows": int(n)}
            for name, p, r, f, n in zip(labels, precision, recall, f1, support, strict=True)
        },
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
