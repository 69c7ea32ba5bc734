"""The Python interface to a trained model. Only a transformer checkpoint brings in torch."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from ..errors import InputError, examples
from ..runs.stored import sweep_members
from ..text.limits import check_snippet
from ..utils.parallel import chunks
from .backend import Backend
from .ensemble import EnsembleBackend
from .linear.backend import LinearBackend
from .reading import Reading

ClassMix = Mapping[str, float]


@dataclass(frozen=True)
class Prediction:
    """The likeliest class of one snippet, and the probabilities of all."""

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


def _load(name: str, device: object, precision: str | None, revision: str | None) -> Backend:
    folder = LinearBackend.find(name)
    if revision and (folder or Path(name).expanduser().is_dir()):
        raise InputError(f"--revision is for a model on the Hub, and {name} is local")
    if folder:
        return LinearBackend(folder)
    from .checkpoint import CheckpointBackend  # here, because it imports torch

    return CheckpointBackend.load(name, device, precision, revision)


class Detector:
    """Predicts with a trained model, or with the mean of several models' probabilities.

    Make one with `Detector.from_pretrained`.

    Attributes:
        labels: The names of the classes, in the order of the probabilities.

    Example:
        >>> detector = Detector.from_pretrained("runs/a")
        >>> detector.predict(["def add(a, b):\\n    return a + b\\n"])[0].label
    """

    def __init__(self, backend: Backend) -> None:
        self.backend, self.labels = backend, backend.labels

    @classmethod
    def from_pretrained(
        cls,
        name: str | Path | Sequence[str | Path] | None = None,
        device: object = None,
        precision: str | None = None,
        revision: str | None = None,
    ) -> Self:
        """Load a model. None of its own code is ever run.

        Args:
            name: A run's folder, a Hub ID, or any stock sequence classifier. By default, the bundled detector.
                A list of these makes an ensemble, and so does the output directory of `--seeds` or `--fold all`.
            device: A torch device. By default, the GPU if there is one.
            precision: auto, float32, bf16 or fp16. By default, the checkpoint's own, or else float32.
            revision: A Hub model's branch, tag or commit.
        """
        if precision not in (None, "auto", "float32", "bf16", "fp16"):
            raise InputError(f"precision must be auto, float32, bf16 or fp16, not {precision!r}")
        given = [name] if name is None or isinstance(name, str | os.PathLike) else list(name)
        if not given:
            raise InputError("an ensemble needs at least one model")
        paths = [LinearBackend.find(each) or Path(str(each)).expanduser() for each in given]
        names = [member.as_posix() for path in paths for member in sweep_members(path) or [path]]
        members = [_load(each, device, precision, revision) for each in names]
        folder = paths[0] if len(paths) == 1 else None
        backend = members[0] if len(members) == 1 else EnsembleBackend(members, names, folder)
        if precision in ("bf16", "fp16") and not backend.has_encoder:
            raise InputError(f"a model without an encoder computes in float32, not {precision}: leave out --precision")
        return cls(backend)

    def read_files(self, texts: Iterable[str], explain: bool = True) -> list[Reading]:
        """Score whole files as `codedetect scan` does.

        Args:
            texts: The files' contents.
            explain: Whether to find the spans and cues too.

        Returns:
            A `Reading` for each text. Its score is the probability of the class that is not human.
        """
        if len(self.labels) != 2:
            raise InputError(f"the model has {len(self.labels)} classes, and a scan needs two: train it on Subtask A")
        return self.backend.read(list(_checked(texts)), explain)

    def class_shares(self, class_mix: ClassMix | None) -> np.ndarray | None:
        """Check a class mix, and return a share for each name in `labels`."""
        if not class_mix:
            return None
        if self.backend.class_prior is None:
            raise InputError("a class mix needs the mix that the model was trained on, and this one does not record it")
        by_lower_case = {name.lower(): name for name in self.labels}
        class_mix = {
            x if x in self.labels else by_lower_case.get(x.lower(), x): share for x, share in class_mix.items()
        }
        if unknown := [name for name in class_mix if name not in self.labels]:
            raise InputError(f"the class mix names {examples(unknown)}, and the model has {', '.join(self.labels)}")
        rest, others = 1 - sum(class_mix.values()), len(self.labels) - len(class_mix)
        if not (min(class_mix.values()) >= 0 and rest > -0.01 and (others or rest < 0.01)):
            raise InputError("the shares of a class mix must be positive and add up to 1")
        return np.array([class_mix.get(name, rest / max(others, 1)) for name in self.labels])

    def predict_proba(self, snippets: Iterable[str], class_mix: ClassMix | None = None) -> np.ndarray:
        """Compute each snippet's probabilities.

        Args:
            snippets: Any iterable of texts.
            class_mix: The known shares of the classes among these snippets, such as `{"human": 0.49}`. Classes
                that it does not name share the rest equally.

        Returns:
            An array with a row for each snippet, and a column for each name in `labels`.
        """
        mix = self.class_shares(class_mix)
        parts = list(self.backend.probabilities(chunks(_checked(snippets), self.backend.rows_per_chunk, len), mix))
        return np.concatenate(parts) if parts else np.empty((0, len(self.labels)))

    def predict(self, snippets: Iterable[str], class_mix: ClassMix | None = None) -> list[Prediction]:
        """As `predict_proba`, but return a `Prediction` for each snippet."""
        rows = self.predict_proba(snippets, class_mix)
        return [
            Prediction(self.labels[best], best, row[best], dict(zip(self.labels, row, strict=True)))
            for best, row in zip(rows.argmax(1).tolist(), rows.tolist(), strict=True)
        ]
