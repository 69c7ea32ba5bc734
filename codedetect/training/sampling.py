"""Class-balanced sampling."""

from collections.abc import Iterator

import numpy as np
from torch.utils.data import Sampler


class BalancedSampler(Sampler[int]):
    """Draws an epoch's rows with replacement, each class equally often.

    The draws depend on the seed and the epoch alone, so all processes agree on them and a resumed run repeats them.
    """

    def __init__(self, labels: np.ndarray, seed: int) -> None:
        self.chances = 1 / np.bincount(labels)[labels] / len(np.unique(labels))
        self.seed, self.epoch = seed, 0

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __len__(self) -> int:
        return len(self.chances)

    def __iter__(self) -> Iterator[int]:
        return iter(
            np.random.default_rng([self.seed, self.epoch]).choice(len(self), len(self), p=self.chances).tolist()
        )
