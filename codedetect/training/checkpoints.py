"""Checkpoints that are saved by the clock, and that count only once they are whole."""

import shutil
import time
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


class CheckpointTrainer(Trainer):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._saved_at = time.monotonic()

    def progress(self) -> dict[str, Any]:
        """What a checkpoint's marker holds. Called on every process."""
        return {}

    def _run_epoch(self, **kwargs: Any) -> None:
        if self.state.global_step < self.state.max_steps:  # resumed at its last step, the Trainer would take one more
            super()._run_epoch(**kwargs)

    def _maybe_log_save_evaluate(self, *args: Any, **kwargs: Any) -> None:
        due = torch.tensor(float(time.monotonic() - self._saved_at > 60 * self.args.save_minutes))
        if self.args.world_size > 1:  # clocks differ, and all must save together
            due = self.accelerator.reduce(due.to(self.args.device), "sum")
        self.control.should_save |= bool(due)
        super()._maybe_log_save_evaluate(*args, **kwargs)

    def _save_checkpoint(self, model: Any, trial: Any) -> None:
        folder = Path(self.args.output_dir, f"checkpoint-{self.state.global_step}")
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
        self._saved_at = time.monotonic()

    def _save(self, output_dir: str | None = None, state_dict: Any = None) -> None:
        """As the Trainer's, without the pickle of the arguments."""
        if self.args.should_save:
            self.model.save_pretrained(output_dir or self.args.output_dir, state_dict=state_dict)
            self.processing_class.save_pretrained(output_dir or self.args.output_dir)
