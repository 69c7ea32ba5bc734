"""Checkpoints that are saved by the clock, and that count only once they are whole."""

import shutil
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from transformers import Trainer
from transformers.trainer_utils import rotate_checkpoints

from ..files import write_json

MARKER = "progress.json"  # written last


def checkpoint_folders(output: Path) -> list[Path]:
    """Oldest first."""
    steps = {path: path.name.removeprefix("checkpoint-") for path in output.glob("checkpoint-*")}
    return sorted((path for path in steps if steps[path].isdigit()), key=lambda path: int(steps[path]))


def last_whole_checkpoint(output: Path) -> Path | None:
    return next((path for path in reversed(checkpoint_folders(output)) if (path / MARKER).exists()), None)


def remove_checkpoint(folder: Path) -> None:
    (folder / MARKER).unlink(missing_ok=True)
    shutil.rmtree(folder)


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
            self.control.should_save |= self._save_clock.is_due(self.state.global_step, self.control.should_log)
        super()._maybe_log_save_evaluate(*args, **kwargs)

    def _save_checkpoint(self, model: Any, trial: Any) -> None:
        folder = Path(self.args.output_dir, f"checkpoint-{self.state.global_step}")
        started = time.monotonic()
        if self.args.should_save:
            (folder / MARKER).unlink(missing_ok=True)
        # Older checkpoints may go only after every process has written its part of this one.
        limit, self.args.save_total_limit = self.args.save_total_limit, None
        super()._save_checkpoint(model, trial)
        self.args.save_total_limit = limit
        progress = self.progress()
        self.accelerator.wait_for_everyone()
        if self.args.should_save:
            write_json(folder / MARKER, progress)
            rotate_checkpoints(
                output_dir=self.args.output_dir,
                save_total_limit=limit,
                best_model_checkpoint=self.state.best_model_checkpoint,
            )
        if self._save_clock:
            self._save_clock.restart(self.state.global_step, started - self._save_clock.started)

    def _save(self, output_dir: str | None = None, state_dict: Any = None) -> None:
        """As the Trainer's, without the pickle of the arguments."""
        if self.args.should_save:
            self.model.save_pretrained(output_dir or self.args.output_dir, state_dict=state_dict)
            self.processing_class.save_pretrained(output_dir or self.args.output_dir)
