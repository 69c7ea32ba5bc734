"""Train a small demonstration model. Training flags are passed on."""

import argparse
from pathlib import Path

from .train import train

_FLAGS = "--recipe multiview --model_name_or_path FacebookAI/roberta-base --encoder_layers 2 --max_length 128"
_SCHEDULE = "--num_train_epochs 8 --per_device_train_batch_size 8 --learning_rate 1e-4 --logging_steps 14"
_NOTICE = "This is a demonstration on a tiny sample. Its figures say nothing about real detection."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--output_dir", type=Path, default=Path("runs/demo"), help="default: %(default)s")


def run(args: argparse.Namespace) -> None:
    from ..utils.locks import claim_folder
    from .demo_data import write_sample

    output, flags = args.output_dir, args.flags
    print(_NOTICE)
    data = output / "demo_data"
    replace = ["--overwrite_output_dir"] if data.is_dir() and (output / "demo_data.used").exists() else []
    with claim_folder(output):
        write_sample(data)
    train([*_FLAGS.split(), *_SCHEDULE.split(), "--data", str(data), "--output_dir", str(output), *replace, *flags])
    (output / "demo_data.used").touch()  # only an earlier demonstration may be replaced unasked
    print(_NOTICE)
