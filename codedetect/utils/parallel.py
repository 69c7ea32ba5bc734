"""Cutting work into chunks, and sharing it among the processor's cores."""

import os
import signal
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context, parent_process
from multiprocessing.process import BaseProcess
from threading import Thread
from typing import cast


def chunks[Job](
    items: Iterable[Job], rows: int, size: Callable[[Job], int], enough: int = 4_000_000
) -> Iterator[list[Job]]:
    """Lists of at most `rows` items, each of which ends once its text has `enough` characters."""
    chunk: list[Job] = []
    characters = 0
    for item in items:
        chunk.append(item)
        characters += size(item)
        if len(chunk) == rows or characters > enough:
            yield chunk
            chunk, characters = [], 0
    if chunk:
        yield chunk


def one_ahead[Job, Result](work: Callable[[Job], Result], jobs: Iterable[Job]) -> Iterator[Result]:
    """`map`, with a thread doing the next job while the caller uses the last result."""
    with ThreadPoolExecutor(1) as thread:
        yield from thread.map(work, jobs, buffersize=1)


def _start_worker() -> None:
    """Die at once on Ctrl-C, and when the parent does: a pool's workers would otherwise wait for ever."""

    def follow_parent() -> None:
        cast(BaseProcess, parent_process()).join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_DFL)
    Thread(target=follow_parent, daemon=True).start()


def ordered_map[Job, Result](
    work: Callable[[Job], Result], jobs: Iterable[Job], most: int, ahead: int = 4
) -> Iterator[Result]:
    """`map`, in up to `most` processes. Only `ahead` jobs for each are held at a time."""
    workers = min(most, os.process_cpu_count() or 1)
    if workers < 2:
        yield from map(work, jobs)
        return
    # A worker that is not forked imports everything again, which is a third of the time of a small scan.
    pool = ProcessPoolExecutor(workers, get_context("fork" if sys.platform == "linux" else None), _start_worker)
    try:
        yield from pool.map(work, jobs, buffersize=workers * ahead)
    finally:
        pool.shutdown(cancel_futures=True)
