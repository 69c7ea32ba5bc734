"""Score predictions against labels."""

import argparse
import json

from ..tasks import CUSTOM, TASKS
from .flags import add_label_flags


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("predictions")
    parser.add_argument("gold")
    parser.add_argument("--json", action="store_true", help="print every figure as JSON")
    parser.add_argument(
        "--task", type=str.lower, choices=[*TASKS, CUSTOM], help="default: the smallest that has the gold labels"
    )
    parser.add_argument("--id_column", help="the IDs' column, if not `id`")
    add_label_flags(parser)


def run(args: argparse.Namespace) -> None:
    from ..data.scoring import score_files
    from ..utils.terminal import print_metrics

    columns = {"id": args.id_column, "label": args.label_column, "language": args.language_column}
    metrics = score_files(args.predictions, args.gold, args.task, columns, args.labels_from)
    if args.json:
        print(json.dumps(metrics, indent=1))
    else:
        print_metrics("Own labels" if metrics["task"] == CUSTOM else f"Subtask {metrics['task'].upper()}", metrics)
