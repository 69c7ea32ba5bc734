"""Making several runs in turn. A sweep resumes by leaving out the finished ones, and each run resumes by itself."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path

from ..errors import InputError


class Job(ABC):
    """One run of a sweep."""

    folder: Path

    @property
    @abstractmethod
    def is_finished(self) -> bool: ...

    @abstractmethod
    def launch(self) -> str | None:
        """Carry out the run. Return why it failed if the others can still be made, and raise if they cannot."""


def run_sweep(jobs: Sequence[Job], say: Callable[[str], object]) -> None:
    waiting, failures = [job for job in jobs if not job.is_finished], 0
    if len(waiting) < len(jobs):
        say(f"{len(jobs) - len(waiting)} of {len(jobs)} runs had finished, and are kept.")
    for number, job in enumerate(waiting, 1):
        title, start = f"[{number}/{len(waiting)}] {job.folder.name}", time.monotonic()
        say(f"{title}: starting")
        problem = job.launch()
        say(f"{title}: failed: {problem}" if problem else f"{title}: done in {time.monotonic() - start:.0f} s")
        failures += bool(problem)
    if failures:
        raise InputError(f"{failures} of {len(waiting)} runs failed; the same command retries only those")
