"""Upload a checkpoint and its model card to the Hub."""

import argparse
from pathlib import Path

from ..errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("checkpoint", type=Path, help="a run's folder")
    parser.add_argument("hub_id", help="such as your-name/detector")
    parser.add_argument("--private", action="store_true", help="create the repository as private")
    parser.add_argument("--revision", help="the branch to commit to")


def run(args: argparse.Namespace) -> None:
    from ..detectors.detector import Detector
    from ..hub.push import checkpoint_files, push
    from ..runs.stored import sweep_members

    if members := sweep_members(args.checkpoint):
        raise InputError(f"{args.checkpoint} holds several runs: push them one by one, beginning with {members[0]}")
    checkpoint_files(args.checkpoint)

    from ..runtime.devices import announce
    from ..runtime.tuning import tune_process

    tune_process()
    announce("cpu", "float32", 1, "one row, to check the checkpoint")
    Detector.from_pretrained(args.checkpoint, "cpu", "float32").predict(["x = 1"])
    print(f"Pushed to {push(args.checkpoint, args.hub_id, args.private, args.revision)}")
