"""Scoring a file of predictions against a labelled file."""

from collections.abc import Mapping
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from .data.tables import Table
from .errors import InputError, examples
from .metrics import classification_metrics
from .tasks import TASKS, Task


def _read(table: Table) -> dict[str, tuple[str, str]]:
    """Label and language by ID."""
    rows: dict[str, tuple[str, str]] = {}
    repeated = []
    for record in table.records("id", "label", "language"):
        name = record["id"].strip()
        if name in rows:
            repeated.append(name)
        rows[name] = record["label"], record.get("language", "").strip()
    if repeated:
        raise InputError(f"{table.path} has {len(repeated):,} repeated IDs, such as {examples(repeated)}")
    return rows


def _guess_task(cells: set[str]) -> Task:
    """The subtask with the fewest labels among those that read the most of these."""
    return max(TASKS.values(), key=lambda t: (sum(t.parse_label(cell) is not None for cell in cells), -len(t.labels)))


def _parse(cells: list[str], task: Task, path: Path) -> np.ndarray:
    values = {cell: task.parse_label(cell) for cell in dict.fromkeys(cells)}
    if unknown := [cell for cell, value in values.items() if value is None]:
        raise InputError(
            f"{path} has unknown labels, such as {examples(unknown)}. {task.describe_labels()}; --task picks another"
        )
    return np.array([values[cell] for cell in cells])


def score_files(
    predictions: str | Path, gold: str | Path, task: str | None = None, columns: Mapping[str, str | None] | None = None
) -> dict[str, Any]:
    """`columns` renames the gold file's columns; the predictions may use either those names or the usual ones."""
    columns = columns or {}
    gold_table = Table(gold, columns, ["label", "id"] if columns.get("id") else ["label"])
    predicted_table = _open_predictions(predictions, columns)
    truth, guesses = _read(gold_table), _read(predicted_table)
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
    cells = [label for label, _ in truth.values()]
    chosen = TASKS[task] if task else _guess_task(set(cells))
    return {"task": chosen.name} | classification_metrics(
        _parse(cells, chosen, gold_table.path),
        _parse([guesses[name][0] for name in truth], chosen, predicted_table.path),
        chosen.labels,
        languages=[language for _, language in truth.values()],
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
