"""Checking a file's labels against the task, and against the file's own `generator` column."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cache

from ..errors import InputError, examples
from ..tasks import CUSTOM, FAMILIES, Task, sort_labels

UNLABELLED = -1
MAX_CLASSES = 1000


def custom_task(cells: Iterable[str], name: object) -> Task:
    """The task whose labels are the distinct values of a label column."""
    labels = sort_labels(cells)
    if not 2 <= len(labels) <= MAX_CLASSES:
        raise InputError(
            f"{name} has {len(labels):,} different labels, and a task needs 2 to {MAX_CLASSES:,}: see --label_column"
        )
    return Task(CUSTOM, tuple(labels))


def label_of(record: Mapping[str, str], task: Task) -> str:
    """A row's label: its class's name if the file has one that means something in this task, or else the cell."""
    name = record.get("label_name")
    return name if name and (task.name == CUSTOM or task.parse_label(name) is not None) else record.get("label", "")


@cache
def labels_of_generator(task: Task, generator: str) -> tuple[int, ...]:
    """The labels that a row by this generator may have."""
    name = generator.strip().lower()
    everything = tuple(range(len(task.labels)))
    if not name or task.name == CUSTOM:
        return everything
    if name == "human":
        return (0, 2) if task.name == "c" else (0,)  # a hybrid is partly human
    if task.name == "b":
        families = [task.labels.index(family) for family, pattern in FAMILIES.items() if re.search(pattern, name)]
        return tuple(families) or everything[1:]
    return everything[1:]


class LabelReader:
    """Reads one file's labels row by row; `finish` then raises if any was wrong.

    `source` is `checked` (the label column, which must agree with `generator`), `label` or `generator`.
    """

    def __init__(self, task: Task, source: str) -> None:
        self.task, self.source = task, source
        self.parse = cache(task.parse_label)
        self.rows = 0
        self.has_generator = False
        self.unknown: Counter[str] = Counter()
        self.contradictions: Counter[str] = Counter()

    def read(self, label: str, generator: str) -> int:
        self.rows += 1
        self.has_generator |= bool(generator)
        allowed = labels_of_generator(self.task, generator)
        if self.source == "generator":
            label, value = generator, allowed[0] if len(allowed) == 1 else None
        else:
            value = self.parse(label)
        if value is None:
            self.unknown[label.strip()] += 1
            return UNLABELLED
        if self.source == "checked" and value not in allowed:
            self.contradictions[f"label {value} for {generator}"] += 1
        return value

    def finish(self, name: str, may_be_unlabelled: bool) -> None:
        if may_be_unlabelled and self.rows in (self.unknown[""], self.unknown[str(UNLABELLED)]):
            return
        if self.unknown:
            found = f"{name}: {self.unknown.total():,} of {self.rows:,} rows have"
            if self.source == "generator":
                raise InputError(
                    f"{found} a generator that settles no label ({examples(self.unknown)}): pass --labels_from label"
                )
            if self.task.name == CUSTOM:
                raise InputError(f"{found} no label, or one that the training file lacks ({examples(self.unknown)})")
            remedy = "pass --labels_from generator" if self.has_generator else "name the column with --label_column"
            raise InputError(
                f"{found} a missing or unknown label ({examples(self.unknown)}). {self.task.describe_labels()}. "
                f"Run the file's own subtask, pass --task custom for labels of your own, or {remedy}"
            )
        if self.contradictions:
            raise InputError(
                f"{name}: the label contradicts the generator in {self.contradictions.total():,} of {self.rows:,} rows "
                f"({examples(self.contradictions, 2)}; human is 0). Pass --labels_from generator to derive the labels, "
                "or --labels_from label to keep them"
            )
