"""Predict each row of a file."""

import argparse
from pathlib import Path

from ..errors import InputError
from ..tasks import SUBMISSION_HEADERS
from .flags import add_prediction_flags


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_prediction_flags(parser)
    parser.add_argument(
        "-o", "--output", type=Path, default=Path("submission.csv"), help="a .csv or .tsv file (default: %(default)s)"
    )
    parser.add_argument("--probabilities", action="store_true", help="add a column p_<label> for each class")
    parser.add_argument(
        "--submission_header",
        choices=SUBMISSION_HEADERS,
        metavar="HEADER",
        help="ID,label, id,label, or ID,prediction for the organisers' scorer (default: the input's ID column, label)",
    )


def run(args: argparse.Namespace) -> None:
    from ..data.submission import check_output
    from ..data.tables import Table

    columns = {"code": args.code_column, "id": args.id_column}
    table = Table(args.file, columns, ["code", "id"] if args.id_column else ["code"])
    if args.output.exists() and args.output.samefile(table.path):
        raise InputError(f"{args.output} is the input file: choose another with -o")
    check_output(args.output)

    from ..detectors.predicting import predict_file

    predict_file(table, args)
