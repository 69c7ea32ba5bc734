"""`codedetect evaluate`: predict a labelled file, score it, and write the page of errors."""

import argparse
import json
import sys
from itertools import islice
from pathlib import Path
from typing import Any

from ..data.gold import Gold, read_gold
from ..data.submission import check_output, read_probabilities
from ..data.tables import Table
from ..errors import InputError
from ..metrics import classification_metrics
from ..utils.files import check_replaceable
from ..utils.terminal import print_groups, print_metrics
from .breakdown import LENGTH, Grouping, break_down, find_group_columns, group_by, group_by_length
from .error_page import MARK, write_error_page

_PRINTED_VALUES = 20  # of one column


def _open(args: argparse.Namespace) -> Table:
    chosen = {role: getattr(args, f"{role}_column") for role in ("code", "id", "label", "language")}
    origin = "generator" if args.labels_from == "generator" else "label"
    return Table(args.file, chosen, ["code", origin, *(role for role in ("id", "language") if chosen[role])])


def _check_outputs(table: Table, page: Path, saved: Path) -> None:
    check_replaceable(page, [MARK])
    if saved.exists() and saved.samefile(table.path):
        raise InputError(f"the probabilities would replace the input, {saved}: choose another name with -o")
    check_output(saved)


def _print(title: str, metrics: dict[str, Any]) -> None:
    print_metrics(title, metrics | {"per_language": {}})
    for column, groups in metrics["by"].items():
        print_groups(column, islice(groups.items(), _PRINTED_VALUES))
        if len(groups) > _PRINTED_VALUES:
            print(f"These are the commonest {_PRINTED_VALUES} of {len(groups):,} values. --json gives all of them.")


def _report(table: Table, gold: Gold, groupings: dict[str, Grouping], saved: Path, args: argparse.Namespace) -> None:
    labels = gold.task.labels
    probabilities = read_probabilities(saved, len(labels))[:, gold.columns]
    predicted = probabilities.argmax(1)
    languages = [row["language"].strip() for row in table.records("language")] if "language" in table.columns else None
    by_length = {f"{LENGTH} in lines" if LENGTH in groupings else LENGTH: group_by_length(table)}
    metrics: dict[str, Any] = {"task": gold.task.name} | classification_metrics(
        gold.labels, predicted, labels, probabilities, languages
    )
    metrics["by"] = {
        name: break_down(grouping, gold.labels, predicted, len(labels))
        for name, grouping in (groupings | by_length).items()
    }
    write_error_page(args.output, args.model, table, gold, probabilities, metrics, groupings)
    if args.json:
        for scores in (scores for groups in metrics["by"].values() for scores in groups.values()):
            del scores["absent_classes"]
        print(json.dumps(metrics, indent=1))
    else:
        _print(table.path.name, metrics)
    print(f"Errors and calibration: {args.output}\nProbabilities: {saved}", file=sys.stderr if args.json else None)


def evaluate_file(args: argparse.Namespace) -> None:
    if args.output.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"-o names the page to write, so it must end in .html, unlike {args.output}")
    table, saved = _open(args), args.output.with_suffix(".probabilities.csv")
    _check_outputs(table, args.output, saved)
    groupings = {name: group_by(table, column) for name, column in find_group_columns(table, args.by).items()}

    from ..detectors.predicting import predict_table, prediction_job  # these import torch
    from ..runtime.processes import on_first_process

    with prediction_job(table, args, args.output, saved) as (detector, total):
        has_own_labels = detector.backend.has_own_labels
        gold = on_first_process(lambda: read_gold(table, detector.labels, has_own_labels, args.labels_from))
        predict_table(detector, table, total, saved, class_mix=args.class_mix)
        on_first_process(lambda: _report(table, gold, groupings, saved, args))
