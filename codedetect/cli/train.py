"""Train, evaluate and write a submission, as the run scripts do."""

import argparse
from collections.abc import Sequence


def train(argv: Sequence[str], task: str | None = None) -> None:
    """Run the training command. `task` is the calling script's subtask."""
    from ..runtime.tuning import tune_process
    from ..training import run
    from ..training.parsing import parse_run
    from ..training.sweeping import train_sweep

    tune_process()
    parsed = parse_run(argv, task)
    if parsed.seeds or parsed.all_folds:
        train_sweep(parsed)
    else:
        run.train(parsed)


def run(args: argparse.Namespace) -> None:
    train(args.flags)
