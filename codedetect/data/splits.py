"""A run's splits, checked and cached as `datasets.Dataset`s with the columns id, code, label and language."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import xxhash
from datasets import Dataset
from datasets.utils import tqdm

from ..errors import InputError, examples
from ..tasks import CUSTOM, Task
from ..utils.files import cache_dir, code_fingerprint, fingerprint
from ..utils.parallel import chunks
from .arguments import DataArguments
from .cache import cached_dataset
from .corpus_format import owner_number
from .ids import check_ids
from .labels import UNLABELLED, LabelReader, label_of
from .sampling import fold_numbers, sample
from .sources import Source

_SCHEMA = pa.schema({"id": pa.string(), "code": pa.large_string(), "label": pa.int64(), "language": pa.string()})


@dataclass
class Split:
    source: Source
    rows: Dataset
    fingerprint: str  # of the rows, after sampling
    positions: np.ndarray | None = None  # of the rows in their source, if they are only some of them

    def _column(self, name: str) -> Any:
        return self.rows.select_columns(name).with_format("arrow")[:][name]

    @cached_property
    def labels(self) -> np.ndarray:
        return self._column("label").to_numpy()

    @cached_property
    def languages(self) -> list[str]:
        return self._column("language").to_pylist()

    @property
    def content(self) -> str:
        """Names the snippets and their labels, in order, whichever file or flags they came from."""
        digest = xxhash.xxh3_64(self.labels.astype("<i8").tobytes())
        for batch in self.rows.select_columns("code").iter(1000):
            digest.update(b"".join(xxhash.xxh3_64_digest(code.encode()) for code in batch["code"]))
        return digest.hexdigest()

    @property
    def is_labelled(self) -> bool:
        return self.rows[0]["label"] != UNLABELLED

    def check_ids(self) -> None:
        check_ids(lambda: (cell for part in self._column("id").chunks for cell in part.to_pylist()), self.source.name)

    def stripped(self) -> Split:
        key = fingerprint(self.fingerprint, "stripped")
        rows = self.rows.map(lambda row: {"code": row["code"].strip()}, new_fingerprint=key, keep_in_memory=True)
        return Split(self.source, rows, key)


def load_split(split: str, source: Source, task: Task, args: DataArguments) -> Split:
    def checked_rows() -> Iterator[dict[str, Any]]:
        labels = LabelReader(task, args.labels_from)
        for record in source.records:
            yield {
                "id": record["id"],
                "code": record["code"],
                "label": labels.read(label_of(record, task), record.get("generator", "")),
                "language": record.get("language", "").strip(),
            }
        labels.finish(source.name, may_be_unlabelled=split in ("test", "submission"))

    def tables() -> Iterator[pa.Table]:
        rows = tqdm(checked_rows(), f"Reading {source.name}", unit=" rows", delay=1)
        return (pa.Table.from_pylist(chunk, _SCHEMA) for chunk in chunks(rows, 1000, lambda row: len(row["code"])))

    origin = "train" if split == "validation" and args.holds_out else split
    key = fingerprint(
        source.fingerprint, origin, task.labels if task.name == CUSTOM else task.name, args.columns, args.labels_from
    )
    rows = cached_dataset(cache_dir("rows") / f"{fingerprint(key, code_fingerprint('data', 'text'))}.arrow", tables)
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
    return Split(source, rows.select(chosen, keep_in_memory=True), fingerprint(key, chosen.tolist()), chosen)


def _held_out(split: Split, args: DataArguments) -> np.ndarray:
    if args.hold_out_language:
        return np.array([language.lower() == args.hold_out_language.lower() for language in split.languages])
    if owners := split.source.owners:
        return np.array([owner_number(owner, args.folds, seed=1 + args.sample_seed) == args.fold for owner in owners])
    return fold_numbers(split.labels, args.folds, args.sample_seed) == args.fold
