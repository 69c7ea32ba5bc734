"""Predict each row of a file."""

import argparse
from pathlib import Path

from ..errors import InputError
from ..tasks import SUBMISSION_HEADERS


def _class_mix(text: str) -> dict[str, float]:
    try:
        return {name.strip(): float(share) for name, share in (pair.split("=") for pair in text.split(","))}
    except ValueError:
        raise argparse.ArgumentTypeError("write it as name=share,name=share") from None


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", help="Parquet, CSV, TSV, JSON or .xlsx; text may be compressed")
    parser.add_argument("--model", required=True, help="a run's folder, a Hub ID, or any sequence classifier")
    parser.add_argument(
        "-o", "--output", type=Path, default=Path("submission.csv"), help="a .csv or .tsv file (default: %(default)s)"
    )
    parser.add_argument("--probabilities", action="store_true", help="add a column p_<label> for each class")
    parser.add_argument(
        "--class_mix", type=_class_mix, help="the rows' known class shares, such as human=0.49,qwen=0.1"
    )
    parser.add_argument("--code_column", help="the snippets' column, if not `code`")
    parser.add_argument("--id_column", help="the IDs' column, if not `id`")
    parser.add_argument(
        "--submission_header",
        choices=SUBMISSION_HEADERS,
        metavar="HEADER",
        help="ID,label, id,label, or ID,prediction for the organisers' scorer (default: the input's ID column, label)",
    )
    parser.add_argument("--precision", choices=["auto", "float32", "bf16", "fp16"], help="default: the checkpoint's")
    parser.add_argument("--revision", help="a Hub model's branch, tag or commit")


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
