"""Parquet."""

import json
from itertools import count, islice
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from ...errors import InputError
from .base import Cells, HeaderScore


class Parquet:
    def __init__(self, path: Path, score: HeaderScore) -> None:
        self.path, schema = path, pq.read_schema(path)
        try:
            indexes = (schema.pandas_metadata or {}).get("index_columns", [])
            features = json.loads((schema.metadata or {}).get(b"huggingface", "{}")).get("info", {}).get("features", {})
            # `datasets` stores a ClassLabel column as numbers, and its names in the metadata.
            self.class_names = {
                column: {str(number): str(name) for number, name in enumerate(feature["names"])}
                for column, feature in features.items()
                if isinstance(feature, dict) and feature.get("_type") == "ClassLabel"
            }
        except ValueError, AttributeError, KeyError, TypeError:
            raise InputError(f"{path} cannot be read as Parquet: its metadata is damaged") from None
        # pandas stores an index of evenly spaced numbers in the metadata, and not as a column.
        self.ranges = {
            str(index["name"]): index
            for index in indexes
            if isinstance(index, dict) and index.get("name") not in (None, *schema.names)
        }
        self.header: list[str] = [*schema.names, *self.ranges]

    def cells(self, names: list[str]) -> Cells:
        numbers = count(1)
        indexes = {name: map(str, count(index["start"], index["step"])) for name, index in self.ranges.items()}
        stored = [name for name in names if name not in indexes]
        with pq.ParquetFile(self.path, buffer_size=1 << 20, pre_buffer=False) as file:
            for batch in file.iter_batches(256, columns=stored, use_threads=False):
                columns = [
                    list(islice(indexes[name], len(batch)))
                    if name in indexes
                    else batch[name].cast(pa.large_string()).fill_null("").to_pylist()
                    for name in names
                ]
                for row in zip(*columns, strict=True) if columns else [()] * len(batch):
                    yield f"row {next(numbers)}", row
