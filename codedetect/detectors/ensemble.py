"""The back end for several models at once, which answers with the mean of their probabilities."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import tee
from pathlib import Path

import numpy as np

from ..errors import InputError, examples
from ..utils.files import fingerprint
from .backend import Backend
from .reading import Reading
from .windows import read_in_windows


class EnsembleBackend(Backend):
    """Classes are matched by name, and keep the first member's order."""

    def __init__(self, members: Sequence[Backend], names: Sequence[str], folder: Path | None = None) -> None:
        self.members, self.folder, self.labels = members, folder, members[0].labels
        for name, member in zip(names, members, strict=True):
            if sorted(member.labels) != sorted(self.labels):
                raise InputError(
                    f"the models of an ensemble need the same labels, but {names[0]} has {examples(self.labels, 12)} "
                    f"and {name} has {examples(member.labels, 12)}"
                )
        self.columns = [np.array([member.labels.index(name) for name in self.labels]) for member in members]
        priors = [np.take(m.class_prior, at) for m, at in zip(members, self.columns, strict=True) if m.class_prior]
        self.class_prior = np.mean(priors, 0).tolist() if len(priors) == len(members) else None
        self.rows_per_chunk = min(member.rows_per_chunk for member in members)
        self.device = next((member.device for member in members if member.device != "cpu"), "cpu")
        self.precision = " and ".join(dict.fromkeys(member.precision for member in members))
        self.has_encoder = any(member.has_encoder for member in members)
        self.is_light = all(member.is_light for member in members)
        self.has_own_labels = members[0].has_own_labels

    @property
    def fingerprint(self) -> str:
        return fingerprint([member.fingerprint for member in self.members])

    @property
    def preprocessing(self) -> str:
        return fingerprint([member.preprocessing for member in self.members])

    def probabilities(self, parts: Iterable[list[str]], mix: np.ndarray | None = None) -> Iterator[np.ndarray]:
        streams = [
            member.probabilities(own_parts, None if mix is None else mix[columns.argsort()])
            for member, columns, own_parts in zip(
                self.members, self.columns, tee(parts, len(self.members)), strict=True
            )
        ]
        for answers in zip(*streams, strict=True):
            yield np.mean([answer[:, columns] for answer, columns in zip(answers, self.columns, strict=True)], 0)

    def read(self, texts: Sequence[str], explain: bool) -> list[Reading]:
        def scores(snippets: list[str]) -> list[float]:
            each = [[reading.score for reading in member.read(snippets, False)] for member in self.members]
            return np.mean(each, 0).tolist()

        return read_in_windows(scores, texts, explain)
