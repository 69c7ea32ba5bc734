"""Arrow files in the cache that runs share. Each has a checksum beside it, so a damaged one is made again."""

from collections.abc import Callable, Iterable
from itertools import chain
from pathlib import Path

import pyarrow as pa
from datasets import Dataset

from ..utils.files import atomic, file_fingerprint
from ..utils.locks import take_turn


def is_whole(path: Path) -> bool:
    try:
        return path.with_suffix(".checksum").read_bytes() == file_fingerprint(path).encode()
    except OSError:
        return False


def write_entry(path: Path, tables: Iterable[pa.Table]) -> None:
    first = next(tables := iter(tables))
    # Given a path, the writer would leave the file open, and Windows cannot rename an open file.
    with atomic(path) as scratch, scratch.open("wb") as file, pa.ipc.new_stream(file, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table)
    with atomic(path.with_suffix(".checksum")) as scratch:
        scratch.write_bytes(file_fingerprint(path).encode())


def cached_dataset(path: Path, make_tables: Callable[[], Iterable[pa.Table]]) -> Dataset:
    """Map the entry at `path` into memory, after making it if no job has yet."""
    if not is_whole(path):
        with take_turn(path):
            if not is_whole(path):
                write_entry(path, make_tables())
    return Dataset.from_file(str(path))
