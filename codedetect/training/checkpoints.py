"""Checkpoints that are saved by the clock, and that count only once they are whole."""

import shutil
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from transformers import Trainer

from ..errors import InputError
from ..files import read_json, real_path, write_json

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
    except (InputError, FileNotFoundError):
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


class CheckpointTrainer(Trainer):
    _save_clock: SaveClock | None = None
    _is_due = _is_asked_for = False

    def _mean_over_processes(self, value: float) -> float:
        return self.accelerator.reduce(torch.tensor(value, device=self.args.device), "mean").item()

    def progress(self) -> dict[str, Any]:
        """What a checkpoint's marker holds. Called on every process."""
        return {}

    def _run_epoch(self, **kwargs: Any) -> None:
        if self._save_clock is None:
            mean = self._mean_over_processes if self.args.world_size > 1 else None
            self._save_clock = SaveClock(self.args.save_minutes, self.state.global_step, mean)
        # Resuming in several processes, the Trainer wraps the sampler too deeply to tell it the epoch.
        kwargs["train_dataloader"].set_epoch(kwargs["epoch"])
        if self.state.global_step < self.state.max_steps:  # resumed at its last step, the Trainer would take one more
            super()._run_epoch(**kwargs)

    def _maybe_log_save_evaluate(self, *args: Any, **kwargs: Any) -> None:
        if self._save_clock:
            self._is_due = self._save_clock.is_due(self.state.global_step, self.control.should_log)
        is_best = self.args.save_strategy == "best" and self.control.should_evaluate  # it then saves only if it is
        self._is_asked_for = self.control.should_save or is_best
        self.control.should_save |= self._is_due
        super()._maybe_log_save_evaluate(*args, **kwargs)

    def _save_checkpoint(self, model: Any, trial: Any) -> None:
        folder = Path(self.args.output_dir, f"checkpoint-{self.state.global_step}")
        started = time.monotonic()
        if self.args.should_save:
            (folder / MARKER).unlink(missing_ok=True)
        # Older checkpoints may go only after every process has written its part of this one.
        args = self.args
        asked = args.save_total_limit, args.save_only_model
        args.save_total_limit = None
        args.save_only_model = only_model = args.save_only_model and not self._is_due
        super()._save_checkpoint(model, trial)
        args.save_total_limit, args.save_only_model = asked
        progress = self.progress() | {"timed": not self._is_asked_for, "only_model": only_model}
        self.accelerator.wait_for_everyone()
        if self.args.should_save:
            write_json(folder / MARKER, progress)
            named = [path for path in (args.resume_from_checkpoint, self.state.best_model_checkpoint) if path]
            remove_old_checkpoints(folder.parent, args.save_total_limit, named)
        if self._save_clock and not only_model:
            self._save_clock.restart(self.state.global_step, started - self._save_clock.started)

    def _save(self, output_dir: str | None = None, state_dict: Any = None) -> None:
        """As the Trainer's, without the pickle of the arguments."""
        if self.args.should_save:
            self.model.save_pretrained(output_dir or self.args.output_dir, state_dict=state_dict)
            self.processing_class.save_pretrained(output_dir or self.args.output_dir)
