"""Choosing rows: random samples and folds."""

import numpy as np

from ..errors import InputError


def _every_class_first(order: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Move each class's first row to the front, so that a rare class outlasts any cut."""
    firsts = np.sort(np.unique(labels[order], return_index=True)[1])
    return np.concatenate([order[firsts], np.delete(order, firsts)])


def sample(labels: np.ndarray, limit: int | None, human_share: float | None, seed: int) -> np.ndarray:
    """Row numbers, ascending. Every class keeps a row if there is room, and a smaller sample is part of a larger."""
    order = np.random.default_rng(seed).permutation(len(labels))
    if human_share:
        is_human = labels[order] == 0
        if not is_human.any():
            raise InputError("--human_share needs human rows, and there are none")
        human = order[is_human]
        wanted = max(round(len(human) * (1 - human_share) / human_share), len(np.unique(labels)) - 1)
        machine = order[~is_human]
        machine = machine[np.isin(machine, _every_class_first(machine, labels)[:wanted])]
        # Interleaved evenly, so that the share still holds after the limit.
        places = np.concatenate([(np.arange(len(group)) + 0.5) / max(len(group), 1) for group in (human, machine)])
        order = np.concatenate([human, machine])[places.argsort(kind="stable")]
    return np.sort(_every_class_first(order, labels)[:limit])


def fold_numbers(labels: np.ndarray, folds: int, seed: int) -> np.ndarray:
    """Each row's fold. Every class is dealt round the folds, however few rows it has."""
    shuffled = np.random.default_rng(seed).permutation(len(labels))
    return np.lexsort((shuffled, labels)).argsort() % folds
