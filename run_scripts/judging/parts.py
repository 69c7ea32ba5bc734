"""The parts of the suite, and designs' scores on them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from codedetect.metrics import bootstrap, interval, macro_f1_of


class Part(NamedTuple):
    """Labelled rows. Each of its `forms` is the same rows, written in another way."""

    family: str
    gold: np.ndarray
    forms: dict[str, list[str]]
    left_out: str | None = None  # the language that the model must not have trained on


class Score(NamedTuple):
    family: str
    name: str
    draws: np.ndarray  # `[1 + resamples, designs]`, the rows themselves first


def by_language(family: str, rows: pd.DataFrame, leave_out: bool = False) -> list[Part]:
    """One part for each language that has both classes."""
    return [
        Part(family, own["label"].to_numpy(), {f"{family}: {name}": own["code"].tolist()}, name if leave_out else None)
        for name, own in rows.groupby("language")
        if own["label"].nunique() == 2
    ]


def score_parts(parts: Sequence[Part], designs: Sequence[Callable[[list[str], str | None], np.ndarray]]) -> list[Score]:
    """A design predicts snippets with its model that left a given language out, or none."""
    scores = []
    for seed, part in enumerate(parts):
        predictions = [predict(codes, part.left_out) for codes in part.forms.values() for predict in designs]
        draws = np.split(macro_f1_of(bootstrap(part.gold, predictions, 2, seed)), len(part.forms), axis=1)
        scores += [Score(part.family or name, name, own) for name, own in zip(part.forms, draws, strict=True)]
    return scores


def overall(scores: Sequence[Score]) -> list[Score]:
    """The mean, in which each family counts the same however many parts it has, and the worst part."""
    families = dict.fromkeys(score.family for score in scores)
    means = [np.mean([score.draws for score in scores if score.family == family], 0) for family in families]
    return [Score("", "mean", np.mean(means, 0)), Score("", "worst part", np.min([score.draws for score in scores], 0))]


def cells(score: Score) -> list[str]:
    """Each design's macro F1. After each but the first comes its paired difference from the first."""

    def estimate(draws: np.ndarray, form: str) -> str:
        low, high = interval(draws[1:])
        return f"{draws[0]:{form}} ({low:{form}} to {high:{form}})"

    first, *others = score.draws.T
    compared = [cell for own in others for cell in (f"{own[0]:.3f}", estimate(own - first, "+z.3f"))]
    return [score.name, estimate(first, ".3f"), *compared]
