"""Train, evaluate and write a submission, as the run scripts do."""

import argparse
from collections.abc import Sequence


def train(argv: Sequence[str], task: str | None = None) -> None:
    """Run the training command. `task` is the calling script's subtask."""
    from ..runtime.tuning import tune_process
    from ..training import run
    from ..training.parsing import parse_run

    tune_process()
    run.train(parse_run(argv, task))


def run(args: argparse.Namespace) -> None:
    train(args.flags)
