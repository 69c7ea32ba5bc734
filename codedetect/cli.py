"""The `codedetect` command. Each subcommand imports what it needs, so that the light ones start at once."""

import argparse
import json
import os
import sys
from collections.abc import Callable, Sequence
from datetime import date
from pathlib import Path
from typing import Any

from . import __version__
from .errors import InputError
from .tasks import SUBMISSION_HEADERS, TASKS

_OWN_FLAGS = ("train", "device-check")  # these commands parse their own flags


def run_command(command: Callable[[], object]) -> None:
    """Run a command, turning what the user can mend into one line on standard error."""
    try:
        command()
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except (InputError, OSError, FloatingPointError) as error:
        from .display import printable

        sys.exit(f"error: {printable(str(error))}")
    except KeyboardInterrupt:
        print("\nInterrupted. Training and predicting continue if you run the same command again.", file=sys.stderr)
        sys.exit(130)


def train(argv: Sequence[str], task: str | None = None) -> None:
    from .runtime import tune_process
    from .training import run
    from .training.arguments import parse_run

    tune_process()
    run.train(parse_run(argv, task))


def _class_mix(text: str) -> dict[str, float]:
    try:
        return {name.strip().lower(): float(share) for name, share in (pair.split("=") for pair in text.split(","))}
    except ValueError:
        raise argparse.ArgumentTypeError("write it as name=share,name=share") from None


def _predict(args: argparse.Namespace) -> None:
    from .data.submission import check_output
    from .data.tables import Table

    columns = {"code": args.code_column, "id": args.id_column}
    table = Table(args.file, columns, ["code", "id"] if args.id_column else ["code"])
    check_output(args.output)
    if args.output.exists() and args.output.samefile(table.path):
        raise InputError(f"{args.output} is the input file: choose another with -o")

    from .predicting import predict_file

    predict_file(table, args)


def _score(args: argparse.Namespace) -> None:
    from .display import print_metrics
    from .scoring import score_files

    columns = {"id": args.id_column, "label": args.label_column}
    metrics = score_files(args.predictions, args.gold, args.task, columns, args.labels_from)
    if args.json:
        print(json.dumps(metrics, indent=1))
    else:
        print_metrics(f"Subtask {metrics['task'].upper()}", metrics)


def _push(args: argparse.Namespace) -> None:
    from .hub.push import checkpoint_files, push

    checkpoint_files(args.checkpoint)

    from .checkpoint_detector import CheckpointDetector
    from .devices import announce
    from .runtime import tune_process

    tune_process()
    detector = CheckpointDetector.load(str(args.checkpoint), "cpu", "float32", None)
    announce(detector.model.device, detector.precision, 1, "one row, to check the checkpoint")
    detector.predict(["x = 1"])
    print(f"Pushed to {push(args.checkpoint, args.hub_id, args.private, args.revision)}")


def _demo(args: argparse.Namespace) -> None:
    from .demo import run_demo

    run_demo(args.output_dir, args.flags)


def _device_check(args: argparse.Namespace) -> None:
    from .device_check.command import main

    main(args.flags)


def _scan(args: argparse.Namespace) -> None:
    from .scan.command import scan

    scan(args)


def _calibrate(args: argparse.Namespace) -> None:
    from .scan.command import calibrate

    calibrate(args)


def _corpus(args: argparse.Namespace) -> None:
    from .corpus.command import corpus

    corpus(args)


class _StoreOnce(argparse.Action):
    """argparse would keep a repeated flag's last value, and say nothing of the first."""

    def __call__(self, parser: argparse.ArgumentParser, namespace: Any, value: Any, flag: str | None = None) -> None:
        if vars(namespace).setdefault("_given", {}).setdefault(self.dest, value) != value:
            parser.error(f"{flag} is given twice, and takes one value")
        setattr(namespace, self.dest, value)


def _rate(text: str) -> float:
    try:
        rate = float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        rate = 0
    if not 0 < rate <= 0.5:
        raise argparse.ArgumentTypeError(f"{text!r} is not a rate above 0 and up to 0.5, such as 0.01 or 1%")
    return rate


def _day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a date such as 2022-11-30") from None


def _language(text: str) -> str:
    from .text.sourcefiles import LANGUAGES, language_of

    return {name.lower(): name for name in LANGUAGES}.get(text.lower()) or language_of(f".{text}") or text


def _add_scan_arguments(scan: argparse.ArgumentParser, calibrate: argparse.ArgumentParser) -> None:
    scan.add_argument("paths", nargs="*", default=["."], help="files, folders, or - for standard input (default: .)")
    calibrate.add_argument("paths", nargs="+", help="files and folders that you know people wrote")
    for command in scan, calibrate:
        command.add_argument("--model", help="a two-class run's folder, or a Hub ID (default: the bundled detector)")
        command.add_argument("--fpr", type=_rate, help="the false-positive rate (default: 0.01)")
    calibrate.add_argument("-o", "--output", type=Path, help="default: calibration.json, in a local model's folder")
    scan.add_argument("--diff", metavar="REV", help="read only the lines added since this revision")
    formats = ["table", "json", "sarif", "html"]
    scan.add_argument("--format", type=str.lower, choices=formats, help="default: by the output's name, or table")
    scan.add_argument("-o", "--output", type=Path, help="default: standard output")
    scan.add_argument("--all", action="store_true", help="list every file in a table or in SARIF, however many")
    scan.add_argument("--fail_on_flag", "--fail-on-flag", action="store_true", help="exit with 3 if a file is flagged")
    scan.add_argument("--calibration", type=Path, help="a file from `codedetect calibrate`")
    scan.add_argument("--language", type=_language, help="of standard input")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="codedetect", description="Tell machine-written code from human code.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)

    def add(name: str, text: str, handler: Callable[[argparse.Namespace], None]) -> argparse.ArgumentParser:
        command = commands.add_parser(
            name, help=text, description=text, add_help=name not in _OWN_FLAGS, allow_abbrev=False
        )
        command.set_defaults(handler=handler)
        command.register("action", None, _StoreOnce)
        return command

    add("train", "Train, evaluate and write a submission, as the run scripts do.", lambda args: train(args.flags))

    predict = add("predict", "Predict each row of a file.", _predict)
    predict.add_argument("file", help="Parquet, CSV, TSV or JSON Lines")
    predict.add_argument("--model", required=True, help="a run's folder, or a Hub ID")
    predict.add_argument("-o", "--output", type=Path, default=Path("submission.csv"), help="default: %(default)s")
    predict.add_argument("--probabilities", action="store_true", help="add a column p_<label> for each class")
    predict.add_argument(
        "--class_mix", type=_class_mix, help="the rows' known class shares, such as human=0.49,qwen=0.1"
    )
    predict.add_argument("--code_column", help="the snippets' column, if not `code`")
    predict.add_argument("--id_column", help="the IDs' column, if not `id`")
    predict.add_argument(
        "--submission_header",
        choices=SUBMISSION_HEADERS,
        metavar="HEADER",
        help="ID,label, id,label, or ID,prediction for the organisers' scorer (default: the input's ID column, label)",
    )
    predict.add_argument("--precision", choices=["auto", "float32", "bf16", "fp16"], help="default: the checkpoint's")
    predict.add_argument("--revision", help="a Hub model's branch, tag or commit")

    score = add("score", "Score predictions against labels.", _score)
    score.add_argument("predictions")
    score.add_argument("gold")
    score.add_argument("--json", action="store_true", help="print every figure as JSON")
    score.add_argument("--task", type=str.lower, choices=TASKS, help="default: the smallest that has the gold labels")
    score.add_argument("--id_column", help="the IDs' column, if not `id`")
    score.add_argument("--label_column", help="the labels' column, if not `label`")
    score.add_argument(
        "--labels_from",
        choices=["checked", "label", "generator"],
        default="checked",
        help="by default the label column, which must agree with the generator column",
    )

    push = add("push", "Upload a checkpoint and its model card to the Hub.", _push)
    push.add_argument("checkpoint", type=Path, help="a run's folder")
    push.add_argument("hub_id", help="such as your-name/detector")
    push.add_argument("--private", action="store_true", help="create the repository as private")
    push.add_argument("--revision", help="the branch to commit to")

    _add_scan_arguments(
        add("scan", "Flag source files that resemble a coding agent's work.", _scan),
        add("calibrate", "Set a model's thresholds from files that people wrote.", _calibrate),
    )

    corpus = add("corpus", "Make a labelled table from the history of git repositories.", _corpus)
    corpus.add_argument("repositories", nargs="*", help="clones' folders, URLs, or owner/name on GitHub")
    corpus.add_argument("-o", "--output", type=Path, default=Path("corpus.parquet"), help="default: %(default)s")
    corpus.add_argument(
        "--human_before", type=_day, metavar="DATE", help="vouch for earlier files (default: 2021-06-01)"
    )
    corpus.add_argument(
        "--human", action="append", default=[], metavar="REPOSITORY", help="vouch for this project at any date"
    )
    corpus.add_argument("--max_files", type=int, help="per repository: of agents' files, and of each kind of human one")

    add("device-check", "Check that this machine trains correctly, and how fast.", _device_check)

    demo = add("demo", "Train a small demonstration model. Training flags are passed on.", _demo)
    demo.add_argument("--output_dir", type=Path, default=Path("runs/demo"), help="default: %(default)s")
    return parser


def main(argv: Sequence[str] | None = None) -> None:
    parser = _parser()
    args, flags = parser.parse_known_args(argv)
    if flags and args.command not in (*_OWN_FLAGS, "demo"):
        parser.error(f"unrecognized arguments: {' '.join(flags)}")
    args.flags = flags
    run_command(lambda: args.handler(args))
