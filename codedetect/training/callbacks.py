"""The callbacks that every trainer adds: running totals, timed checkpoints, and the epoch for samplers."""

import time
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import TrainerCallback

from ..metrics import Counts, macro_f1_of
from ..utils.files import read_json, write_json
from .checkpoints import MARKER, SaveClock, remove_old_checkpoints


class EpochSetter(TrainerCallback):
    """Resuming in several processes, the Trainer wraps the sampler too deeply to tell it the epoch."""

    def on_epoch_begin(self, args: Any, state: Any, control: Any, train_dataloader: Any = None, **_: Any) -> None:
        for target in (train_dataloader, getattr(train_dataloader, "dataset", None)):
            if target is not None and hasattr(target, "set_epoch"):
                target.set_epoch(int(state.epoch or 0))


class _Totals:
    """Sums over training steps: of each loss term, and a confusion matrix of the training predictions."""

    def __init__(self, steps: int = 0, terms: Any = (), confusion: Any = 0) -> None:
        self.steps, self.terms, self.confusion = steps, dict(terms), confusion

    def add(self, steps: int, terms: dict[str, float], confusion: np.ndarray) -> None:
        self.steps += steps
        self.terms |= {name: self.terms.get(name, 0.0) + value for name, value in terms.items()}
        self.confusion = (self.confusion + confusion).tolist()

    def means(self) -> dict[str, float]:
        return {name: total / self.steps for name, total in self.terms.items()}


class Tally(TrainerCallback):
    """Keeps the loss terms and the training predictions on the device, and reads them only to log or to save."""

    def __init__(self, accelerator: Any) -> None:
        self.accelerator = accelerator
        self.start_from(None, None)

    def start_from(self, checkpoint: Any, args: Any) -> None:
        """Begin a run, with the totals that a checkpoint holds if it is resumed."""
        self._terms: Counter[str] = Counter()
        self._confusion: Tensor | None = None
        self._steps, self._rates, self._clock = 0, dict[str, float](), time.perf_counter()
        self.whole, self.recent, self.seconds = _Totals(), _Totals(), 0.0
        if isinstance(checkpoint, str | Path) and Path(checkpoint, MARKER).exists():
            saved = read_json(Path(checkpoint, MARKER))
            for totals in (saved["whole"], saved["recent"]):
                if not isinstance(totals["terms"], dict):  # up to 0.2.0 they were a list, or 0 before the first step
                    names = ["classification", *(f"kl_{view}" for view in args.views[1:])]
                    names += ["contrastive"] * bool(args.contrastive_weight) + ["l2"]
                    totals["terms"] = zip((f"loss_{name}" for name in names), totals["terms"] or (), strict=False)
            self.whole, self.recent = _Totals(**saved["whole"]), _Totals(**saved["recent"])
            self.seconds = saved["seconds"]

    def add_term(self, name: str, value: Tensor) -> None:
        self._terms[name] += value.detach()  # type: ignore[assignment]

    def add_predictions(self, labels: Tensor, logits: Tensor) -> None:
        classes = logits.shape[1]
        if self._confusion is None:
            self._confusion = labels.new_zeros(classes, classes)
        self._confusion.view(-1).index_add_(0, labels * classes + logits.argmax(1), torch.ones_like(labels))

    def _collect(self) -> None:
        """Add up what all processes have seen since the last call. Every process must call this."""
        if self._confusion is None:
            return
        terms: Any = list(self._terms.values())
        sums = dict(zip(self._terms, self.accelerator.reduce(torch.stack(terms), "mean").tolist(), strict=True))
        confusion = np.array(self.accelerator.reduce(self._confusion, "sum").tolist())
        for totals in (self.whole, self.recent):
            totals.add(self._steps, sums, confusion)
        self._terms, self._confusion, self._steps = Counter(), None, 0

    def take_recent(self) -> dict[str, float]:
        """The mean of each loss term since the last log, and the learning rates of the last step."""
        self._collect()
        recent, self.recent = self.recent, _Totals()
        return recent.means() | self._rates

    def state(self) -> dict[str, Any]:
        self._collect()
        return {"whole": vars(self.whole), "recent": vars(self.recent), "seconds": self.seconds}

    def summary(self) -> dict[str, Any]:
        """Means over the whole of training, with dropout on. The time leaves out evaluating and saving."""
        self._collect()
        confusion = np.array(self.whole.confusion)
        return {
            "samples": int(confusion.sum()),
            "seconds": self.seconds,
            "samples_per_second": float(confusion.sum() / self.seconds),
            **self.whole.means(),
            "macro_f1": float(macro_f1_of(Counts.of(confusion))),
            "confusion": self.whole.confusion,
        }

    def on_optimizer_step(self, args: Any, state: Any, control: Any, optimizer: Any = None, **_: Any) -> None:
        groups = optimizer.param_groups
        self._rates = {f"learning_rate_{group['part']}": group["lr"] for group in groups if "part" in group}

    def on_step_end(self, *_: Any, **__: Any) -> None:
        self._steps += 1
        self.seconds += time.perf_counter() - self._clock
        self._restart_clock()

    def _restart_clock(self, *_: Any, **__: Any) -> None:
        self._clock = time.perf_counter()

    on_train_begin = on_evaluate = on_save = _restart_clock


class TimedCheckpoints(TrainerCallback):
    """Saves every `save_minutes`, and marks each checkpoint once all processes have written their parts of it.

    It also takes over `save_total_limit`, because older checkpoints may go only after that, and timed ones must not
    evict those that the user asked for.
    """

    def __init__(self, accelerator: Any, tally: Tally) -> None:
        self.accelerator, self.tally = accelerator, tally
        self.asked: tuple[int | None, bool] | None = None

    def _mean(self, value: float) -> float:
        return self.accelerator.reduce(torch.tensor(value, device=self.accelerator.device), "mean").item()

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self.clock = SaveClock(args.save_minutes, state.global_step, self._mean if args.world_size > 1 else None)
        if not state.is_hyper_param_search:  # a search saves in folders of its own
            self.asked = self.asked or (args.save_total_limit, args.save_only_model)
            args.save_total_limit = None

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if self.asked is None:
            return
        is_due = self.clock.is_due(state.global_step, control.should_log)
        # Under the strategy `best`, a step that evaluates saves only if it is the best.
        self.is_timed = not (control.should_save or (args.save_strategy == "best" and control.should_evaluate))
        self.elapsed = time.monotonic() - self.clock.started
        args.save_only_model = self.asked[1] and not is_due
        control.should_save |= is_due
        if control.should_save and args.should_save:
            Path(args.output_dir, f"checkpoint-{state.global_step}", MARKER).unlink(missing_ok=True)

    on_epoch_end = on_step_end

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if self.asked is None:
            return
        marker = self.tally.state() | {"timed": self.is_timed, "only_model": args.save_only_model}
        self.accelerator.wait_for_everyone()
        if args.should_save:
            write_json(Path(args.output_dir, f"checkpoint-{state.global_step}", MARKER), marker)
            spared = [path for path in (args.resume_from_checkpoint, state.best_model_checkpoint) if path]
            remove_old_checkpoints(Path(args.output_dir), self.asked[0], spared)
        if not args.save_only_model:
            self.clock.restart(state.global_step, self.elapsed)

    def on_train_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if self.asked is not None:
            (args.save_total_limit, args.save_only_model), self.asked = self.asked, None
