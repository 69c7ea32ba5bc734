"""Writing predictions so that an interrupted job continues, and the final name never holds a partial file."""

import csv
import io
import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from ..utils.files import read_json, real_path, write_json

_HEADER = re.compile(rb'(?i)(?!code\b)("[^"]*"|[^,\t]*)[,\t](label|prediction)([,\t]"?p_.*)?')


def submission_header(id_column: str, chosen: str | None) -> list[str]:
    """The names of the first two columns: those of `--submission_header`, or the input's ID column and `label`."""
    return chosen.split(",") if chosen else [id_column, "label"]


def check_output(path: Path) -> None:
    if (path.exists() and not path.is_file()) or path.suffix.lower() not in (".csv", ".tsv"):
        raise InputError(f"cannot write {path}: the output must be a .csv or .tsv file")
    if path.exists():
        with path.open("rb") as file:
            first = file.readline(1 << 16).strip()
        if first and not _HEADER.fullmatch(first):
            raise FileExistsError(f"{path} exists, and is not an earlier submission: choose another with -o")


class SubmissionWriter:
    """Appends to a hidden file beside `path`. `job` names the input and the model: only the same job continues.

    A prediction is written as its number, or as its name if `names` are given.
    """

    def __init__(
        self,
        path: Path,
        job: str,
        header: Sequence[str],
        probability_labels: Sequence[str] = (),
        names: Sequence[str] = (),
    ) -> None:
        check_output(path)
        self.separator = "\t" if path.suffix.lower() == ".tsv" else ","
        path = real_path(path)  # a link keeps its target
        path.parent.mkdir(parents=True, exist_ok=True)
        self.path, self.with_probabilities = path, bool(probability_labels)
        self.partial = path.with_name(f".{path.name}.partial")
        self.journal = path.with_name(f".{path.name}.progress")
        self.names = names
        header = [*header, *(f"p_{name}" for name in probability_labels)]
        self.job = [job, *header]
        self.rows_done = 0
        saved: dict[str, Any] = {}
        with suppress(InputError, FileNotFoundError):  # without a sound journal, the job starts again
            saved = read_json(self.journal, {"rows": int, "bytes": int}) if self.partial.exists() else {}
        if saved.get("job") == self.job and saved["bytes"] <= self.partial.stat().st_size:
            os.truncate(self.partial, saved["bytes"])  # drops a batch that was cut off half-written
            self.rows_done = saved["rows"]
        else:
            self.journal.unlink(missing_ok=True)
            self.partial.write_bytes(b"")
            self._append([header])

    def _append(self, rows: Iterable[Sequence[object]]) -> None:
        text = io.StringIO()
        csv.writer(text, delimiter=self.separator, lineterminator="\n").writerows(rows)
        with self.partial.open("ab") as file:
            file.write(text.getvalue().encode())
            file.flush()
            os.fsync(file.fileno())
            write_json(self.journal, {"job": self.job, "rows": self.rows_done, "bytes": file.tell()})

    def write(self, ids: Sequence[str], probabilities: np.ndarray) -> None:
        self.rows_done += len(ids)
        self._append(
            [name, self.names[label] if self.names else label, *(row if self.with_probabilities else ())]
            for name, label, row in zip(ids, probabilities.argmax(1).tolist(), probabilities.tolist(), strict=True)
        )

    def finish(self) -> None:
        self.partial.replace(self.path)
        self.journal.unlink()


def read_probabilities(path: Path, classes: int) -> np.ndarray:
    """`[rows, classes]`, from a .csv submission that has them."""
    columns = range(2, 2 + classes)
    return pd.read_csv(path, usecols=columns, dtype=float, lineterminator="\n").to_numpy()
