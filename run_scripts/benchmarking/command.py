"""The benchmark's flags and output."""

import argparse
import json
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from codedetect.recipes import CODEBERT
from codedetect.training.parsing import parse_run
from codedetect.training.results import describe_machine
from codedetect.utils.terminal import print_table

from .growth import measure_growth
from .ratios import measure_ratios
from .scaling import measure_scaling

WORK = ("multiview", "baseline", "weighted", "partial", "frozen", "predict")
_RIVALS = ("plain", "plain_float32", "sorted", "openvino")


def _ratio_row(entry: dict[str, Any]) -> list[str]:
    ratios = [f"{entry['ours'] / entry[name]:.2f}× ({entry[name]:.2f})" if name in entry else "" for name in _RIVALS]
    share = f"{entry['ceiling_share']:.0%} of {entry['ceiling_gflops']:.0f} GFLOP/s" if entry["ceiling_share"] else ""
    return [entry["work"], f"{entry['ours']:.2f}", *ratios, share]


def main(argv: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(
        description="Time codedetect beside plain Trainer scripts. Other flags, such as --data, go to every run.",
        allow_abbrev=False,
    )
    parser.add_argument("--model_name_or_path", default=CODEBERT, help="default: %(default)s")
    parser.add_argument("--only", nargs="+", choices=WORK, default=WORK)
    parser.add_argument("--rows", type=int, help="rows to train on, and half those to predict (128; on a GPU 4,096)")
    parser.add_argument("--seconds", type=float, default=12, help="how long to time each plain training run")
    parser.add_argument("--scaling", nargs="+", type=int, metavar="ROWS", help="time each stage at these sizes instead")
    parser.add_argument("--growth", type=int, metavar="INPUTS", help="time text handling on this many awkward inputs")
    args, flags = parser.parse_known_args(argv)
    if args.growth:
        with tempfile.TemporaryDirectory() as scratch:
            growth = list(measure_growth(args.growth, Path(scratch)))
        return print_table(list(growth[0]), (list(entry.values()) for entry in growth))
    flags += ["--model_name_or_path", args.model_name_or_path]
    training = parse_run(flags, "a").training
    training.announce()
    print(json.dumps(describe_machine(training.device, 1, training.resolved_precision)))
    entries = []
    with tempfile.TemporaryDirectory() as scratch:
        rows = args.rows or (128 if training.use_cpu else 4096)
        for entry in (
            measure_scaling(flags, args.scaling, Path(scratch))
            if args.scaling
            else measure_ratios(flags, args.only, rows, args.seconds, Path(scratch))
        ):
            print(json.dumps(entry), flush=True)
            entries.append(entry)
    if args.scaling:
        print_table(list(entries[0]), (list(entry.values()) for entry in entries))
    else:
        print_table(["work", "rows/s", *(f"against {name}" for name in _RIVALS), "ceiling"], map(_ratio_row, entries))
