"""Figures and their 95% intervals, from the contents of `results.json` files.

An interval allows for two things. The scored rows are a sample, so they are bootstrapped. The seeds are a sample too,
so the mean over n seeds gets Student's t noise with n - 1 degrees of freedom. A few seeds are too few to bootstrap:
that would understate their variance.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from ..metrics import PER_CLASS, RESAMPLES, Counts, Statistic, absent_classes, bootstrap, interval, macro_f1_of
from .stored import RunResults, Runs


def of_class(name: str, label: int) -> Statistic:
    return lambda counts: PER_CLASS[name](counts)[..., label]


@dataclass(frozen=True)
class Estimate:
    value: float
    bounds: Sequence[float] | None = None
    spread: float | None = None  # the standard deviation over seeds
    absent: str | None = None  # of a macro F1, as `absent_classes` words it


@dataclass(frozen=True)
class Term:
    """One experiment's score on one split, as part of a weighted sum."""

    runs: Runs
    split: str
    weight: float = 1.0
    languages: str = "su?"  # seen in training, unseen, not given
    predictions: str = "predicted"  # or original_view


class _Scored(NamedTuple):
    rows: tuple[object, ...]  # equal for the same rows
    gold: np.ndarray
    predicted: np.ndarray


def _classes(run: RunResults, split: str, name: str) -> np.ndarray:
    """Format 1 of `results.json` has a hexadecimal digit for each row, and later ones have numbers between spaces."""
    text = run["splits"][split]["by_row"][name]
    return np.array([int(digit, 16) for digit in text] if run["format"] == 1 else text.split(), int)


def _repeats(terms: Sequence[Term]) -> list[list[_Scored]]:
    """For each term, one entry for each time that its rows were scored. One seed's folds together count as once."""
    # Older results name their rows only by the file and the flags that gave them.
    by_content = all("content" in run["splits"][term.split] for term in terms for run in term.runs)

    def scored(term: Term, runs: Runs) -> _Scored:
        splits = [run["splits"][term.split] for run in runs]
        names = [x["content"] for x in splits] if by_content else [r["data"][term.split]["fingerprint"] for r in runs]
        kept = np.isin(list("".join(split["by_row"]["language"] for split in splits)), list(term.languages))
        gold, predicted = (
            np.concatenate([_classes(run, term.split, name) for run in runs]) for name in ("gold", term.predictions)
        )
        return _Scored((*names, kept.tobytes()), gold[kept], predicted[kept])

    def parts(term: Term) -> list[Runs]:
        if term.split != "validation" or term.runs[0]["settings"]["fold"] is None:
            return [[run] for run in term.runs]
        by_fold = sorted(term.runs, key=lambda run: run["settings"]["fold"])
        return [[run for run in by_fold if run["seed"] == seed] for seed in sorted({run["seed"] for run in by_fold})]

    return [[scored(term, runs) for runs in parts(term)] for term in terms]


def share_rows(terms: Sequence[Term]) -> bool:
    return len({repeat.rows for repeats in _repeats(terms) for repeat in repeats}) == 1


def _seed_noise(values: np.ndarray, quantiles: np.ndarray | float) -> np.ndarray:
    """Quantiles of the error in the mean of `values`."""
    count = len(values)
    return stdtrit(count - 1, quantiles) * values.std(ddof=1) / np.sqrt(count) if count > 1 else np.zeros(())


def _by_fold(term: Term, draws: np.ndarray) -> np.ndarray:
    """On a test split, each fold is one repeat. Its seeds trained on the same rows, so they are not independent."""
    folds = np.array([run["settings"]["fold"] for run in term.runs])
    if term.split == "validation" or len(set(folds)) == 1:
        return draws
    return np.array([draws[folds == fold].mean(0) for fold in np.unique(folds)])


class Scores:
    """Several experiments' scores, on the same resamples wherever they share rows, and over the same classes."""

    def __init__(self, terms: Sequence[Term], statistic: Statistic = macro_f1_of) -> None:
        self.terms, self.absent = terms, None
        repeats = _repeats(terms)
        self.draws = [np.empty((len(own), 1 + RESAMPLES)) for own in repeats]  # the rows themselves come first
        self.has_rows = all(len(repeat.gold) for own in repeats for repeat in own)
        groups: dict[object, list[tuple[_Scored, np.ndarray]]] = {}
        for own, draws in zip(repeats, self.draws, strict=True):
            for repeat, slot in zip(own, draws, strict=True):
                groups.setdefault(repeat.rows, []).append((repeat, slot))
        classes = len(terms[0].runs[0]["labels"])
        for seed, members in enumerate(groups.values() if self.has_rows else ()):
            counts = bootstrap(members[0][0].gold, [repeat.predicted for repeat, _ in members], classes, seed)
            for (_, slot), scores in zip(members, statistic(counts).T, strict=True):
                slot[:] = scores
            if statistic is macro_f1_of:
                self.absent = self.absent or absent_classes(Counts(*(part[0, 0] for part in counts)))
        self.draws = [_by_fold(term, draws) for term, draws in zip(terms, self.draws, strict=True)]

    def weighted_sum(self, weights: Sequence[float]) -> Estimate:
        """Σ weight × mean over seeds, with a weight for each term."""
        by_experiment: dict[object, np.ndarray] = {}  # two scores of one model do not vary independently with its seed
        for term, draws, weight in zip(self.terms, self.draws, weights, strict=True):
            if weight:
                key = id(term.runs), len(draws)
                by_experiment[key] = by_experiment.get(key, 0) + weight * draws
        total, random = np.zeros(1 + RESAMPLES), np.random.default_rng(0)
        for draws in by_experiment.values():
            total += draws.mean(0)
            total[1:] += _seed_noise(draws[:, 0], (random.permutation(RESAMPLES) + 0.5) / RESAMPLES)
        bounds = np.clip(interval(total[1:]), np.minimum(weights, 0).sum(), np.maximum(weights, 0).sum())
        spread = spread_of(draws[:, 0].tolist()) if np.count_nonzero(weights) == 1 else None
        return Estimate(float(total[0]), bounds.tolist(), spread, self.absent)


def is_scored(terms: Sequence[Term]) -> bool:
    return all(term.runs and all(term.split in run["splits"] for run in term.runs) for term in terms)


def combine(terms: Sequence[Term], statistic: Statistic = macro_f1_of) -> Estimate | None:
    """The sum of the terms. None if a run or its rows are missing."""
    if not is_scored(terms) or not (scores := Scores(terms, statistic)).has_rows:
        return None
    return scores.weighted_sum([term.weight for term in terms])


def spread_of(values: Sequence[float]) -> float | None:
    return float(np.std(values, ddof=1)) if len(values) > 1 else None


def over_seeds(values: Sequence[float], bounds: Sequence[Sequence[float]] = (), most: float = np.inf) -> Estimate:
    """For a figure from 0 to `most` that comes with its own interval over rows. The two margins add as variances."""
    mean, limits = float(np.mean(values)), None
    if bounds:
        margins = np.hypot(np.mean(bounds, 0) - mean, _seed_noise(np.array(values), 0.975))
        limits = np.clip(mean + margins * [-1, 1], 0, most).tolist()
    return Estimate(mean, limits, spread_of(values))


def auc(runs: Runs, split: str) -> Estimate | None:
    """With the interval of Hanley and McNeil (1982), for two classes."""
    scores = [run["splits"].get(split, {}) for run in runs]
    if not scores or any(score.get("auc") is None for score in scores):
        return None
    areas = [score["auc"] for score in scores]
    a, (negative, positive) = float(np.mean(areas)), np.sum(scores[0]["confusion"], 1)
    variance = a * (1 - a) + (positive - 1) * (a / (2 - a) - a * a) + (negative - 1) * (2 * a * a / (1 + a) - a * a)
    margin = 1.96 * float(np.sqrt(max(variance, 0) / (positive * negative)))
    return over_seeds(areas, [[a - margin, a + margin]], most=1)
