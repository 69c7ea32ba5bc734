"""The Python interface to a trained model. Only a transformer checkpoint brings in torch."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .errors import InputError, examples
from .parallel import chunks
from .scan.reading import Reading
from .text.limits import check_snippet

ClassMix = Mapping[str, float]
BUNDLED = "bundled"


@dataclass(frozen=True)
class Prediction:
    label: str
    label_id: int
    score: float  # the probability of `label`
    probabilities: dict[str, float]


def _checked(snippets: Iterable[str]) -> Iterator[str]:
    if isinstance(snippets, str):
        raise TypeError("pass a list of snippets, not one string")
    for snippet in snippets:
        check_snippet(snippet)
        yield snippet


def refuse_reduced_precision(precision: str | None) -> None:
    if precision in ("bf16", "fp16"):
        raise InputError(f"a model without an encoder computes in float32, not {precision}: leave out --precision")


class Detector(ABC):
    labels: list[str]
    class_prior: Sequence[float]
    rows_per_chunk: int
    precision = "float32"
    preprocessing: str  # names how a text is prepared for the weights
    settings: object = None  # all that its output depends on, besides its weights
    folder: Path | None = None  # if it was loaded from one

    @staticmethod
    def from_pretrained(
        name: str | Path | None = None,
        device: object = None,
        precision: str | None = None,
        revision: str | None = None,
    ) -> "Detector":
        """Load a run's folder, a Hub model or, by default, the bundled detector. No code of a model's is ever run.

        `precision` (auto, float32, bf16 or fp16) replaces a checkpoint's own.
        """
        from .scan.linear_detector import LinearDetector

        if precision not in (None, "auto", "float32", "bf16", "fp16"):
            raise InputError(f"precision must be auto, float32, bf16 or fp16, not {precision!r}")
        if revision and (name is None or Path(name).expanduser().is_dir() or LinearDetector.find(name)):
            raise InputError("--revision is for a model on the Hub, and this one is local")
        if folder := LinearDetector.find(name):
            refuse_reduced_precision(precision)
            return LinearDetector(folder)

        from .checkpoint_detector import CheckpointDetector

        return CheckpointDetector.load(str(name), device, precision, revision)

    @property
    @abstractmethod
    def fingerprint(self) -> str:
        """Of the weights."""

    @abstractmethod
    def _probabilities(self, snippets: list[str], shift: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def _read(self, texts: Sequence[str], explain: bool) -> list[Reading]: ...

    def read_files(self, texts: Iterable[str], explain: bool = True) -> list[Reading]:
        """What `codedetect scan` reports. Each score is `predict_proba`'s for machine."""
        if len(self.labels) != 2:
            raise InputError(f"the model has {len(self.labels)} classes, and a scan needs two: train it on Subtask A")
        return self._read(list(_checked(texts)), explain)

    def prior_shift(self, class_mix: ClassMix) -> np.ndarray:
        """What to add to the logits for snippets with this known mix of classes, such as {"human": 0.49}.

        Classes not named share the rest equally.
        """
        if unknown := [name for name in class_mix if name not in self.labels]:
            raise InputError(f"the class mix names {examples(unknown)}, and the model has {', '.join(self.labels)}")
        rest, others = 1 - sum(class_mix.values()), len(self.labels) - len(class_mix)
        if not (min(class_mix.values()) >= 0 and rest > -0.01 and (others or rest < 0.01)):
            raise InputError("the shares of a class mix must be positive and add up to 1")
        target = np.array([class_mix.get(name, rest / max(others, 1)) for name in self.labels])
        prior = np.array(self.class_prior)
        # A class that training never saw has no evidence to scale up.
        return np.log(np.maximum(target, 1e-30) / np.where(prior > 0, prior, np.inf) + 1e-30)

    def predict_proba(self, snippets: Iterable[str], class_mix: ClassMix | None = None) -> np.ndarray:
        """One row per snippet, one column per name in `labels`. `class_mix` is as in `prior_shift`."""
        shift = self.prior_shift(class_mix) if class_mix else np.zeros(len(self.labels))
        parts = [self._probabilities(chunk, shift) for chunk in chunks(_checked(snippets), self.rows_per_chunk, len)]
        return np.concatenate(parts) if parts else np.empty((0, len(self.labels)))

    def predict(self, snippets: Iterable[str], class_mix: ClassMix | None = None) -> list[Prediction]:
        rows = self.predict_proba(snippets, class_mix)
        return [
            Prediction(self.labels[best], best, row[best], dict(zip(self.labels, row, strict=True)))
            for best, row in zip(rows.argmax(1).tolist(), rows.tolist(), strict=True)
        ]
