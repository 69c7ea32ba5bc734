"""A model's figures for each value of a column, and by the snippets' length."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ..data.formats import plain_name
from ..data.tables import Table
from ..errors import InputError, examples
from ..metrics import STATISTICS, Counts, absent_classes

LENGTH = "length"
_LINES = (1, 10, 20, 40, 80, 160)  # where each band of lengths starts
_BLANK = "(empty)"


class Grouping(NamedTuple):
    values: list[str]
    places: np.ndarray  # of each row's value among them


def find_group_columns(table: Table, names: Sequence[str] | None) -> dict[str, str]:
    """Map each name that `--by` gave to the file's column. `length` needs none."""
    if names is None:
        return {role: table.columns[role] for role in ("generator", "language") if role in table.columns}
    found = {}
    for name in names:
        matches = [x for x in table.header if x == name] or [
            x for x in table.header if plain_name(x) == plain_name(name)
        ]
        if len(matches) > 1:
            raise InputError(f"--by {name}: {table.path} has several such columns ({examples(matches)})")
        if matches or name in table.columns:
            found[name] = matches[0] if matches else table.columns[name]
        elif plain_name(name) != LENGTH:
            raise InputError(f"--by {name}: {table.path} has no such column. It has {examples(table.header, 12)}")
    return found


def _by_value(cells: Iterable[str]) -> Grouping:
    """The commonest value comes first. Spellings that differ only in letter case are one value, named by the first."""
    seen: dict[str, tuple[int, str]] = {}
    names = (cell.strip() or _BLANK for cell in cells)
    places = np.fromiter((seen.setdefault(name.casefold(), (len(seen), name))[0] for name in names), np.int64)
    order, values = np.argsort(-np.bincount(places), kind="stable"), [name for _, name in seen.values()]
    return Grouping([values[place] for place in order], order.argsort()[places])


def group_by(table: Table, column: str) -> Grouping:
    return _by_value(cell for (cell,) in table.column_values([column]))


def group_by_length(table: Table) -> Grouping:
    lines = np.fromiter((record["code"].strip().count("\n") + 1 for record in table.records("code")), np.int64)
    names = [f"{low} to {high - 1} lines" for low, high in pairwise(_LINES)]
    return Grouping([*names, f"{_LINES[-1]} lines or more"], np.digitize(lines, _LINES) - 1)


def break_down(grouping: Grouping, gold: np.ndarray, predicted: np.ndarray, classes: int) -> dict[str, dict[str, Any]]:
    ends = np.bincount(grouping.places, minlength=len(grouping.values)).cumsum()
    figures = {}
    for value, rows in zip(grouping.values, np.split(grouping.places.argsort(), ends[:-1]), strict=True):
        if len(rows):
            counts = Counts.of_rows(gold[rows], predicted[rows], classes)
            scores = {name: float(STATISTICS[name](counts)) for name in ("accuracy", "macro_f1")}
            figures[value] = {"rows": len(rows), **scores, "absent_classes": absent_classes(counts)}
    return figures
