"""Flags that several commands share."""

import argparse


def _class_mix(text: str) -> dict[str, float]:
    try:
        return {name.strip(): float(share) for name, share in (pair.split("=") for pair in text.split(","))}
    except ValueError:
        raise argparse.ArgumentTypeError("write it as name=share,name=share") from None


def add_prediction_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", help="Parquet, CSV, TSV, JSON or .xlsx; text may be compressed")
    parser.add_argument(
        "--model",
        required=True,
        action="append",
        help="a run's folder, a Hub ID, or any sequence classifier. For an ensemble, repeat the flag or name the "
        "folder of --seeds or --fold all",
    )
    parser.add_argument(
        "--class_mix", type=_class_mix, help="the rows' known class shares, such as human=0.49,qwen=0.1"
    )
    parser.add_argument("--precision", choices=["auto", "float32", "bf16", "fp16"], help="default: the checkpoint's")
    parser.add_argument("--revision", help="a Hub model's branch, tag or commit")
    parser.add_argument("--code_column", help="the snippets' column, if not `code`")
    parser.add_argument("--id_column", help="the IDs' column, if not `id`")


def add_label_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--label_column", help="the labels' column, if not `label`")
    parser.add_argument(
        "--labels_from",
        choices=["checked", "label", "generator"],
        default="checked",
        help="by default the label column, which must agree with the generator column",
    )
    parser.add_argument("--language_column", help="the languages' column, if not `language`")
