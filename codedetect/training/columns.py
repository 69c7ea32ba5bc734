"""Reading the columns and the labels of whatever a user passes as a data set."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from datasets import ClassLabel, Dataset, IterableDataset

from ..errors import InputError, examples
from ..tasks import TASKS, sort_labels


def column_names(dataset: Any) -> list[str]:
    if isinstance(dataset, Dataset | pd.DataFrame):
        return list(dataset.column_names if isinstance(dataset, Dataset) else dataset.columns)
    if isinstance(dataset, IterableDataset):
        return list(dataset.column_names or next(iter(dataset)))
    first = dataset[0] if hasattr(dataset, "__len__") and len(dataset) else None
    if isinstance(first, str):
        raise InputError('pass texts as a data set: `Dataset.from_dict({"code": texts})`')
    return list(first) if isinstance(first, Mapping) else []


def as_dataset(dataset: Any) -> Dataset:
    if isinstance(dataset, Dataset | pd.DataFrame):
        return dataset if isinstance(dataset, Dataset) else Dataset.from_pandas(dataset)
    if not hasattr(dataset, "__len__"):
        raise InputError("a streamed data set must be tokenized already, and has no class counts: pass a Dataset")
    return Dataset.from_list([dict(dataset[index]) for index in range(len(dataset))])


def column(dataset: Any, *names: str) -> np.ndarray | None:
    """The first of these columns that the data set has."""
    if not (name := next((name for name in names if name in column_names(dataset)), None)):
        return None
    return as_dataset(dataset).select_columns(name).with_format("arrow")[:][name].to_numpy()


def _class_names(dataset: Any) -> list[str]:
    features = getattr(dataset, "features", None) or {}
    feature = features.get("label", features.get("labels"))
    return feature.names if isinstance(feature, ClassLabel) else []


def label_names(dataset: Any, earlier: list[str]) -> list[str]:
    """The classes of a model to build: those of the `earlier` model if they cover the data's, or else the data's."""
    if dataset is None or (values := column(dataset, "label", "labels")) is None:
        if earlier:
            return earlier
        raise InputError("to build a model from its name, pass a train_dataset with a `label` column")
    if names := _class_names(dataset) or (sort_labels(map(str, values)) if values.dtype.kind == "O" else []):
        return earlier if set(names) <= set(earlier) else names
    count = max(int(np.nanmax(values)) + 1, 2)
    if count == len(earlier):
        return earlier
    return list(TASKS["a"].labels) if count == 2 else [f"LABEL_{number}" for number in range(count)]


def label_ids(dataset: Any, config: Any) -> np.ndarray | None:
    """Each row's class as the model's number for it, or None if the rows are unlabelled."""
    values = column(dataset, "label", "labels")
    if values is None or (pd.isna(values) | (values == -1)).all():
        return None
    by_name = {name: number for number, name in config.id2label.items()}
    known: dict[Any, int] = {number: number for number in range(config.num_labels)} | by_name
    if by_name.keys() & (names := _class_names(dataset)):  # a `ClassLabel` may number the classes in another order
        values, known = pd.Series(values).map(dict(enumerate(names))).to_numpy(), by_name
    ids = pd.Series(values).map(known)
    if ids.isna().any():
        raise InputError(
            f"the data set has labels that the model lacks, such as {examples(pd.unique(values[ids.isna()]))}. "
            f"The model has 0 to {config.num_labels - 1}, or {examples(by_name, 12)}; `id2label=` names a new model's"
        )
    return ids.to_numpy(np.int64, copy=True)


def with_label_ids(dataset: Any, config: Any) -> Any:
    """A tokenized `Dataset` with its labels as the model's numbers, which is what a collator needs."""
    if not isinstance(dataset, Dataset) or (ids := label_ids(dataset, config)) is None:
        return dataset
    name = "label" if "label" in dataset.column_names else "labels"
    return dataset if np.all(column(dataset, name) == ids) else dataset.remove_columns(name).add_column(name, ids)
