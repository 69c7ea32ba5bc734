"""Running each measurement in a fresh process, so that none warms or tunes another."""

import multiprocessing
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from typing import Any

Measure = Callable[..., Iterable[dict[str, Any]]]


def _entries(measure: Measure, *args: Any) -> list[dict[str, Any]]:
    with redirect_stdout(sys.stderr):
        return list(measure(*args))


def in_fresh_process(measure: Measure, *args: Any) -> list[dict[str, Any]]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_entries, measure, *args).result()
