"""The measured rates as Markdown, with 95% intervals from resampling whole repositories."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from ...text.sourcefiles import LANGUAGES
from ...utils.markdown import markdown_table
from .fitting import LENGTH_CLASSES
from .thresholds import resamples, upper_tail

_DRAWS = 300
_table = partial(markdown_table, escape=False)
_FEW_REPOSITORIES = 5  # with fewer, resampling them says little


def _with_interval(value: float, drawn: np.ndarray, form: str) -> str:
    low, high = np.quantile(drawn, [0.025, 0.975])
    return f"{value:{form}} ({low:{form}} to {high:{form}})".replace("% to", " to")


def share(rows: pd.DataFrame, column: str = "flagged", form: str = ".1%") -> str:
    if rows.empty:
        return ""
    hits = rows[column].to_numpy(float)
    if not hits.any() or rows.repository.nunique() < _FEW_REPOSITORIES:
        return f"{hits.sum():,.0f} of {len(rows):,}"
    counts = resamples(rows.repository, _DRAWS)
    return f"{_with_interval(hits.mean(), counts @ hits / counts.sum(1), form)} of {len(rows):,}"


def separation(rows: pd.DataFrame) -> tuple[str, str]:
    """AUC, and the share of agents' files above all but 1% of the human files."""
    rows = rows.sort_values("log_odds")
    is_machine, scores = rows.label.to_numpy(bool), rows.log_odds.to_numpy()
    if len(set(is_machine)) < 2:
        return "", ""

    def measure(counts: np.ndarray) -> tuple[float, float]:
        threshold = upper_tail(scores[~is_machine], 0.01, counts[~is_machine])
        recall = np.average(scores[is_machine] > threshold, weights=counts[is_machine])
        return roc_auc_score(is_machine, scores, sample_weight=counts), recall

    usable = (counts for counts in resamples(rows.repository, _DRAWS) if len(set(is_machine[counts > 0])) == 2)
    (auc, recall), drawn = measure(np.ones(len(rows))), np.array([measure(counts) for counts in usable])
    return _with_interval(auc, drawn[:, 0], ".3f"), _with_interval(recall, drawn[:, 1], ".0%")


def _by_kind(train: pd.DataFrame, recent: pd.DataFrame) -> Iterator[Sequence[str]]:
    edges = (0, *LENGTH_CLASSES)
    lengths = [f"{low} to {high - 1} lines" if low else f"Under {high} lines" for low, high in pairwise(edges)]
    kinds = [
        *((language, "language", language) for language in LANGUAGES),
        *(("Tests", "is_test", True), ("Not tests", "is_test", False)),
        *(("ASCII only", "is_ascii", True), ("Not ASCII only", "is_ascii", False)),
        *((name, "length", number) for number, name in enumerate([*lengths, f"{edges[-1]} lines or more"])),
    ]
    for name, column, value in kinds:
        rows = train[train[column] == value]
        machine, human = share(rows[rows.label == 1], form=".0%"), share(rows[rows.label == 0])
        yield name, separation(rows)[0], machine, human, share(recent[recent[column] == value])


def results(train: pd.DataFrame, recent: pd.DataFrame, trials: pd.DataFrame) -> str:
    """`train` is from `cross_validate`, and `recent` from `check_thresholds`."""
    machine = train[train.label == 1]
    overall = (
        (name, *separation(rows), share(rows[rows.label == 1], form=".0%"), share(rows[rows.label == 0]))
        for name, rows in (("All five folds", train), ("Fold 0", train[train.fold == 0]))
    )
    by_rate = [(f"All, at `--fpr {rate}`", share(recent, rate)) for rate in ("0.001", "0.01", "0.05")]
    by_rate += [(f"Of {year}", share(rows)) for year, rows in recent.groupby([day.year for day in recent.date])]
    by_agent = (
        (agent, str(rows.repository.nunique()), share(rows, form=".0%"))
        for agent, rows in sorted(machine.groupby("generator"), key=lambda group: -len(group[1]))
    )
    by_evidence = (
        (f"`{kind}`", str(rows.repository.nunique()), share(rows)) for kind, rows in train.groupby("evidence")
    )
    spans = {"first": "The first span", "any": "Any of the three", "random": "A span placed at random"}
    tables = [
        *(
            f"{role}: {len(rows):,} files ({rows.label.sum():,} by agents), {rows.repository.nunique()} repositories, "
            f"{rows.owner.nunique()} owners"
            for role, rows in (("train", train), ("threshold", recent))
        ),
        _table(
            ("Owners", "AUC", "Found at 1% of human files", "Agents' files flagged", "Human files flagged"), overall
        ),
        _table(("Recent human files", "Flagged"), by_rate),
        _table(("Files", "AUC", "Agents' flagged", "Human flagged", "Recent human flagged"), _by_kind(train, recent)),
        _table(("Agent", "Repositories", "Flagged"), by_agent),
        _table(("Evidence", "Repositories", "Flagged"), by_evidence),
        _table(("Span", "Lies on the function"), ((name, share(trials, key, ".0%")) for key, name in spans.items())),
    ]
    return "\n\n".join(tables) + "\n"
