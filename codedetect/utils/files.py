"""Writing files whole, and naming things by their content."""

import errno
import json
import os
import uuid
from collections.abc import Iterable, Iterator, Mapping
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


def check_replaceable(output: Path, marks: Iterable[bytes]) -> None:
    """Refuse an `-o` that cannot be written, or that would replace a file whose start has none of these marks."""
    if output.is_dir():
        raise InputError(f"-o takes a file's name, and {output} is a folder")
    if output.is_file():
        with output.open("rb") as file:
            start = file.read(4096)
        if start.strip() and not any(mark in start for mark in marks):
            raise InputError(
                f"{output} exists, and this command did not write it: choose another with -o, or delete it"
            )
    folder = next(parent for parent in output.absolute().parents if parent.exists())
    if not (folder.is_dir() and os.access(output if output.exists() else folder, os.W_OK)):
        raise InputError(f"{output} cannot be written: choose another with -o")


def write_text(path: Path, text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=1) + "\n")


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
