"""The Trainer that runs use: the loss, the schedule and the checkpoints together, with logging and evaluation."""

import math
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tqdm.auto import tqdm

from ..files import read_json
from ..inference import Rows, probabilities, rows_per_chunk, view_logits
from ..metrics import macro_f1_of
from ..processes import shared
from .checkpoints import MARKER, CheckpointTrainer
from .evaluation import DetectionMetric
from .objective import ObjectiveTrainer
from .preparing import Prepared
from .schedule import ScheduleTrainer


@dataclass
class Totals:
    """Running sums over training steps. Checkpoints hold them, so a resumed run reports the whole."""

    steps: int = 0
    terms: Any = field(default=0.0)
    confusion: Any = field(default=0)

    def add(self, terms: np.ndarray, confusion: np.ndarray, steps: int) -> None:
        self.steps += steps
        self.terms = (self.terms + terms).tolist()
        self.confusion = (self.confusion + confusion).tolist()


def _as_it_is(rows: Rows) -> Rows:
    return rows


class DetectionTrainer(ObjectiveTrainer, ScheduleTrainer, CheckpointTrainer):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, data_collator=_as_it_is, **kwargs)
        self.whole, self.recent = Totals(), Totals()
        self.seconds = 0.0  # in the training loop, less evaluation and saving
        self._clock = time.perf_counter()

    def _get_collator_with_removed_columns(self, data_collator: Any, description: str | None = None) -> Any:
        return data_collator

    def floating_point_ops(self, inputs: Rows) -> int:
        return 0  # the stock estimate assumes a padded tensor

    def train(self, resume_from_checkpoint: str | None = None, **kwargs: Any) -> Any:
        if resume_from_checkpoint:
            saved = read_json(Path(resume_from_checkpoint, MARKER))
            self.whole, self.recent = Totals(**saved["whole"]), Totals(**saved["recent"])
            self.seconds += saved["seconds"]
        self._clock = time.perf_counter()
        return super().train(resume_from_checkpoint, **kwargs)

    def _maybe_log_save_evaluate(self, *args: Any, **kwargs: Any) -> None:
        self.seconds += time.perf_counter() - self._clock
        super()._maybe_log_save_evaluate(*args, **kwargs)
        self._clock = time.perf_counter()

    def _tally(self) -> None:
        tallies = self.take_tallies()
        self.whole.add(*tallies)
        self.recent.add(*tallies)

    def _mean_terms(self, totals: Totals) -> dict[str, float]:
        return {name: total / totals.steps for name, total in zip(self.factors, totals.terms, strict=True)}

    def progress(self) -> dict[str, Any]:
        self._tally()
        return {"whole": vars(self.whole), "recent": vars(self.recent), "seconds": self.seconds}

    def log(self, logs: dict[str, float], start_time: float | None = None) -> None:
        if "loss" in logs:
            self._tally()
            logs, self.recent = logs | self._mean_terms(self.recent), Totals()
        super().log(logs, start_time)

    def summary(self) -> dict[str, Any]:
        """Means over the whole of training, with dropout on, as the rows went by."""
        self._tally()
        confusion = np.array(self.whole.confusion)
        return {
            "steps": self.state.global_step,
            "batch_size": self.args.step_batch_size,
            "samples": int(confusion.sum()),
            "seconds": self.seconds,
            "samples_per_second": float(confusion.sum() / self.seconds),
            **self._mean_terms(self.whole),
            "macro_f1": float(macro_f1_of(confusion)),
            "confusion": self.whole.confusion,
            # An fp16 step that overflows is skipped, and its gradient norm is not a number that JSON can hold.
            "history": [
                {name: value for name, value in entry.items() if math.isfinite(value)}
                for entry in self.state.log_history
            ],
        }

    def view_logits(self, dataset: Prepared) -> np.ndarray:
        """[rows, views, classes], in order, on every process."""
        limit = self.args.batch_limit
        size = max(rows_per_chunk(self.args.device), limit.rows) * self.args.world_size
        indices = range(len(dataset))
        quiet = self.args.disable_tqdm or not self.is_world_process_zero()
        return np.concatenate(
            [
                shared(
                    lambda mine: view_logits(self.model, dataset.__getitems__(mine), limit),
                    indices[start : start + size],
                )
                for start in tqdm(indices[::size], "Evaluating", leave=False, disable=quiet)
            ]
        )

    def measure(self, logits: np.ndarray, labels: np.ndarray, languages: list[str] | None = None) -> dict[str, Any]:
        """The metrics, with the classification loss of the original view."""
        device = self.args.device
        losses, weights = self.classification_loss(
            torch.tensor(logits[:, 0]).to(device), torch.tensor(labels).to(device)
        )
        metrics = DetectionMetric(list(self.model.config.id2label.values())).compute(
            predictions=probabilities(logits), references=labels, languages=languages
        )
        total = weights.sum().clamp(min=1e-12)
        loss = float(losses.sum() / total)
        margin = 1.96 * float((losses - loss * weights).norm() / total)  # the standard error of a ratio of sums
        return metrics | {"loss": loss, "loss_interval": [loss - margin, loss + margin]}

    def evaluate(
        self, eval_dataset: Prepared | None = None, ignore_keys: Any = None, metric_key_prefix: str = "eval"
    ) -> dict[str, float]:
        dataset = eval_dataset or self.eval_dataset
        measured = self.measure(self.view_logits(dataset), dataset.labels)
        metrics = {f"{metric_key_prefix}_{name}": value for name, value in measured.items() if isinstance(value, float)}
        self.log(metrics)
        self.control: Any = self.callback_handler.on_evaluate(self.args, self.state, self.control, metrics)
        return metrics
