"""The bundled detector's thresholds. The false-positive rate comes first, so each errs on the high side."""

import numpy as np
import pandas as pd

from ..calibration import RATES

DEFAULT = RATES.index(0.01)
_DRAWS, _CONFIDENCE = 500, 0.9


def resamples(groups: pd.Series, draws: int) -> np.ndarray:
    """[draws, rows]: how often each row is drawn, when whole groups are drawn with replacement."""
    numbers, names = pd.factorize(groups)
    return np.random.default_rng(0).multinomial(len(names), np.ones(len(names)) / len(names), draws)[:, numbers]


def upper_tail(scores: np.ndarray, rates: float | tuple[float, ...], weights: np.ndarray | None = None) -> np.ndarray:
    """The lowest of `scores` that no more than each rate of them exceed."""
    return np.quantile(scores, 1 - np.array(rates), method="inverted_cdf", weights=weights)


def thresholds(late: np.ndarray, recent: np.ndarray, recent_owners: pd.Series) -> np.ndarray:
    """For each of `RATES`, from the scores of human files that the model never saw: `late` ones, of 2021 and 2022,
    and `recent` ones.

    The recent files come from few owners, so theirs is one that would hold for nine in ten other such samples.
    """
    drawn = [upper_tail(recent, RATES, counts) for counts in resamples(recent_owners, _DRAWS)]
    return np.maximum(upper_tail(late, RATES), np.quantile(drawn, _CONFIDENCE, axis=0))
