"""The table that `codedetect corpus` writes."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import xxhash

from ..errors import InputError

FORMAT = 1
_KEY = b"codedetect_corpus"
SCHEMA = pa.schema(
    {
        "code": pa.large_string(),
        "label": pa.int64(),
        **dict.fromkeys(("generator", "language", "repository", "owner", "commit", "path", "evidence"), pa.string()),
        "date": pa.date32(),
        "split": pa.string(),
    },
    metadata={_KEY: str(FORMAT)},
)


def owner_number(owner: str, count: int, seed: int = 0) -> int:
    """From 0 to `count` less one, and the same in every corpus."""
    return xxhash.xxh3_64_intdigest(owner.lower().encode(), seed) % count


def split_of(owner: str) -> str:
    return {0: "test", 1: "validation"}.get(owner_number(owner, 10), "train")


def is_corpus(path: Path) -> bool:
    """By its columns, so that one which was filtered and saved again still counts."""
    try:
        schema = pq.read_schema(path)
    except OSError, pa.ArrowException:
        return False
    if int((schema.metadata or {}).get(_KEY, FORMAT)) > FORMAT:
        raise InputError(f"{path} was written by a later codedetect: upgrade to read it")
    return {"owner", "split", "evidence"} <= set(schema.names)
