"""How many operations one training step sends to the pretend accelerator, beside the stock model on the same rows.

python tests/counting_operations.py TRAINING_FLAGS...
"""

import gc
import json
import sys

import pretend_accelerator

from codedetect.device_check.speed import OurTraining
from codedetect.device_check.stock import StockTraining, Tuning
from codedetect.recipes import PAPER_RECIPES
from codedetect.training.assembly import load_splits
from codedetect.training.parsing import parse_run


def operations_per_step(flags):
    """What a second step adds, views and allocations included. The stock model takes a step in one pass."""
    counts = {}
    for recipe in PAPER_RECIPES:
        run = parse_run(
            [*flags, "--task", "a", "--recipe", recipe, "--num_train_epochs", "1", "--precision", "float32"]
        )
        batch, pool = run.training.step_batch_size, load_splits(run)["train"].rows
        (stock := StockTraining(run)).model.tune(Tuning(batch))
        for name, contender in ("ours", OurTraining(run)), ("stock", stock):
            totals = []
            for rows in (2, batch, 2 * batch):  # the first only makes the optimiser's state
                contender(pool.take(rows))
                totals.append(pretend_accelerator.OPERATIONS.total())
            counts.setdefault(recipe, {})[name] = (totals[2] - totals[1]) - (totals[1] - totals[0])
    return counts


if __name__ == "__main__":
    pretend_accelerator.install()
    gc.freeze()
    print(json.dumps(operations_per_step(sys.argv[1:])))
