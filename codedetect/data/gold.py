"""Reading a labelled file in the terms of a model that is to be scored on it."""

import re
from collections.abc import Sequence
from itertools import starmap
from typing import NamedTuple

import numpy as np

from ..errors import InputError, examples
from ..tasks import CUSTOM, TASKS, Task
from .labels import LabelReader, label_of
from .tables import Table


class Gold(NamedTuple):
    task: Task
    columns: list[int]  # the model's class for each of the task's
    labels: np.ndarray


def _tasks_of(labels: Sequence[str], has_own_labels: bool) -> list[tuple[Task, list[int]]]:
    """The ways in which a file may name this model's classes: as its trainer did, and then as a subtask does."""
    in_order = list(range(len(labels)))
    tasks = [(Task(CUSTOM, tuple(labels)), in_order)] if has_own_labels else []
    is_unnamed = all(re.fullmatch(r"LABEL_\d+", name) for name in labels)
    for task in TASKS.values():
        places = in_order if is_unnamed else [task.parse_label(name) for name in labels]
        if len(labels) == len(task.labels) and set(places) == set(in_order):
            tasks.append((task, [places.index(place) for place in in_order]))
    return tasks or [(Task(CUSTOM, tuple(map(str, in_order))), in_order)]


def read_gold(table: Table, labels: Sequence[str], has_own_labels: bool, labels_from: str) -> Gold:
    for task, columns in _tasks_of(labels, has_own_labels):
        reader = LabelReader(task, labels_from)
        cells = ((label_of(row, task), row.get("generator", "")) for row in table.records("label", "generator"))
        gold = Gold(task, columns, np.fromiter(starmap(reader.read, cells), np.int64))
        if not reader.unknown:
            break
    if reader.unknown and labels_from != "generator":
        can_derive = reader.has_generator and task.name != CUSTOM
        raise InputError(
            f"{table.path}: {reader.unknown.total():,} of {reader.rows:,} rows have no label, or one that the model "
            f"lacks ({examples(reader.unknown)}). {task.describe_labels()}: name another column with --label_column"
            + ", or pass --labels_from generator"
            * can_derive
        )
    reader.finish(str(table.path), may_be_unlabelled=False)
    return gold
