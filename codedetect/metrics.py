"""Classification metrics over scikit-learn, with bootstrap intervals."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.sparse import coo_array
from sklearn.metrics import confusion_matrix, roc_auc_score

RESAMPLES = 2000


class Counts(NamedTuple):
    """Rows by class, each as `[..., classes]`, so that thousands of resamples are scored in one call."""

    correct: np.ndarray
    gold: np.ndarray
    predicted: np.ndarray
    is_averaged: np.ndarray  # As in scikit-learn, macro F1 leaves out a class that is neither a label nor predicted.

    @classmethod
    def of(cls, confusion: np.ndarray) -> Self:
        gold, predicted = confusion.sum(1), confusion.sum(0)
        return cls(confusion.diagonal(), gold, predicted, gold + predicted > 0)

    @classmethod
    def of_rows(cls, gold: np.ndarray, predicted: np.ndarray, classes: int) -> Self:
        correct, golds, guesses = (
            np.bincount(x, minlength=classes) for x in (gold[gold == predicted], gold, predicted)
        )
        return cls(correct, golds, guesses, golds + guesses > 0)


Statistic = Callable[[Counts], np.ndarray]
PER_CLASS: dict[str, Statistic] = {
    "precision": lambda counts: counts.correct / np.maximum(counts.predicted, 1),
    "recall": lambda counts: counts.correct / np.maximum(counts.gold, 1),
    "f1": lambda counts: 2 * counts.correct / np.maximum(counts.gold + counts.predicted, 1),
}


def macro_f1_of(counts: Counts) -> np.ndarray:
    return PER_CLASS["f1"](counts).sum(-1) / np.maximum(counts.is_averaged.sum(-1), 1)


STATISTICS: dict[str, Statistic] = {
    "accuracy": lambda counts: counts.correct.sum(-1) / counts.gold.sum(-1),
    "macro_f1": macro_f1_of,
    "weighted_f1": lambda counts: (PER_CLASS["f1"](counts) * counts.gold).sum(-1) / counts.gold.sum(-1),
}


def absent_classes(counts: Counts) -> str | None:
    """What to say beside a macro F1 if some classes have no rows. It is then no match for one over all classes."""
    absent, averaged = int((counts.gold == 0).sum()), int(counts.is_averaged.sum())
    return f"no rows for {absent} of {len(counts.gold)} classes; mean over {averaged}" if absent else None


def bootstrap(gold: np.ndarray, predictions: Sequence[np.ndarray], classes: int, seed: int = 0) -> Counts:
    """Count several systems' predictions for the same rows, and then for each resample of those rows.

    Returns arrays that broadcast to `[1 + RESAMPLES, systems, classes]`. All systems get the same resamples and
    average over the same classes, so that a difference between two of them is paired.
    """
    # Rows with the same label and predictions are of one kind, and a resample is one multinomial draw over the kinds.
    kinds = gold
    for predicted in predictions:
        _, first, kinds, sizes = np.unique(kinds * classes + predicted, True, True, True)
    labels, guesses = gold[first], [predicted[first] for predicted in predictions]
    tallied = [(labels, labels >= 0), *((x, x == labels) for x in guesses), *((x, x >= 0) for x in guesses)]
    columns = np.concatenate([place * classes + x for place, (x, _) in enumerate(tallied)])
    cells = np.concatenate([is_counted for _, is_counted in tallied]).astype(np.int64)
    rows = np.tile(np.arange(len(sizes)), len(tallied))
    tally = coo_array((cells, (rows, columns)), (len(sizes), len(tallied) * classes)).tocsr()

    random, blocks = np.random.default_rng(seed), np.array_split(range(RESAMPLES), 1 + len(sizes) // 2000)
    draws = (random.multinomial(len(gold), sizes / len(gold), len(block)) @ tally for block in blocks)
    totals = np.vstack([sizes @ tally, *draws]).reshape(1 + RESAMPLES, -1, classes)
    golds, correct, guessed = np.split(totals, [1, 1 + len(predictions)], axis=1)
    return Counts(correct, golds, guessed, golds + guessed.sum(1, keepdims=True) > 0)


def interval(draws: np.ndarray) -> list[float]:
    return np.percentile(draws, [2.5, 97.5]).tolist()


def macro_f1_interval(gold: np.ndarray, predicted: np.ndarray, classes: int) -> list[float]:
    return interval(macro_f1_of(bootstrap(gold, [predicted], classes))[1:])


def _summary(gold: np.ndarray, predicted: np.ndarray, labels: Sequence[str]) -> dict[str, Any]:
    # One weighted row per cell gives scikit-learn the same sums as the rows themselves, much sooner.
    cells, sizes = np.unique(gold * len(labels) + predicted, return_counts=True)
    confusion = confusion_matrix(*np.divmod(cells, len(labels)), labels=np.arange(len(labels)), sample_weight=sizes)
    counts = Counts.of(confusion)
    per_class = {name: statistic(counts).tolist() for name, statistic in PER_CLASS.items()}
    per_class["rows"] = counts.gold.tolist()
    return {
        "rows": len(gold),
        **{name: float(statistic(counts)) for name, statistic in STATISTICS.items()},
        "macro_f1_interval": macro_f1_interval(gold, predicted, len(labels)),
        "absent_classes": absent_classes(counts),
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
