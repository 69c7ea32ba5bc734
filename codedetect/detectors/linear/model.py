"""The bundled detector's model: logistic regression, in NumPy alone."""

from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from ...errors import InputError, first_line
from ...text.cleaning import clean
from ..reading import Reading, is_long_enough
from .explaining import find_cues, find_spans, sigmoid, terms_by_line
from .features import FAMILIES, FAMILY_SHIFT, find_ngrams, run_starts, style_of

FORMAT = 1
WEIGHTS_FILE = "scanner.safetensors"
_SLOT_BITS = 22


def _slot(keys: np.ndarray) -> np.ndarray:
    return keys * np.uint32(0x9E3779B1) >> (32 - _SLOT_BITS)


@dataclass
class Vocabulary:
    """Turns a file into a vector, in training and in scanning."""

    keys: np.ndarray  # ascending; any other n-gram is ignored
    idf: np.ndarray
    slack: np.ndarray  # added to each family's squared length, so that a lone comment does not fill its family
    style_mean: np.ndarray
    style_deviation: np.ndarray

    @cached_property
    def _slots(self) -> np.ndarray:
        """The column in each slot, or -1 where several keys share it. It saves most binary searches."""
        table, slots, columns = np.zeros(1 << _SLOT_BITS, np.int32), _slot(self.keys), np.arange(len(self.keys))
        table[slots] = columns
        table[slots[table[slots] != columns]] = -1
        return table

    def find(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each key's column, and whether it is really there."""
        columns = self._slots.take(_slot(keys)).astype(np.intp)
        shared = np.flatnonzero(columns < 0)
        columns[shared] = np.minimum(self.keys.searchsorted(keys.take(shared)), len(self.keys) - 1)
        return columns, self.keys.take(columns) == keys

    def scales(self, families: np.ndarray, idf: np.ndarray) -> np.ndarray:
        """What gives each family about the same length, for a file with these distinct n-grams."""
        return 1 / np.sqrt((np.bincount(families, idf * idf, len(FAMILIES)) + self.slack) * len(FAMILIES))

    def standardise(self, style: np.ndarray) -> np.ndarray:
        return np.clip((style - self.style_mean) / self.style_deviation, -3, 3)


@dataclass
class LinearModel(Vocabulary):
    weights: np.ndarray
    style_weights: np.ndarray
    bias: np.ndarray
    machine_share: np.ndarray  # of the files for which the scores are probabilities
    usual: np.ndarray  # what each family adds to a human file's log odds

    @classmethod
    def load(cls, folder: Path) -> Self:
        try:
            with safe_open(folder / WEIGHTS_FILE, "numpy") as file:
                if (file.metadata() or {}).get("format") != str(FORMAT):
                    raise InputError(f"{folder} holds a model of another codedetect version")
                return cls(**{field.name: file.get_tensor(field.name) for field in fields(cls)})
        except SafetensorError as error:
            raise InputError(f"cannot load {folder}: {first_line(error)}") from None

    def to_bytes(self) -> bytes:
        return save({field.name: getattr(self, field.name) for field in fields(self)}, {"format": str(FORMAT)})

    def read(self, text: str, explain: bool = True) -> Reading:
        cleaned = clean(text, keep_opening=False)
        keys, starts = find_ngrams(cleaned.text)
        firsts = run_starts(keys)  # there is one term for each distinct n-gram, however often it occurs
        columns, is_known = self.find(keys.take(firsts))
        families = (keys.take(firsts) >> FAMILY_SHIFT).astype(np.intp)
        idf = self.idf.take(columns).astype(np.float64) * is_known
        terms = idf * self.weights.take(columns) * self.scales(families, idf).take(families)
        style = self.standardise(style_of(cleaned.text))
        score = sigmoid(float(terms.sum() + style @ self.style_weights) + self.bias.item())
        if not (is_long := is_long_enough(cleaned)) or not explain:
            return Reading(score, is_long)
        repeats = np.diff(firsts, append=len(keys))
        by_line = terms_by_line(cleaned, keys >> FAMILY_SHIFT, starts, np.repeat(terms / repeats, repeats))
        spans = find_spans(cleaned, by_line.sum(0), self.bias.item())
        return Reading(score, True, spans, find_cues(cleaned, by_line, self.usual, style, self.style_weights))
