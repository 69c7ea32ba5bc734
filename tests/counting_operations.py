"""How many operations one training step sends to the pretend accelerator, beside the stock model on the same rows.

python tests/counting_operations.py TRAINING_FLAGS...
"""

import json
import sys

import pretend_accelerator

from codedetect.device_check.speed import OurTraining
from codedetect.device_check.stock import StockTraining, Tuning
from codedetect.recipes import PAPER_RECIPES
from codedetect.training.assembly import load_splits
from codedetect.training.parsing import parse_run


def operations_per_step(flags):
    """Views and allocations count too, and so does each trainer's start. The stock model takes a step in one pass."""
    counts = {}
    for recipe in PAPER_RECIPES:
        run = parse_run(
            [*flags, "--task", "a", "--recipe", recipe, "--num_train_epochs", "1", "--precision", "float32"]
        )
        batch, pool = run.training.step_batch_size, load_splits(run)["train"].rows
        (stock := StockTraining(run)).model.tune(Tuning(batch))
        for name, contender in ("ours", OurTraining(run)), ("stock", stock):
            contender(pool.take(2))  # the first step also makes the optimiser's state
            before = pretend_accelerator.OPERATIONS.total()
            contender(pool.take(batch))
            counts.setdefault(recipe, {})[name] = pretend_accelerator.OPERATIONS.total() - before
    return counts


if __name__ == "__main__":
    pretend_accelerator.install()
    print(json.dumps(operations_per_step(sys.argv[1:])))
