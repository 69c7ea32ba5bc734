"""The label sets of SemEval-2026 Task 13."""

import re
from contextlib import suppress
from dataclasses import dataclass

OFFICIAL_DATA = "DaniilOr/SemEval-2026-Task13"
# What Kaggle and the organisers' checker take, what their scorer takes, and what the first versions of both took.
SUBMISSION_HEADERS = ("ID,label", "ID,prediction", "id,label")

# Other spellings of a label, as the papers write them.
_ALIASES = {"ai": "machine", "deepseekai": "deepseek", "llama": "metallama", "granite": "ibmgranite"}


def _letters(name: str) -> str:
    return re.sub(r"[\s_-]", "", name.lower())


@dataclass(frozen=True)
class Task:
    name: str
    labels: tuple[str, ...]

    def parse_label(self, cell: str) -> int | None:
        """Read a label given as a number (`1`, `1.0`) or a name. None if the task has no such label."""
        with suppress(ValueError):
            number = float(cell)
            return int(number) if number in range(len(self.labels)) else None
        name = _letters(cell)
        return {_letters(label): index for index, label in enumerate(self.labels)}.get(_ALIASES.get(name, name))

    def describe_labels(self) -> str:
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
