"""The label sets of SemEval-2026 Task 13, and a user's own."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from .errors import examples

OFFICIAL_DATA = "DaniilOr/SemEval-2026-Task13"
# What Kaggle and the organisers' checker take, what their scorer takes, and what the first versions of both took.
SUBMISSION_HEADERS = ("ID,label", "ID,prediction", "id,label")

CUSTOM = "custom"  # the task whose labels are the user's own

# Other spellings of a label, as the papers write them.
_ALIASES = {"ai": "machine", "deepseekai": "deepseek", "llama": "metallama", "granite": "ibmgranite"}


def _letters(name: str) -> str:
    return re.sub(r"[\s_-]", "", name.lower())


def plain_label(cell: str) -> str:
    """A label of the user's own, without the spaces or the `.0` that saving a file may add."""
    return re.sub(r"^(-?\d+)\.0*$", r"\1", cell.strip())


def sort_labels(cells: Iterable[str]) -> list[str]:
    """The distinct labels in order: by value if all are whole numbers, and otherwise as text."""
    labels = sorted({plain_label(cell) for cell in set(cells)} - {""})
    return sorted(labels, key=int) if all(re.fullmatch(r"-?\d{1,99}", label) for label in labels) else labels


@dataclass(frozen=True)
class Task:
    name: str
    labels: tuple[str, ...]

    def parse_label(self, cell: str) -> int | None:
        """Read a label given as a number (`1`, `1.0`) or a name. None if the task has no such label."""
        if self.name == CUSTOM:
            return self._numbers.get(plain_label(cell))
        with suppress(ValueError):
            number = float(cell)
            return int(number) if number in range(len(self.labels)) else None
        name = _letters(cell)
        return {_letters(label): index for index, label in enumerate(self.labels)}.get(_ALIASES.get(name, name))

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {label: number for number, label in enumerate(self.labels)}

    def describe_labels(self) -> str:
        if self.name == CUSTOM:
            return f"The labels are {examples(self.labels, 12)}"
        return f"Subtask {self.name.upper()} takes 0 to {len(self.labels) - 1} or {', '.join(self.labels)}"


# Subtask B's labels in order, each with the pattern that its models' names match.
FAMILIES = {
    "deepseek": "deepseek",
    "qwen": "qwen|qwq",
    "01-ai": r"01-ai|\byi-",
    "bigcode": "bigcode|starcoder",
    "gemma": "gemma",
    "phi": r"\bphi",
    "meta-llama": "llama",
    "ibm-granite": "granite",
    "mistral": "mistral|mixtral|devstral|codestral",
    "openai": r"openai|\bgpt-?[345]",
}

TASKS = {
    "a": Task("a", ("human", "machine")),
    "b": Task("b", ("human", *FAMILIES)),
    "c": Task("c", ("human", "machine", "hybrid", "adversarial")),
}
