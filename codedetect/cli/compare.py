"""Set finished runs side by side, each against the first."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("first", metavar="RUN", help="a run's folder, its results.json, or the folder of a sweep")
    parser.add_argument("others", metavar="RUN", nargs="+", help="runs that were scored on the same rows")
    parser.add_argument(
        "--split",
        choices=["validation", "test", "test_stripped"],
        help="default: validation, or test if no run has a validation split",
    )
    parser.add_argument("--json", action="store_true", help="print the figures as JSON")


def run(args: argparse.Namespace) -> None:
    from ..reports.comparison import compare_runs

    compare_runs([args.first, *args.others], args.split, args.json)
