"""Streaming the cells of a table, all as text, with a reader for each kind of file."""

from pathlib import Path

from .base import Reader, plain_name
from .delimited import Delimited
from .json import Json
from .parquet import Parquet
from .spreadsheet import Spreadsheet
from .text import COMPRESSIONS

__all__ = ["plain_name", "reader_for", "stem_of"]

_TEXT: dict[str, type[Reader]] = {
    **dict.fromkeys((".csv", ".tsv", ".txt"), Delimited),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), Json),
}
_READERS: dict[str, type[Reader]] = _TEXT | {".parquet": Parquet, ".pq": Parquet, ".xlsx": Spreadsheet}


def reader_for(path: Path) -> type[Reader] | None:
    if path.suffix.lower() in COMPRESSIONS:
        return _TEXT.get(path.with_suffix("").suffix.lower())
    return _READERS.get(path.suffix.lower())


def stem_of(path: Path) -> str:
    """`train` for both `train.csv` and `train.csv.gz`."""
    return (path.with_suffix("") if path.suffix.lower() in COMPRESSIONS else path).stem
