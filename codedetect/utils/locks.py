"""Keeping two jobs from writing to one place. The system releases a lock when its process ends, however it ends."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from ..errors import InputError
from .files import LOCK_SUFFIX, real_path


def _lock(path: Path) -> FileLock:
    return FileLock(path, mode=0o666)  # so that another user of a shared folder can take over a killed job's file


@contextmanager
def _held(lock: FileLock) -> Iterator[None]:
    try:
        yield
    finally:
        with suppress(OSError):  # safe while it is held: filelock retries on a file that has lost its name
            Path(lock.lock_file).unlink()
        lock.release()


@contextmanager
def _exclusive(lock_file: Path, output: Path, flag: str) -> Iterator[None]:
    missing = [folder for folder in lock_file.parents if not folder.exists()]
    try:
        lock_file.parent.mkdir(parents=True, exist_ok=True)
        (lock := _lock(lock_file)).acquire(blocking=False)
    except Timeout:
        raise InputError(f"another job is writing to {output}: wait for it, or choose another with {flag}") from None
    except OSError as error:
        raise InputError(f"{output} cannot be written ({error.strerror}): choose another with {flag}") from None
    try:
        with _held(lock):
            yield
    finally:
        with suppress(OSError):  # a job that wrote nothing leaves no empty folders
            for folder in missing:
                folder.rmdir()


@contextmanager
def claim_folder(folder: Path) -> Iterator[None]:
    """Hold an output folder for this job, and raise at once if another job holds it."""
    if real_path(folder).is_file():
        raise InputError(f"--output_dir {folder} is a file")
    with _exclusive(real_path(folder) / LOCK_SUFFIX, folder, "--output_dir"):
        yield


@contextmanager
def claim_file(path: Path | None) -> Iterator[None]:
    """The same for an output file. Standard output, a device and a pipe need no lock."""
    if path is None or (path.exists() and not path.is_file()):
        yield
        return
    real = real_path(path)
    with _exclusive(real.with_name(f".{real.name}{LOCK_SUFFIX}"), path, "-o"):
        yield


@contextmanager
def take_turn(entry: Path) -> Iterator[None]:
    """Hold an entry of the cache, which jobs share, waiting for any job that holds it now."""
    entry.parent.mkdir(parents=True, exist_ok=True)
    lock = _lock(entry.with_name(f".{entry.name}{LOCK_SUFFIX}"))
    try:
        lock.acquire(timeout=2)
    except Timeout:
        print(f"Waiting for another job that is using {entry}", file=sys.stderr)
        lock.acquire()
    with _held(lock):
        yield
