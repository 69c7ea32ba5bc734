"""The benchmark's flags and output."""

import argparse
import json
import os
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from codedetect.recipes import CODEBERT, PAPER_RECIPES
from codedetect.runtime.devices import announce
from codedetect.training.parsing import parse_run
from codedetect.training.results import describe_machine
from codedetect.utils.terminal import print_table

from .commands import measure_commands, measure_scanning
from .growth import measure_growth
from .predicting import measure_predicting
from .processes import in_fresh_process
from .scaling import measure_scaling
from .training import measure_recipe, measure_users_model

WORK = (*(name for name in PAPER_RECIPES if name != "unweighted"), "stock", "predict")  # it costs what `weighted` does


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description="Time codedetect beside its rivals. Training flags, such as --data, go to every run.",
        allow_abbrev=False,
    )
    parser.add_argument("--model_name_or_path", default=CODEBERT, help="default: %(default)s")
    parser.add_argument("--only", nargs="+", choices=WORK, default=WORK, help="stock is a user's own stock model")
    parser.add_argument(
        "--rows", type=int, help="rows in a round (64; on a GPU 1,024): half for multiview, double to predict"
    )
    parser.add_argument("--rounds", type=int, default=3, help="how often to time each thing (default: %(default)s)")
    parser.add_argument("--compile", action="store_true", help="let the rival try torch.compile, which takes minutes")
    other = parser.add_argument_group("other tables").add_mutually_exclusive_group()
    other.add_argument("--scaling", nargs="+", type=int, metavar="ROWS", help="time each stage at these sizes")
    other.add_argument("--commands", action="store_true", help="time each command and call on small and large inputs")
    other.add_argument("--scan", nargs="+", type=Path, metavar="FOLDER", help="time scans of these folders")
    other.add_argument("--growth", type=int, metavar="INPUTS", help="time text handling on this many awkward inputs")
    return parser


def _measure(args: argparse.Namespace, flags: list[str], scratch: Path) -> Iterator[dict[str, Any]]:
    if args.growth or args.scan:
        yield from (
            measure_growth(args.growth, args.rounds, scratch)
            if args.growth
            else measure_scanning(args.scan, args.rounds)
        )
        return
    os.environ["CODEDETECT_CACHE"] = str(scratch / "cache")  # empty, so that `frozen` really runs its encoder
    # Shown several GPUs, the stock Trainer would spread a larger batch over all of them, while ours uses one.
    os.environ["CUDA_VISIBLE_DEVICES"] = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
    quiet = ["--disable_tqdm", "True", "--logging_strategy", "no", "--output_dir", str(scratch)]
    flags = ["--task", "a", "--num_train_epochs", "1", *quiet, "--model_name_or_path", args.model_name_or_path, *flags]
    training = parse_run(flags).training
    announce(training.device, training.resolved_precision, 1, "each recipe's own")
    print(json.dumps(describe_machine(training.device, 1, training.resolved_precision)), flush=True)
    sizes = args.rows or (64 if training.use_cpu else 1024), args.rounds
    if args.scaling:
        yield from measure_scaling(flags, args.scaling, args.rounds, scratch)
    elif args.commands:
        yield from in_fresh_process(measure_commands, flags, args.rounds, scratch)
    else:
        for work in args.only:
            if work in PAPER_RECIPES:
                yield from in_fresh_process(measure_recipe, flags, work, *sizes, args.compile)
            else:
                measure = measure_predicting if work == "predict" else measure_users_model
                yield from in_fresh_process(measure, flags, *sizes, args.compile)


def main(argv: Sequence[str]) -> None:
    args, flags = (parser := _parser()).parse_known_args(argv)
    if min(args.rounds, *(x for x in (args.rows, args.growth, *(args.scaling or [1])) if x is not None)) < 1:
        parser.error("sizes and rounds must be at least 1")
    if missing := [folder for folder in args.scan or () if not folder.exists()]:
        parser.error(f"{missing[0]} does not exist")
    if any(flag.partition("=")[0] in ("--recipe", "--config") for flag in flags):
        parser.error("choose the recipes with --only")
    entries = []
    with tempfile.TemporaryDirectory() as scratch:
        for entry in _measure(args, flags, Path(scratch)):
            print(json.dumps(entry, ensure_ascii=False), flush=True)
            entries.append(entry)
    header = list(dict.fromkeys(name for entry in entries for name in entry))
    if "stock's best" in header:  # too wide for a terminal
        for entry in entries:
            print_table([entry.pop("work"), ""], entry.items())
        return
    print_table(header, ([entry.get(name, "") for name in header] for entry in entries))
