"""Checkpoints that are saved by the clock, and that count only once they are whole."""

import shutil
import time
from collections.abc import Callable
from pathlib import Path

from ..errors import InputError
from ..utils.files import read_json, real_path

MARKER = "progress.json"  # written last


def checkpoint_folders(output: Path) -> list[Path]:
    """Oldest first."""
    found = output.glob("checkpoint-*")
    return sorted((path for path in found if path.name.removeprefix("checkpoint-").isdecimal()), key=step_of)


def step_of(folder: Path) -> int:
    return int(folder.name.removeprefix("checkpoint-"))


def _marked(folder: Path, name: str) -> bool:
    try:
        return bool(read_json(folder / MARKER, {}).get(name))
    except InputError, FileNotFoundError:
        return False


def is_timed(folder: Path) -> bool:
    """Whether only the clock asked for it."""
    return _marked(folder, "timed")


def is_resumable(folder: Path) -> bool:
    return (folder / MARKER).exists() and not _marked(folder, "only_model")


def remove_checkpoint(folder: Path) -> None:
    (folder / MARKER).unlink(missing_ok=True)
    shutil.rmtree(folder)


def remove_old_checkpoints(output: Path, limit: int | None, spared: list[str]) -> None:
    """Keep the last `limit` that the user asked for, counting the `spared`, and the timed ones that resuming needs."""
    folders = checkpoint_folders(output)
    kept = [folder for folder in folders if real_path(folder) in {real_path(Path(name)) for name in spared}]
    asked = [folder for folder in folders if not is_timed(folder)]
    others = [folder for folder in asked if folder not in kept]
    kept += others[-max(limit - (len(asked) - len(others)), 1) :] if limit else others
    kept += [folder for folder in folders if is_resumable(folder)][-1:]
    kept += [folder for folder in folders[-2:] if is_timed(folder)]  # the last may be written again at an epoch's end
    for folder in set(folders) - set(kept):
        remove_checkpoint(folder)


class SaveClock:
    """Tells when the next timed checkpoint is due.

    Several processes must save at the same step, but comparing their clocks makes each wait for its GPU. So they
    compare them only when they wait anyway, and agree on the step at which the time should be up. `mean` averages a
    number over the processes, and is None for a single process, which simply reads its clock.
    """

    def __init__(self, minutes: float, step: int, mean: Callable[[float], float] | None) -> None:
        self.seconds, self.mean = 60 * minutes, mean
        self.started, self.first_step = time.monotonic(), step
        self.due_step: float | None = None

    def is_due(self, step: int, waits_anyway: bool) -> bool:
        elapsed, steps = time.monotonic() - self.started, step - self.first_step
        if not steps:
            return False
        if self.mean is None:
            return elapsed > self.seconds
        if self.due_step is None or waits_anyway:
            self.due_step = self.first_step + steps * self.seconds / max(self.mean(elapsed), 1e-9)
        return step >= self.due_step

    def restart(self, step: int, elapsed_before_saving: float) -> None:
        """After a save, expect the same pace as before it."""
        if self.mean is not None:
            self.due_step = step + (step - self.first_step) * self.seconds / max(self.mean(elapsed_before_saving), 1e-9)
        self.started, self.first_step = time.monotonic(), step
