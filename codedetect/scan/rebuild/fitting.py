"""Training the linear model on a corpus."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from ...detectors.linear.features import FAMILIES, FAMILY_SHIFT, find_ngrams, run_starts, style_of
from ...detectors.linear.model import LinearModel, Vocabulary
from ...detectors.reading import is_long_enough
from ...text.cleaning import clean
from ...text.sourcefiles import is_test
from ...utils.parallel import ordered_map

# An n-gram that no person wrote before 2023 gets no weight: it may be a new library, and not an agent's habit.
_MIN_OWNERS, _MIN_HUMAN_OWNERS = 5, 2
_MACHINE_SHARE = 0.3
_LATE_WEIGHT = 2  # of human files from after May 2021, which are the nearest to today's
LENGTH_CLASSES = (30, 60, 120, 250)
_STYLE_SCALE = 0.015
_C = 30


@dataclass
class Features:
    keys: np.ndarray  # distinct
    style: np.ndarray
    lines: int


def _features(codes: Sequence[str]) -> list[Features | None]:
    found: list[Features | None] = []
    for code in codes:
        cleaned = clean(code, keep_opening=False)
        keys = find_ngrams([cleaned.text])[0].astype(np.uint32)
        features = Features(keys[run_starts(keys)], style_of(cleaned.text), len(cleaned.line_numbers))
        found.append(features if is_long_enough(cleaned) else None)
    return found


def with_features(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows that a scan would judge, with the columns `features`, `length` and `is_test`."""
    batches = [rows.code[start : start + 200].tolist() for start in range(0, len(rows), 200)]
    features = [item for batch in ordered_map(_features, batches, len(batches)) for item in batch]
    rows = rows.assign(features=features, is_test=rows.path.map(is_test), is_ascii=rows.code.map(str.isascii))
    rows = rows.dropna(subset="features").reset_index(drop=True)
    return rows.assign(length=np.digitize([item.lines for item in rows.features], LENGTH_CLASSES))


def row_weights(rows: pd.DataFrame) -> np.ndarray:
    """Under these, language, length and being a test say nothing about the label, and a large owner counts less."""
    weights = rows.groupby(["owner", "label"]).label.transform("size") ** -0.5
    weights *= np.where(rows.evidence == "vouched-date", _LATE_WEIGHT, 1)
    cell = [rows.language, rows.is_test, rows.length]
    own, both = weights.groupby([*cell, rows.label]).transform("sum"), weights.groupby(cell).transform("sum")
    weights *= np.sqrt(own * (both - own).clip(lower=0)) / own
    weights *= np.where(rows.label, _MACHINE_SHARE, 1 - _MACHINE_SHARE) / weights.groupby(rows.label).transform("sum")
    return (weights * len(rows)).to_numpy()


def _used_by(rows: pd.DataFrame, owners: int) -> np.ndarray:
    per_owner = []
    for _, features in rows.groupby("owner").features:
        keys = np.sort(np.concatenate([item.keys for item in features]))
        per_owner.append(keys[run_starts(keys)])
    keys, counts = np.unique(np.concatenate(per_owner), return_counts=True)
    return keys[counts >= owners]


def _columns(vocabulary: Vocabulary, rows: pd.DataFrame) -> list[np.ndarray]:
    found = (vocabulary.find(item.keys) for item in rows.features)
    return [columns[is_known].astype(np.int32) for columns, is_known in found]


def _ngram_matrix(vocabulary: Vocabulary, columns: list[np.ndarray]) -> sparse.csr_array:
    families, idf = (vocabulary.keys >> FAMILY_SHIFT).astype(np.intp), vocabulary.idf.astype(np.float64)
    values = [idf[row] * vocabulary.scales(families[row], idf[row])[families[row]] for row in columns]
    starts = np.cumsum([0, *map(len, columns)], dtype=np.int32)
    return sparse.csr_array((np.concatenate(values), np.concatenate(columns), starts), (len(columns), len(idf)))


def _style_matrix(rows: pd.DataFrame) -> np.ndarray:
    return np.stack([item.style for item in rows.features])


def fit(rows: pd.DataFrame) -> LinearModel:
    is_human, weights, style = (rows.label == 0).to_numpy(), row_weights(rows), _style_matrix(rows)
    keys = np.intersect1d(_used_by(rows, _MIN_OWNERS), _used_by(rows[is_human], _MIN_HUMAN_OWNERS), assume_unique=True)
    families = (keys >> FAMILY_SHIFT).astype(np.intp)
    # Centred on human files, so that a style term is the lift above a usual one.
    vocabulary = Vocabulary(keys, keys, np.empty(0), style[is_human].mean(0), style.std(0) + np.float32(1e-6))
    columns = _columns(vocabulary, rows)
    idf = 1 + np.log(len(rows) / np.bincount(np.concatenate(columns), minlength=len(keys)))
    lengths = [np.bincount(families[row], idf[row] ** 2, len(FAMILIES)) for row in columns]
    vocabulary.idf, vocabulary.slack = idf.astype(np.float16), np.median(lengths, axis=0) / 4 + 1
    ngrams = _ngram_matrix(vocabulary, columns)
    matrix = sparse.hstack([ngrams, sparse.csr_array(vocabulary.standardise(style) * _STYLE_SCALE)], format="csr")
    # scikit-learn 1.12 drops this solver, hence the limit in requirements.txt. Another would give other weights.
    regression = LogisticRegression(alpha=1 / _C, solver="liblinear", dual=True, tol=0.1, random_state=0)
    coefficients = regression.fit(matrix, rows.label, sample_weight=weights).coef_[0]
    ngram_weights, style_weights = np.split(coefficients, [len(keys)])
    return LinearModel(
        **asdict(vocabulary),
        weights=ngram_weights.astype(np.float16),
        style_weights=style_weights * _STYLE_SCALE,
        bias=regression.intercept_,
        machine_share=np.array([_MACHINE_SHARE]),
        usual=np.bincount(families, ngrams.T @ is_human / is_human.sum() * ngram_weights, len(FAMILIES)),
    )


def log_odds(model: LinearModel, rows: pd.DataFrame) -> np.ndarray:
    ngrams = _ngram_matrix(model, _columns(model, rows)) @ model.weights.astype(np.float64)
    return ngrams + model.standardise(_style_matrix(rows)) @ model.style_weights + model.bias
