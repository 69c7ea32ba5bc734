"""A run's splits, checked and cached as `datasets.Dataset`s with the columns id, code, label and language."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal
from unittest.mock import patch

import datasets
import numpy as np
from datasets import Dataset, Features, Value
from datasets.exceptions import DatasetGenerationError

from ..errors import InputError, examples, first_line
from ..files import cache_dir, code_fingerprint, file_fingerprint, fingerprint
from ..hub.reach import why_unreachable
from ..tasks import OFFICIAL_DATA, Task
from .labels import UNLABELLED, LabelReader
from .layouts import find_files
from .sampling import fold_numbers, sample
from .tables import Record, Table, find_columns

_FEATURES = Features(id=Value("string"), code=Value("large_string"), label=Value("int64"), language=Value("string"))


def option(default: Any, text: str) -> Any:
    return field(default=default, metadata={"help": text})


@dataclass
class DataArguments:
    data: str | None = option(None, f"A folder in the Hub's or Kaggle's layout, or a Hub ID (else {OFFICIAL_DATA}).")
    train_file: str | None = option(None, "Parquet, CSV, TSV or JSON Lines.")
    validation_file: str | None = option(None, "Scored after training.")
    test_file: str | None = option(None, "Predicted into submission.csv, and scored if it has labels.")
    code_column: str | None = option(None, "The snippets' column, if not `code`.")
    label_column: str | None = option(None, "The labels' column, if not `label`.")
    id_column: str | None = option(None, "The IDs' column, if not `id`.")
    labels_from: Literal["checked", "label", "generator"] = option(
        "checked", "By default the label column, which must agree with the generator column."
    )
    max_train_samples: int | None = option(None, "Train on a random sample of this size.")
    max_eval_samples: int | None = option(None, "Validate on a random sample of this size.")
    human_share: float | None = option(None, "Drop machine rows of train and validation until this share is human.")
    fold: int | None = option(None, "Validate on this fold of the training file, from 0, and train on the others.")
    folds: int = option(5, "How many folds, each with the file's class mix.")
    hold_out_language: str | None = option(
        None, "Validate on this language of the training file, and train on the rest."
    )
    sample_seed: int = option(42, "Seeds the samples and folds, so that runs with another --seed see the same rows.")

    def __post_init__(self) -> None:
        for name in ("max_train_samples", "max_eval_samples"):
            if getattr(self, name) is not None and getattr(self, name) < 1:
                raise InputError(f"--{name} must be at least 1")
        if self.human_share is not None and not 0 < self.human_share < 1:
            raise InputError("--human_share must lie between 0 and 1")
        if self.fold is not None and (self.folds < 2 or not 0 <= self.fold < self.folds or self.hold_out_language):
            raise InputError("--fold must be from 0 to --folds less one, and cannot go with --hold_out_language")
        if self.holds_out and self.validation_file:
            raise InputError(
                "--fold and --hold_out_language validate on the training file: leave out --validation_file"
            )

    @property
    def holds_out(self) -> bool:
        return self.fold is not None or bool(self.hold_out_language)

    @property
    def columns(self) -> dict[str, str | None]:
        return {"code": self.code_column, "label": self.label_column, "id": self.id_column}


@dataclass
class Source:
    """Rows not yet read."""

    name: str  # a file's name or a Hub ID, never a path
    fingerprint: str
    id_header: str
    records: Iterable[Record]


@dataclass
class Split:
    source: Source
    rows: Dataset
    fingerprint: str  # of the rows, after sampling

    def _column(self, name: str) -> Any:
        return self.rows.select_columns(name).with_format("arrow")[:][name]

    @cached_property
    def labels(self) -> np.ndarray:
        return self._column("label").to_numpy()

    @cached_property
    def languages(self) -> list[str]:
        return self._column("language").to_pylist()

    @property
    def is_labelled(self) -> bool:
        return self.rows[0]["label"] != UNLABELLED

    def stripped(self) -> "Split":
        key = fingerprint(self.fingerprint, "stripped")
        rows = self.rows.map(lambda row: {"code": row["code"].strip()}, new_fingerprint=key, keep_in_memory=True)
        return Split(self.source, rows, key)


def find_sources(task: Task, args: DataArguments, download: bool = True) -> dict[str, Source]:
    """With `download` off, a Hub data set that can be reached gives no sources: only failures are of interest."""
    given = {"train": args.train_file, "validation": args.validation_file, "test": args.test_file}
    folder = args.data if args.data and Path(args.data).expanduser().is_dir() else None
    sources = {}
    if not folder and (args.data or not any(given.values())):
        name = args.data or OFFICIAL_DATA
        if Path(name).is_file():
            raise InputError(f"--data takes a folder, and {name} is a file: pass it with --train_file")
        reason = why_unreachable(name, "dataset")
        if not reason and not download:
            return {}
        sources = _hub_sources(name, reason, task, args)
    for split, path in find_files(task.name, folder, given).items():
        table = Table(path, args.columns, _required(split, args))
        sources[split] = Source(path.name, file_fingerprint(path), table.id_header, table)
    if "train" not in sources:
        raise InputError(f"no training file{f' in {args.data}' if args.data else ''}: pass --train_file")
    return sources | ({"validation": sources["train"]} if args.holds_out else {})


def _required(split: str, args: DataArguments) -> list[str]:
    if split in ("train", "validation"):
        return ["code", "generator" if args.labels_from == "generator" else "label"]
    return ["code", "id"] if args.id_column else ["code"]


def _hub_sources(name: str, reason: str | None, task: Task, args: DataArguments) -> dict[str, Source]:
    try:
        with ExitStack() as offline:
            if reason:  # an earlier download may still be in the cache; without this, `datasets` retries for minutes
                offline.enter_context(patch("datasets.config.HF_HUB_OFFLINE", True))
                offline.enter_context(patch("huggingface_hub.constants.HF_HUB_OFFLINE", True))
            by_subtask = name == OFFICIAL_DATA or (
                not reason and task.name.upper() in datasets.get_dataset_config_names(name)
            )
            loaded = datasets.load_dataset(name, task.name.upper() if by_subtask else None)
    except (OSError, ValueError) as error:
        raise InputError(
            f"the data set {name} cannot be loaded ({reason or first_line(error)}): "
            "pass a local folder with --data, or a file with --train_file"
        ) from None

    def records(rows: Dataset, columns: dict[str, str]) -> Iterator[Record]:
        for number, row in enumerate(rows):
            cells = {role: "" if row[column] is None else str(row[column]) for role, column in columns.items()}
            yield {"id": str(number)} | cells

    sources = {}
    for split in loaded.keys() & {"train", "validation", "test"}:
        rows = loaded[split]
        try:
            columns = find_columns(rows.column_names, args.columns, _required(split, args))
        except InputError as error:
            raise InputError(f"{name} {error}") from None
        sources[split] = Source(name, rows._fingerprint, columns.get("id", "id"), records(rows, columns))
    return sources


def load_split(split: str, source: Source, task: Task, args: DataArguments) -> Split:
    def checked_rows() -> Iterator[dict[str, Any]]:
        labels = LabelReader(task, args.labels_from)
        for record in source.records:
            yield {
                "id": record["id"],
                "code": record["code"],
                "label": labels.read(record.get("label", ""), record.get("generator", "")),
                "language": record.get("language", "").strip(),
            }
        labels.finish(source.name, may_be_unlabelled=split in ("test", "submission"))

    origin = "train" if split == "validation" and args.holds_out else split
    key = fingerprint(source.fingerprint, origin, task.name, args.columns, args.labels_from)
    try:
        rows = Dataset.from_generator(
            checked_rows, _FEATURES, str(cache_dir("rows")), fingerprint=fingerprint(key, code_fingerprint("data"))
        )
    except DatasetGenerationError as error:
        raise error.__cause__ or error from None
    whole = Split(source, rows, key)
    limit = {"train": args.max_train_samples, "validation": args.max_eval_samples}.get(split)
    if split in ("test", "submission") or not (limit or args.human_share or args.holds_out):
        return whole
    chosen = (
        np.flatnonzero(_held_out(whole, args) == (split == "validation")) if args.holds_out else np.arange(len(rows))
    )
    if not len(chosen):
        raise InputError(
            f"--fold or --hold_out_language leaves no {split} rows. "
            f"The languages are {examples(sorted(set(whole.languages)), 12)}"
        )
    chosen = chosen[sample(whole.labels[chosen], limit, args.human_share, args.sample_seed)]
    return Split(source, rows.select(chosen, keep_in_memory=True), fingerprint(key, chosen.tolist()))


def _held_out(split: Split, args: DataArguments) -> np.ndarray:
    if args.hold_out_language:
        return np.array([language.lower() == args.hold_out_language.lower() for language in split.languages])
    return fold_numbers(split.labels, args.folds, args.sample_seed) == args.fold
