"""The table of speed ratios. Each case runs in a fresh process, so that none warms or tunes another."""

import multiprocessing
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from codedetect.recipes import RECIPES
from codedetect.training.assembly import load_splits
from codedetect.training.parsing import parse_run

from . import ours, plain

Case = Callable[..., dict[str, float]]


def _in_this_process(case: Case, flags: list[str], *args: Any) -> dict[str, float]:
    with redirect_stdout(sys.stderr):
        return case(parse_run(flags), *args)


def _measure(case: Case, flags: list[str], *args: Any) -> dict[str, float]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_in_this_process, case, flags, *args).result()


def measure_ratios(
    flags: Sequence[str], only: Sequence[str], rows: int, seconds: float, scratch: Path
) -> Iterator[dict[str, Any]]:
    """Rates in rows per second, one entry per kind of work. `flags` are training flags that every case shares."""
    os.environ["CODEDETECT_CACHE"] = str(scratch / "cache")  # empty, so that `frozen` really runs its encoder
    shared = ["--task", "a", "--num_train_epochs", "1", "--disable_tqdm", "True", "--output_dir", str(scratch), *flags]
    shared += ["--max_train_samples", str(rows), "--max_eval_samples", str(2 * rows)]
    float32 = ["--precision", "float32", "--bf16", "False", "--fp16", "False"]
    # Shown several GPUs, the stock Trainer would spread a larger batch over all of them, while ours uses one.
    os.environ["CUDA_VISIBLE_DEVICES"] = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
    ceiling = _measure(ours.ceiling, shared)["rate"]

    def entry(work: str, measured: dict[str, float], **others: dict[str, float]) -> dict[str, Any]:
        share = measured["rate"] * measured["flops"] / ceiling if measured["flops"] else None
        rates = {name: other["rate"] for name, other in others.items()}
        return {
            "work": work,
            "ours": measured["rate"],
            **rates,
            "ceiling_gflops": ceiling / 1e9,
            "ceiling_share": share,
            "gigabytes": measured.get("gigabytes"),
        }

    for recipe in (name for name in only if name in RECIPES):
        case = [*shared, "--recipe", recipe]
        stock = {
            "plain": _measure(plain.train, case, seconds),
            "plain_float32": _measure(plain.train, case + float32, seconds),
        }
        yield entry(f"{recipe} training", _measure(ours.train, case), **stock)
        if recipe == "frozen":
            again = _measure(ours.train, [*case, "--head", "residual", "--seed", "1"])
            yield entry("frozen again", again | {"flops": 0}, **stock)

    if "predict" in only:
        case = [*shared, "--recipe", "baseline"]
        splits = load_splits(parse_run(case))
        for split in (splits[name] for name in ("validation", "test") if name in splits):
            snippets = split.rows.select(np.random.default_rng(0).permutation(len(split.rows))[: 2 * rows])["code"][:]
            # Nearly every random batch holds a row of full length, so a few batches give the padded rate.
            others = {
                "plain": _measure(plain.predict, case, snippets[: max(rows // 2, 32)], False),
                "plain_float32": _measure(plain.predict, case + float32, snippets[: max(rows // 4, 32)], False),
                "sorted": _measure(plain.predict, case, snippets, True),
            }
            if find_spec("openvino"):
                others["openvino"] = _measure(plain.predict_with_openvino, case, snippets)
            yield entry(f"predicting {split.source.name}", _measure(ours.predict, case, snippets), **others)
