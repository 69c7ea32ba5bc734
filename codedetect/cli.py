"""The `codedetect` command. Each subcommand imports what it needs, so that the light ones start at once."""

import argparse
import json
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from . import __version__
from .errors import InputError
from .tasks import TASKS


def run_command(command: Callable[[], object]) -> None:
    """Run a command, turning what the user can mend into one line on standard error."""
    try:
        command()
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
    from .files import file_fingerprint, fingerprint

    columns = {"code": args.code_column, "id": args.id_column}
    table = Table(args.file, columns, ["code", "id"] if args.id_column else ["code"])
    check_output(args.output)
    if args.output.exists() and args.output.samefile(table.path):
        raise InputError(f"{args.output} is the input file: choose another with -o")
    total = sum(1 for _ in table.records("id", "code"))  # a bad row stops the job now, and not hours into it

    import torch
    from accelerate import PartialState

    from .detector import Detector
    from .predicting import write_submission
    from .runtime import tune_process

    state = PartialState(cpu=not torch.accelerator.is_available())  # or CPU processes would not join up
    tune_process()
    detector = Detector.from_pretrained(args.model, state.device, args.precision, args.revision)
    job = fingerprint(file_fingerprint(table.path), columns)
    write_submission(
        detector,
        table.records("id", "code"),
        total,
        job,
        table.id_header,
        args.output,
        args.probabilities,
        args.class_mix,
    )
    if state.is_main_process:
        print(f"Wrote {total:,} predictions to {args.output}")


def _score(args: argparse.Namespace) -> None:
    from .display import print_metrics
    from .scoring import score_files

    metrics = score_files(args.predictions, args.gold, args.task, {"id": args.id_column, "label": args.label_column})
    if args.json:
        print(json.dumps(metrics, indent=1))
    else:
        print_metrics(f"Subtask {metrics['task'].upper()}", metrics)


def _push(args: argparse.Namespace) -> None:
    from .hub.push import push

    print(f"Pushed to {push(args.checkpoint, args.hub_id, args.private, args.revision)}")


def _demo(args: argparse.Namespace) -> None:
    from .demo import run_demo

    run_demo(args.output_dir, args.flags)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="codedetect", description="Tell machine-written code from human code.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)

    def add(name: str, text: str, handler: Callable[[argparse.Namespace], None]) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=text, description=text, add_help=name != "train", allow_abbrev=False)
        command.set_defaults(handler=handler)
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
    predict.add_argument("--precision", choices=["auto", "float32", "bf16", "fp16"], help="default: the checkpoint's")
    predict.add_argument("--revision", help="a Hub model's branch, tag or commit")

    score = add("score", "Score predictions against labels.", _score)
    score.add_argument("predictions")
    score.add_argument("gold")
    score.add_argument("--json", action="store_true", help="print every figure as JSON")
    score.add_argument("--task", type=str.lower, choices=TASKS, help="default: the smallest that has the gold labels")
    score.add_argument("--id_column", help="the IDs' column, if not `id`")
    score.add_argument("--label_column", help="the labels' column, if not `label`")

    push = add("push", "Upload a checkpoint and its model card to the Hub.", _push)
    push.add_argument("checkpoint", type=Path, help="a run's folder")
    push.add_argument("hub_id", help="such as your-name/detector")
    push.add_argument("--private", action="store_true", help="create the repository as private")
    push.add_argument("--revision", help="the branch to commit to")

    demo = add("demo", "Train a small demonstration model. Training flags are passed on.", _demo)
    demo.add_argument("--output_dir", type=Path, default=Path("runs/demo"), help="default: %(default)s")
    return parser


def main(argv: Sequence[str] | None = None) -> None:
    parser = _parser()
    args, flags = parser.parse_known_args(argv)
    if flags and args.command not in ("train", "demo"):
        parser.error(f"unrecognized arguments: {' '.join(flags)}")
    args.flags = flags
    run_command(lambda: args.handler(args))
