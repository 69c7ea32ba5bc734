"""Make a labelled table from the history of git repositories."""

import argparse
from datetime import date
from pathlib import Path


def _day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a date such as 2022-11-30") from None


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("repositories", nargs="*", help="clones' folders, URLs, or owner/name on GitHub")
    parser.add_argument("-o", "--output", type=Path, default=Path("corpus.parquet"), help="default: %(default)s")
    parser.add_argument(
        "--human_before", type=_day, metavar="DATE", help="vouch for earlier files (default: 2021-06-01)"
    )
    parser.add_argument(
        "--human", action="append", default=[], metavar="REPOSITORY", help="vouch for this project at any date"
    )
    parser.add_argument("--max_files", type=int, help="per repository: of agents' files, and of each kind of human one")


def run(args: argparse.Namespace) -> None:
    from ..scan.corpus.command import corpus

    corpus(args)
