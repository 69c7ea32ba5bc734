"""Training a recipe for a few steps on rows of full length, and the stock Trainer on the same rows."""

import math
from typing import Any, NamedTuple

from transformers import PrinterCallback

from ..benchmark.measuring import PeakMemory, StepTimer
from ..benchmark.plain import stock_trainer
from ..training import backbone
from ..training.arguments import Run
from ..training.assembly import load_splits, make_trainer
from ..training.objective import step_tokens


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
        trainer = make_trainer(run, load_splits(run), *backbone.build(run))
        frozen_pass = trainer.seconds / args.max_steps  # it runs before the first step, and is shared among them all
        seconds, passed = _train(trainer, warm_up)
    return Training(args.step_batch_size / (seconds + frozen_pass), memory.gigabytes, passed)


def train_stock(run: Run, warm_up: int) -> Training:
    """It accumulates a step only if ours does too, in the largest batches that fit the same number of tokens."""
    args, rows = run.training, run.training.per_device_train_batch_size
    fitting = (args.max_step_tokens or step_tokens(args.device)) // (len(args.views) * run.model.max_length)
    if run.model.trainable_layers >= 0:  # frozen layers keep no activations
        fitting = rows
    micro_batch = max(size for size in range(1, max(fitting, 1) + 1) if rows % size == 0)
    with PeakMemory(args.device) as memory:
        seconds, passed = _train(stock_trainer(run, micro_batch), warm_up)
    return Training(args.step_batch_size / seconds, memory.gigabytes, passed)
