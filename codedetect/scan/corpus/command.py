"""`codedetect corpus`."""

import argparse
from datetime import date

from ...data.corpus_format import is_corpus
from ...errors import InputError
from ...utils.locks import claim_file
from ...utils.terminal import print_table
from .build import Tally, build_corpus
from .labelling import HUMAN_BEFORE, Rules
from .repositories import Repository, locate

_SPLITS = ("train", "validation", "test")


def print_tally(tally: Tally) -> None:
    kinds = sorted({evidence for evidence, _ in tally.kept})
    print_table(
        ("evidence", *_SPLITS), ((kind, *(f"{tally.kept[kind, split]:,}" for split in _SPLITS)) for kind in kinds)
    )
    if tally.left_out:
        print(f"Left out: {tally.reasons}.")


def corpus(args: argparse.Namespace) -> None:
    output = args.output
    if output.suffix.lower() != ".parquet" or output.is_dir():
        raise InputError(f"a corpus is a Parquet file, so -o must end in .parquet, and not be {output}")
    if output.exists() and not is_corpus(output):
        raise InputError(f"{output} exists and is not a corpus: choose another name with -o")
    if not args.repositories and not args.human:
        raise InputError("name at least one repository")
    if args.max_files is not None and args.max_files < 1:
        raise InputError("--max_files must be at least 1")
    human_before: date = args.human_before or HUMAN_BEFORE
    vouched = dict.fromkeys(map(locate, args.human), True)
    repositories: dict[Repository, bool] = dict.fromkeys(map(locate, args.repositories), False) | vouched
    jobs = [
        (repository, Rules(human_before, is_vouched, args.max_files)) for repository, is_vouched in repositories.items()
    ]
    with claim_file(output):
        tally = build_corpus(jobs, output)
    print_tally(tally)
    print(f"Wrote {tally.kept.total():,} files to {output}")
