"""Predicting beside the stock model on sorted batches, and beside OpenVINO if it is installed."""

import time
from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch

from codedetect import Detector
from codedetect.device_check.speed import race
from codedetect.device_check.stock import PlainModel, Tuning, compiled, fastest
from codedetect.runtime.packed import is_packable
from codedetect.runtime.precision import DTYPES
from codedetect.runtime.tuning import tune_process
from codedetect.training.assembly import load_splits
from codedetect.training.building import build
from codedetect.training.lora import merge_adapters
from codedetect.training.parsing import Run, parse_run

from .ceiling import at_the_ceiling, needed_flops
from .figures import against_rivals
from .training import blocks_of

Predict = Callable[[list[str]], object]


def _timed(predict: Predict) -> Callable[[list[str]], float]:
    def seconds(snippets: list[str]) -> float:
        start = time.perf_counter()
        predict(snippets)
        return time.perf_counter() - start

    return seconds


class _Sorted:
    """The stock model, with its weights in the reduced precision, which is faster than autocast."""

    def __init__(self, run: Run) -> None:
        self.device = run.training.device
        run = replace(run, training=copy(run.training))
        run.training.lora_rank = 0  # a user would merge the adapters
        self.model = PlainModel(run).to(self.device, DTYPES[run.training.resolved_precision]).eval()

    @torch.inference_mode()
    def __call__(self, snippets: list[str]) -> torch.Tensor:
        model, size = self.model, self.model.tuning.micro_batch
        rows = sorted(model.tokenizer.encode_snippets(snippets)["input_ids"], key=len)
        batches = (model.padded(rows[at : at + size]) for at in range(0, len(rows), size))
        return torch.cat([model.logits(*(x.to(self.device) for x in batch)) for batch in batches]).cpu()

    def tune(self, snippets: list[str], compiles: bool) -> Tuning:
        def seconds(tuning: Tuning) -> float:
            self.model.tune(tuning)
            return _timed(self)(snippets)

        sizes = [1, 2, 4, 8, 16, 32] if self.device.type == "cpu" else [32, 64, 128, 256]
        best = fastest(Tuning(sizes[0]), seconds, sizes, [{"attention": "eager"}])
        self.model.tune(compiled(best, seconds, with_graphs=False) if compiles else best)
        return self.model.tuning


def _openvino(run: Run) -> Predict:
    """Unpadded single rows in its throughput mode."""
    import openvino

    model = PlainModel(run).eval()
    model.encoder.config.return_dict = False
    converted = openvino.convert_model(model.encoder, example_input=model.tokenizer("x", return_tensors="pt").input_ids)
    precision = {"float32": "f32", "bf16": "bf16"}[run.training.resolved_precision]
    settings = {"PERFORMANCE_HINT": "THROUGHPUT", "INFERENCE_PRECISION_HINT": precision}
    queue = openvino.AsyncInferQueue(openvino.compile_model(converted, "CPU", settings))

    def states(snippets: list[str]) -> None:
        for ids in model.tokenizer.encode_snippets(snippets)["input_ids"]:
            queue.start_async([ids[None].astype(np.int64)])
        queue.wait_all()

    return states


def _detector(run: Run, folder: Path) -> Detector:
    model, tokenizer = build(run.training, run.task.labels)
    merge_adapters(model)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return Detector.from_pretrained(folder, run.training.device, run.training.resolved_precision)


def measure_predicting(flags: list[str], rows: int, rounds: int, compiles: bool) -> Iterator[dict[str, Any]]:
    tune_process()
    run, stock_run = (parse_run([*flags, "--recipe", "baseline", *more]) for more in ([], ["--head", "stock"]))
    scratch, splits, stock = Path(run.training.output_dir), load_splits(run), _Sorted(run)
    model, tokenizer = build(run.training, run.task.labels)
    tuning = stock.tune(blocks_of(splits["train"].rows, rows, 0)[0]["code"][:], compiles)
    contenders: dict[str, Predict] = {"stock": stock, "ours": _detector(run, scratch / "ours").predict_proba}
    contenders["a stock checkpoint"] = _detector(stock_run, scratch / "stock").predict_proba
    if find_spec("openvino") and run.training.use_cpu and is_packable(model.encoder):
        contenders["OpenVINO"] = _openvino(run)
    ceiling = at_the_ceiling(
        run.training, lambda x: needed_flops(model, tokenizer.encode_snippets(x)["lengths"], False)
    )
    timed = {name: _timed(predict) for name, predict in contenders.items()}
    if is_packable(model.encoder):  # the count of products is RoBERTa's
        timed["ceiling"] = ceiling
    for split in (splits[name] for name in ("validation", "test") if name in splits):
        times = race(timed, [block["code"][:] for block in blocks_of(split.rows, 2 * rows, rounds)])
        yield against_rivals(f"predicting {split.source.name}", 2 * rows, times) | {"stock's best": str(tuning)}
