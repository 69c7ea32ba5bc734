"""What `Detector` needs from a kind of model."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from .reading import Reading


class Backend(ABC):
    labels: list[str]
    class_prior: Sequence[float] | None  # the class mix that its probabilities assume, if that is known
    rows_per_chunk: int
    device: str = "cpu"
    precision: str = "float32"
    has_encoder: bool = False
    is_light: bool = True  # whether reading the text takes longer than the model does
    has_own_labels: bool = False  # then a submission gives their names, and not their numbers
    folder: Path | None = None  # if it was loaded from one

    @property
    @abstractmethod
    def fingerprint(self) -> str:
        """Names the weights."""

    @property
    @abstractmethod
    def preprocessing(self) -> str:
        """Names how a text is prepared for the weights."""

    def shift_to(self, mix: np.ndarray | None) -> np.ndarray:
        """What to add to the logits for snippets whose classes have these shares, by Bayes' rule."""
        if mix is None:
            return np.zeros(len(self.labels))
        prior = np.array(self.class_prior)
        # A class that training never saw has no evidence to scale up.
        return np.log(np.maximum(mix, 1e-30) / np.where(prior > 0, prior, np.inf) + 1e-30)

    @abstractmethod
    def probabilities(self, parts: Iterable[list[str]], mix: np.ndarray | None = None) -> Iterator[np.ndarray]:
        """Yield `[rows, classes]` for each list of snippets. `mix` has the classes' shares, if they are known."""

    @abstractmethod
    def read(self, texts: Sequence[str], explain: bool) -> list[Reading]:
        """Score whole files for a scan."""
