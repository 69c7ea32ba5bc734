"""Judging every file by a model, and a threshold, that its owner had no part in."""

import numpy as np
import pandas as pd
from tqdm import tqdm

from ...data.corpus_format import owner_number
from .fitting import fit, log_odds
from .splicing import splice_trials
from .thresholds import DEFAULT, RATES, thresholds

FOLDS = 5


def cross_validate(train: pd.DataFrame, recent: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """`train` with `fold`, `log_odds` and `flagged`, and the splicing trials.

    Each fold's threshold is set as the final one is, from `recent` and from the other folds.
    """
    folds = np.array([owner_number(owner, FOLDS) for owner in train.owner])
    scores, flagged = np.zeros(len(train)), np.zeros(len(train), bool)
    recent_scores, trials = [], []
    for fold in tqdm(range(FOLDS), "Cross-validating", unit="fold", disable=None):
        model = fit(train[folds != fold])
        scores[folds == fold] = log_odds(model, train[folds == fold])
        recent_scores.append(log_odds(model, recent))
        trials.append(splice_trials(model, train[folds == fold]))
    for fold in range(FOLDS):
        late = scores[(folds != fold) & (train.evidence == "vouched-date")]
        flagged[folds == fold] = scores[folds == fold] > thresholds(late, recent_scores[fold], recent.owner)[DEFAULT]
    return train.assign(fold=folds, log_odds=scores, flagged=flagged), pd.concat(trials)


def check_thresholds(late: np.ndarray, recent: pd.DataFrame) -> pd.DataFrame:
    """`recent`, with a column for each rate: whether a file's `log_odds` are above what all other owners would set."""
    limits = {}
    for owner in recent.owner.unique():
        others = recent[recent.owner != owner]
        limits[owner] = thresholds(late, others.log_odds.to_numpy(), others.owner)
    is_above = recent.log_odds.to_numpy()[:, None] > np.stack(recent.owner.map(limits).tolist())
    flags = pd.DataFrame(is_above, recent.index, list(map(str, RATES)))
    return recent.join(flags).assign(flagged=is_above[:, DEFAULT])
