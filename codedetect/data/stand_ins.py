"""The splits behind the manual's results, made from two small files that the task's organisers published."""

import argparse
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from sklearn.model_selection import train_test_split

from ..errors import InputError
from ..tasks import OFFICIAL_DATA, TASKS
from ..utils.files import atomic
from .labels import labels_of_generator
from .tables import Table

_COLUMNS = ["code", "generator", "label", "language"]


def _read(path: Path) -> pd.DataFrame:
    rows = pd.DataFrame(Table(path, required=_COLUMNS).records(*_COLUMNS), columns=_COLUMNS)
    if not rows["label"].str.isdecimal().all():
        raise InputError(f"{path} is not one of the organisers' files: its labels are not numbers")
    return rows.astype({"label": int})


def _split(trial: pd.DataFrame, task: str) -> dict[str, pd.DataFrame]:
    """The trial file's own labels are inverted, so they come from the generators. One of no known family is dropped."""
    allowed = trial["generator"].map(lambda name: labels_of_generator(TASKS[task], name))
    rows = trial.assign(label=allowed.str[0])[allowed.str.len() == 1]
    train, validation = train_test_split(rows, test_size=0.2, random_state=0, stratify=rows["label"])
    return {f"task_{task}/train.parquet": train, f"task_{task}/validation.parquet": validation}


def stand_in_splits(trial: pd.DataFrame, sample: pd.DataFrame) -> dict[str, pd.DataFrame]:
    unseen = sample[(sample["label"] < 2) & ~sample["code"].isin(trial["code"])]  # human or machine, and not trained on
    return (
        _split(trial, "a") | {"task_a/ood_dev.parquet": unseen} | _split(trial, "b") | {"task_c/sample.parquet": sample}
    )


def main(argv: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument(
        "trial", type=Path, help="task_A/task_a_trial.parquet, from github.com/mbzuai-nlp/SemEval-2026-Task13"
    )
    parser.add_argument(
        "sample", type=Path, help=f"task_c/task_c_test_set_sample.parquet, from the Hub's {OFFICIAL_DATA}"
    )
    parser.add_argument(
        "--output_dir", type=Path, default=Path("data"), help="gets task_a/, task_b/ and task_c/ (default: %(default)s)"
    )
    args = parser.parse_args(argv)
    trial, sample = _read(args.trial), _read(args.sample)
    for path, rows, task in ((args.trial, trial, "a"), (args.sample, sample, "c")):
        if rows["label"].nunique() != len(TASKS[task].labels):
            raise InputError(f"{path} does not have Subtask {task.upper()}'s labels: give the trial file first")
    splits = {
        args.output_dir / name: rows.reset_index(drop=True) for name, rows in stand_in_splits(trial, sample).items()
    }
    for path, rows in splits.items():
        if path.exists() and not _read(path).equals(rows):
            raise InputError(f"{path} exists, and holds other rows: choose another --output_dir")
    for path, rows in splits.items():
        with atomic(path) as scratch:
            rows.to_parquet(scratch, index=False)
        print(f"{path}: {len(rows):,} rows")
