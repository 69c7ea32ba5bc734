"""Writing files whole, and naming things by their content."""

import errno
import json
import os
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import xxhash

from ..errors import InputError, first_line

LOCK_SUFFIX = ".codedetect-lock"


def real_path(path: Path) -> Path:
    """As `Path.resolve`, whose answer to a loop of links depends on Python's version."""
    try:
        return Path(os.path.realpath(path, strict=True))
    except OSError as error:
        if error.errno == errno.ELOOP:
            raise InputError(f"{path} is a link that leads back to itself") from None
        return Path(os.path.realpath(path))


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the name `path` only if the block finishes. A link keeps its target."""
    if path.exists() and not path.is_file():  # a device or a pipe must be written to, not replaced
        yield path
        return
    path = real_path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_json(path: Path, value: Any) -> None:
    with atomic(path) as scratch:
        scratch.write_text(json.dumps(value, indent=1) + "\n", encoding="utf-8")


def read_json(path: Path, fields: Mapping[str, Any] | None = None) -> Any:
    """With `fields`, the value must be an object that has those keys, with values of those types."""
    try:
        value = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is damaged: {first_line(error)}") from None
    if fields is not None and not (
        isinstance(value, dict) and all(key in value and isinstance(value[key], kind) for key, kind in fields.items())
    ):
        raise InputError(f"{path} is damaged: it is not what codedetect wrote there")
    return value


def fingerprint(*values: Any) -> str:
    return xxhash.xxh3_64_hexdigest(json.dumps(values, sort_keys=True, default=str).encode())


def file_fingerprint(*paths: Path) -> str:
    digest = xxhash.xxh3_64()
    for path in paths:
        with path.open("rb") as file:
            while block := file.read(1 << 20):
                digest.update(block)
    return digest.hexdigest()


def code_fingerprint(*folders: str) -> str:
    """Fingerprint parts of this package, so that a cache never outlives the code that filled it."""
    root = Path(__file__).parents[1]
    return file_fingerprint(
        root / "tasks.py", *sorted(path for name in folders for path in root.glob(f"{name}/**/*.py"))
    )


def cache_dir(kind: str) -> Path:
    return Path(os.environ.get("CODEDETECT_CACHE") or Path.home() / ".cache" / "codedetect") / kind
