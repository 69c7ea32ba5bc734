"""`run_scripts/check_device.py`: its flags, the order of its checks, and what it prints."""

import argparse
import os
import shutil
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path

import datasets
import torch
from accelerate import PartialState
from accelerate.utils import broadcast_object_list, gather_object
from transformers.utils import logging

from ..errors import InputError, first_line
from ..recipes import PAPER_RECIPES
from ..runtime.tuning import tune_process
from ..training.assembly import load_splits
from ..training.parsing import parse_run
from ..utils.locks import claim_folder
from ..utils.terminal import print_table
from . import stand_ins, whole_run
from .arithmetic import compare_with_stock
from .measuring import PeakMemory
from .speed import OurTraining, race
from .stock import StockTraining


@contextmanager
def _scratch_folder(output: Path) -> Iterator[Path]:
    """One for all processes. It holds the caches too, so that no earlier check's features are reused."""
    is_main = PartialState().is_main_process
    with claim_folder(output) if is_main else nullcontext():
        [folder] = broadcast_object_list([tempfile.mkdtemp(prefix="scratch-", dir=output) if is_main else None])
        os.environ["CODEDETECT_CACHE"] = folder
        try:
            yield Path(folder)
        finally:
            if is_main:
                shutil.rmtree(folder, ignore_errors=True)


class DeviceCheck:
    """Every process makes each check, and the main one prints. `failures` names those that failed on any."""

    def __init__(self, flags: list[str], size: stand_ins.Size, scratch: Path, compiles: bool) -> None:
        self.size, self.scratch, self.compiles, self.failures = size, scratch, compiles, list[str]()
        self.flags = [*flags, "--model_name_or_path", str(scratch / "backbone"), "--max_length", str(size.tokens)]
        self.flags += ["--disable_tqdm", "True", "--logging_strategy", "no", "--output_dir", str(scratch)]
        self.state = PartialState()
        with self.state.main_process_first():
            if self.state.is_main_process:
                stand_ins.write_backbone(scratch / "backbone", size)

    def _rows(self, name: str, count: int, lines: range, labelled: bool = True) -> Path:
        path = self.scratch / f"{name}.parquet"
        if self.state.is_main_process:
            stand_ins.write_rows(path, count, lines, name, labelled)
        self.state.wait_for_everyone()
        return path

    def _verdict(self, name: str, passed: bool) -> str:
        if all(gather_object([passed])):
            return "ok"
        self.failures.append(name)
        return "FAILED"

    def _table(self, title: str, header: list[str], rows: list[list[object]]) -> None:
        if self.state.is_main_process:
            print(title)
            print_table(header, rows)

    def arithmetic(self) -> None:
        rows: list[list[object]] = []
        for precision, attention, found in compare_with_stock(parse_run([*self.flags, "--recipe", "baseline"])):
            verdict = self._verdict(f"{found.quantity} in {precision}", found.passed)
            rows.append([precision, attention, found.quantity, f"{found.ours:.1e}", f"{found.stock:.1e}", verdict])
        header = ["precision", "attention", "quantity", "our error", "stock error", "result"]
        self._table("Relative error against the stock encoder in float32:", header, rows)

    def training(self) -> None:
        rows: list[list[object]] = []
        for recipe in PAPER_RECIPES:
            flags = [*self.flags, "--recipe", recipe, "--num_train_epochs", "1"]
            count = self.size.steps * (batch := parse_run(flags).training.step_batch_size)
            # Lengths vary evenly, and about a fifth of the rows are cut off at the full length.
            data = self._rows(recipe, 2 * count, range(1, self.size.tokens // stand_ins.TOKENS_PER_LINE * 5 // 4 + 2))
            run = parse_run([*flags, "--train_file", str(data)])
            pool = load_splits(run)["train"].rows
            blocks = [pool.select(range(count)), pool.select(range(count, 2 * count))]
            rates, memory = [], []
            for kind in (OurTraining, StockTraining):
                with PeakMemory(run.training.device) as peak:
                    contender = kind(run)
                    if isinstance(contender, StockTraining):
                        trial = batch if run.training.use_cpu else 2 * batch
                        tuning = contender.tune(pool, trial, self.compiles)
                    rates.append(count / race({"": contender}, blocks)[""][0])
                    del contender
                memory.append(f"{peak.gigabytes:.2f}")
            ratio = f"{rates[0] / rates[1]:.2f}×"
            rows.append([recipe, batch, *(f"{rate:.1f}" for rate in rates), ratio, *memory, tuning])
        header = ["recipe", "batch", "rows/s", "stock\nrows/s", "ratio", "peak GB", "stock\npeak GB", "stock's best"]
        self._table(f"Training on rows of up to {self.size.tokens} tokens, beside the stock Trainer:", header, rows)

    def whole_run(self, submission: Path) -> None:
        args, lines = parse_run(self.flags).training, range(self.size.tokens // 6)
        test_file = self._rows("test", 101, lines, labelled=False)
        train_file = self._rows("train", whole_run.STEPS_PER_EPOCH * args.step_batch_size, lines)
        files = ["--train_file", train_file, "--validation_file", self._rows("validation", 32, lines)]
        flags = [*self.flags, *map(str, files), "--test_file", str(test_file)]
        resumed = self.scratch / "resumed"
        distance = whole_run.run_and_resume(flags, self.scratch / "whole", resumed)
        verdict = self._verdict("resuming", distance < whole_run.RESUME_TOLERANCE)
        self.state.print(f"Resuming: {verdict}. Its later updates differ from an unbroken run's by {distance:.1%}.")
        verdict = self._verdict("the submission", whole_run.is_valid_submission(resumed, test_file, args.device))
        if self.state.is_main_process:
            print(f"Submission: {verdict}. See {shutil.copy(resumed / 'submission.csv', submission)}")


def main(argv: Sequence[str], size: stand_ins.Size | None = None) -> None:
    parser = argparse.ArgumentParser(
        description="Check that this machine trains correctly, and how fast. Nothing is downloaded. Training flags "
        "such as --precision, --max_step_tokens and --use_cpu apply to every run.",
        allow_abbrev=False,
    )
    parser.add_argument("--output_dir", type=Path, default=Path("runs/device_check"), help="default: %(default)s")
    parser.add_argument("--compile", action="store_true", help="let the stock Trainer try torch.compile, which is slow")
    options, flags = parser.parse_known_args(argv)
    if (options.output_dir / "results.json").exists():
        raise InputError(f"{options.output_dir} holds a finished run: choose another --output_dir")
    start, args = time.monotonic(), parse_run(flags).training
    args.announce()
    tune_process()
    datasets.disable_progress_bars()
    logging.set_verbosity_error()
    size = size or (stand_ins.FULL if args.device.type == "cuda" else stand_ins.SMALL)
    PartialState().print(f"The backbone has random weights, {size.layers} layers and width {size.width}.\n")
    with _scratch_folder(options.output_dir) as scratch:
        check = DeviceCheck(flags, size, scratch, options.compile)
        try:
            check.arithmetic()
            check.training()
            check.whole_run(options.output_dir / "submission.csv")
        except torch.OutOfMemoryError as error:
            raise InputError(f"{first_line(error)[:80]}: pass a lower --max_step_tokens, here and to train") from None
    if check.failures:
        raise InputError(f"the device check failed: {', '.join(check.failures)}")
    PartialState().print(f"The device check passed in {time.monotonic() - start:.0f} s.")
