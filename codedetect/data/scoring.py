"""Scoring a file of predictions against a labelled file."""

import shlex
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError, examples
from ..metrics import classification_metrics
from ..tasks import CUSTOM, TASKS, Task, sort_labels
from .ids import check_ids
from .labels import LabelReader, custom_task, label_of
from .tables import Record, Table

_WIDEST = 200  # columns that are searched for IDs


def _read(table: Table) -> dict[str, Record]:
    records = list(table.records("id", "label", "language", "generator"))
    check_ids(lambda: (record["id"] for record in records), table.path)
    return {record["id"].strip(): record for record in records}


def _check_join_by_position(gold: Table, predicted_ids: set[str]) -> None:
    """The gold file has no ID column. Refuse it if another column could be one, with IDs other than the positions."""
    others = [
        name for name in gold.header[:_WIDEST] if name not in gold.columns.values() and gold.header.count(name) == 1
    ]
    matched: dict[str, set[str]] = {name: set() for name in others}
    moved = set()
    for position, cells in enumerate(gold.column_values(others) if others else ()):
        for name, cell in zip(others, map(str.strip, cells), strict=True):
            if cell in predicted_ids:
                matched[name].add(cell)
            if cell != str(position):
                moved.add(name)
    for name in others:
        if name in moved and matched[name] == predicted_ids:
            raise InputError(
                f"{gold.path} has no ID column, but its column {name!r} holds the predictions' IDs. If they came from "
                f"it, pass --id_column {shlex.quote(name)}; if they only count rows, predict again with that flag"
            )


def _guess_task(cells: set[str]) -> Task:
    """The subtask with the fewest labels among those that read the most of these."""
    return max(TASKS.values(), key=lambda t: (sum(t.parse_label(cell) is not None for cell in cells), -len(t.labels)))


def _is_own(cells: list[str]) -> bool:
    """Whether gold labels are the user's own, and not a subtask's with a slip in it: several rows fit no subtask."""
    task = _guess_task(set(cells))
    misfits = sum(count for cell, count in Counter(cells).items() if cell.strip() and task.parse_label(cell) is None)
    return misfits > 0.05 * len(cells)


def _parse(cells: list[str], task: Task, path: Path) -> np.ndarray:
    values = {cell: task.parse_label(cell) for cell in dict.fromkeys(cells)}
    if unknown := [cell for cell, value in values.items() if value is None]:
        raise InputError(
            f"{path} has unknown labels, such as {examples(unknown)}. {task.describe_labels()}; --task picks another"
        )
    return np.array([values[cell] for cell in cells])


def score_files(
    predictions: str | Path,
    gold: str | Path,
    task: str | None = None,
    columns: Mapping[str, str | None] | None = None,
    labels_from: str = "checked",
) -> dict[str, Any]:
    """`columns` renames the gold file's columns; the predictions may use either those names or the usual ones."""
    columns = columns or {}
    origin = "generator" if labels_from == "generator" else "label"
    gold_table = Table(gold, columns, [origin, *(role for role in ("id", "language") if columns.get(role))])
    predicted_table = _open_predictions(predictions, columns)
    truth, guesses = _read(gold_table), _read(predicted_table)
    if "id" not in gold_table.columns:
        _check_join_by_position(gold_table, set(guesses))
    problems = [
        f"{len(ids):,} {kind} IDs, such as {examples(ids)}"
        for kind, ids in (
            ("missing", [name for name in truth if name not in guesses]),
            ("extra", [name for name in guesses if name not in truth]),
        )
        if ids
    ]
    if problems:
        counted = "" if "id" in gold_table.columns else f" ({gold} has no ID column, so its rows count from 0)"
        raise InputError(f"{predictions} has {', and '.join(problems)}{counted}")
    guessed = {record["label"] for record in guesses.values()}
    by_name = any(record.get("label_name") in guessed for record in truth.values())
    cells = [record.get("label_name" if by_name else "label", "") for record in truth.values()]
    chosen = TASKS[task] if task in TASKS else _guess_task(set(cells))
    is_foreign = any(chosen.parse_label(cell) is None for cell in {*cells, *guessed}) and origin == "label"
    if task == CUSTOM or (
        not task and is_foreign and set(sort_labels(guessed)) & set(sort_labels(cells)) and _is_own(cells)
    ):
        if not set(sort_labels(guessed)) & set(sort_labels(cells)):
            raise InputError(f"{gold} has none of the predicted labels, which are {examples(sorted(guessed))}")
        chosen = custom_task([*cells, *guessed], gold)
    else:
        cells = [label_of(record, chosen) for record in truth.values()]
    if origin == "label":
        _parse(cells, chosen, gold_table.path)
    reader = LabelReader(chosen, labels_from)
    labels = [reader.read(cell, row.get("generator", "")) for cell, row in zip(cells, truth.values(), strict=True)]
    reader.finish(str(gold), may_be_unlabelled=False)
    return {"task": chosen.name} | classification_metrics(
        np.array(labels),
        _parse([guesses[name]["label"] for name in truth], chosen, predicted_table.path),
        chosen.labels,
        languages=[record.get("language", "").strip() for record in truth.values()],
    )


def _open_predictions(path: str | Path, columns: Mapping[str, str | None]) -> Table:
    """A submission has the input's ID column or `ID`, and then `label` or `prediction`."""
    tables = {}
    for label, name in product((columns.get("label"), "label", "prediction"), (columns.get("id"), None)):
        with suppress(InputError):
            if label and label not in tables:
                tables[label] = Table(path, {"id": name, "label": label}, ["id", "label"])
    if list(tables) == ["label", "prediction"] and _read(tables["label"]) != _read(tables["prediction"]):
        raise InputError(f"{path} has a label and a prediction column that differ: keep only the predictions")
    return next(iter(tables.values()), None) or Table(path, {}, ["id", "label"])
