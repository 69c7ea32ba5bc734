"""Our figures with their 95% intervals, from the contents of `results.json` files."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..metrics import PER_CLASS, Statistic, interval, macro_f1_of, resample

Runs = Sequence[dict[str, Any]]  # one experiment's results, one per seed


def of_class(name: str, label: int) -> Statistic:
    return lambda confusion: PER_CLASS[name](confusion)[..., label]


@dataclass(frozen=True)
class Estimate:
    value: float
    bounds: Sequence[float] | None = None
    spread: float | None = None  # the standard deviation over seeds


@dataclass(frozen=True)
class Term:
    """One experiment's score on one split, as part of a weighted sum."""

    runs: Runs
    split: str
    weight: float = 1.0
    languages: str = "su?"  # seen in training, unseen, not given
    predictions: str = "predicted"  # or original_view


def over_seeds(values: Sequence[float], bounds: Sequence[Sequence[float]] = ()) -> Estimate:
    spread = float(np.std(values, ddof=1)) if len(values) > 1 else None
    return Estimate(float(np.mean(values)), np.mean(bounds, 0).tolist() if bounds else None, spread)


def _classes(run: dict[str, Any], split: str, name: str) -> np.ndarray:
    """Format 1 of `results.json` has a hexadecimal digit for each row, and later ones have numbers between spaces."""
    text = run["splits"][split]["by_row"][name]
    return np.array([int(digit, 16) for digit in text] if run["format"] == 1 else text.split(), int)


def combine(terms: Sequence[Term], statistic: Statistic = macro_f1_of) -> Estimate | None:
    """Σ weight × mean over seeds. Runs that share rows are resampled together, so a difference is paired.

    None if a run or its rows are missing.
    """
    if not all(term.runs and all(term.split in run["splits"] for run in term.runs) for term in terms):
        return None
    groups: dict[tuple[str, str], list[tuple[Term, dict[str, Any]]]] = {}
    for term in terms:
        for run in term.runs:
            groups.setdefault((run["data"][term.split]["fingerprint"], term.languages), []).append((term, run))
    values, total = [], np.zeros(1)
    for seed, members in enumerate(groups.values()):
        first, run = members[0]
        rows, identity = run["splits"][first.split]["by_row"], np.eye(len(run["labels"]))
        kept = np.isin(list(rows["language"]), list(first.languages))
        if not kept.any():
            return None
        columns = [
            _classes(run, first.split, "gold"),
            *(_classes(r, term.split, term.predictions) for term, r in members),
        ]
        (gold, *predicted), counts = np.unique([column[kept] for column in columns], axis=1, return_counts=True)
        samples = np.vstack([counts, resample(counts, seed)])  # the rows themselves, then the resamples
        for (term, _), guesses in zip(members, predicted, strict=True):
            cells = identity[gold][:, :, None] * identity[guesses][:, None]
            scores = statistic(np.tensordot(samples, cells, 1))
            values.append(scores[0])
            total = total + term.weight / len(term.runs) * scores
    return Estimate(float(total[0]), interval(total[1:]), over_seeds(values).spread if len(terms) == 1 else None)


def auc(runs: Runs, split: str) -> Estimate | None:
    """With the interval of Hanley and McNeil (1982), for two classes."""
    scores = [run["splits"].get(split, {}) for run in runs]
    if not scores or any(score.get("auc") is None for score in scores):
        return None
    area = over_seeds([score["auc"] for score in scores])
    a, (negative, positive) = area.value, np.sum(scores[0]["confusion"], 1)
    variance = a * (1 - a) + (positive - 1) * (a / (2 - a) - a * a) + (negative - 1) * (2 * a * a / (1 + a) - a * a)
    margin = 1.96 * float(np.sqrt(max(variance, 0) / (positive * negative)))
    return Estimate(a, [max(a - margin, 0), min(a + margin, 1)], area.spread)
