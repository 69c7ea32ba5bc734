"""Training a recipe for a few steps on rows of full length, and the stock Trainer on the same rows."""

import math
from typing import Any, NamedTuple

from transformers import PrinterCallback

from ..training.assembly import load_splits, make_trainer
from ..training.building import build
from ..training.parsing import Run
from ..training.trainers.base import step_tokens
from .measuring import PeakMemory, StepTimer
from .stock import stock_trainer


class Training(NamedTuple):
    rows_per_second: float  # over all processes
    gigabytes: float  # of one process
    passed: bool  # whether the loss stayed finite


def _train(trainer: Any, warm_up: int) -> tuple[float, bool]:
    trainer.remove_callback(PrinterCallback)
    trainer.add_callback(timer := StepTimer(warm_up))
    loss = trainer.train().training_loss
    trainer.accelerator.free_memory()
    return timer.seconds_per_step, math.isfinite(loss)


def train_ours(run: Run, warm_up: int) -> Training:
    args = run.training
    with PeakMemory(args.device) as memory:
        trainer = make_trainer(run, load_splits(run), *build(run.training, run.task.labels))
        seconds, passed = _train(trainer, warm_up)
    frozen_pass = trainer.frozen_seconds / args.max_steps  # it runs before the first step, and serves them all
    return Training(args.step_batch_size / (seconds + frozen_pass), memory.gigabytes, passed)


def train_stock(run: Run, warm_up: int) -> Training:
    """It accumulates a step only if ours does too, in the largest batches that fit the same number of tokens."""
    args, rows = run.training, run.training.per_device_train_batch_size
    fitting = (args.max_step_tokens or step_tokens(args.device)) // (len(args.views) * run.training.max_length)
    if run.training.trainable_layers >= 0:  # frozen layers keep no activations
        fitting = rows
    micro_batch = max(size for size in range(1, max(fitting, 1) + 1) if rows % size == 0)
    with PeakMemory(args.device) as memory:
        seconds, passed = _train(stock_trainer(run, micro_batch), warm_up)
    return Training(args.step_batch_size / seconds, memory.gigabytes, passed)
