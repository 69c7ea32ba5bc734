"""Class-balanced sampling."""

from collections.abc import Sequence
from typing import Any

import numpy as np


class BalancedDraws:
    """A data set whose rows are drawn from another with replacement, each class equally often, anew in each epoch.

    The draws depend on the seed and the epoch alone, so all processes agree on them and a resumed run repeats them.
    """

    def __init__(self, dataset: Any, labels: np.ndarray, seed: int) -> None:
        self.dataset, self.seed = dataset, seed
        self.chances = 1 / np.bincount(labels)[labels] / len(np.unique(labels))
        self.set_epoch(0)

    def set_epoch(self, epoch: int) -> None:
        self.drawn = np.random.default_rng([self.seed, epoch]).choice(len(self), len(self), p=self.chances)

    def __len__(self) -> int:
        return len(self.chances)

    def __getitem__(self, index: int) -> Any:
        return self.dataset[int(self.drawn[index])]

    def __getitems__(self, indices: Sequence[int]) -> Any:
        if hasattr(self.dataset, "__getitems__"):
            return self.dataset.__getitems__(self.drawn[indices].tolist())
        return [self[index] for index in indices]
