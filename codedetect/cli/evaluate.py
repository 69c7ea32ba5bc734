"""Score a model on a labelled file, and write a page of its errors."""

import argparse
from pathlib import Path

from .flags import add_label_flags, add_prediction_flags


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_prediction_flags(parser)
    add_label_flags(parser)
    parser.add_argument(
        "--by",
        action="append",
        metavar="COLUMN",
        help="give figures for each value of this column; may be repeated (default: generator and language). "
        "Figures by length are always given",
    )
    parser.add_argument("--json", action="store_true", help="print every figure as JSON")
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        default=Path("errors.html"),
        help="the page; the probabilities go beside it, as NAME.probabilities.csv (default: %(default)s)",
    )


def run(args: argparse.Namespace) -> None:
    from ..reports.evaluation import evaluate_file

    evaluate_file(args)
