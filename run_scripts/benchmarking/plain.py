"""The systems as the papers' scripts ran them: the stock encoder and Trainer, on padded rows."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import AutoTokenizer, TrainerCallback

from codedetect.device_check.measuring import wait_for
from codedetect.device_check.stock import PlainModel, stock_trainer
from codedetect.runtime.precision import DTYPES
from codedetect.training.parsing import Run


class _Stopwatch(TrainerCallback):
    """Notes when each micro-batch ends, and stops once `seconds` have passed since the first, which is a warm-up."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self.ticks: list[float] = []

    def on_substep_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self.ticks.append(wait_for(args.device))
        control.should_training_stop |= self.ticks[-1] - self.ticks[0] > self.seconds

    on_step_end = on_substep_end


def train(run: Run, seconds: float) -> dict[str, float]:
    args = run.training
    # A whole padded batch's attention weights take over 30 GB on a CPU, so there it is accumulated.
    micro = max(2, 4 // len(args.views)) if args.use_cpu else args.per_device_train_batch_size
    trainer = stock_trainer(run, micro)
    trainer.add_callback(watch := _Stopwatch(seconds))
    trainer.train()
    return {"rate": micro * (len(watch.ticks) - 1) / (watch.ticks[-1] - watch.ticks[0])}


def rate_of(predict: Callable[[list[str]], object], snippets: list[str]) -> float:
    predict(snippets[:4])
    start = time.perf_counter()
    predict(snippets)
    return len(snippets) / (time.perf_counter() - start)


def predict(run: Run, snippets: list[str], by_length: bool) -> dict[str, float]:
    """Batches of 32, each padded to its longest row."""
    device, dtype = run.training.device, DTYPES[run.training.resolved_precision]
    model = PlainModel(run).to(device).eval()
    tokenizer = AutoTokenizer.from_pretrained(run.training.model_name_or_path)

    @torch.no_grad()
    def logits(texts: list[str]) -> Tensor:
        rows = tokenizer(texts, truncation=True, max_length=run.training.max_length).input_ids
        rows = sorted(rows, key=len) if by_length else rows
        batches = [
            tokenizer.pad({"input_ids": rows[at : at + 32]}, return_tensors="pt") for at in range(0, len(rows), 32)
        ]
        with torch.autocast(device.type, dtype, enabled=dtype != torch.float32):
            return torch.cat([model.head(model.encoder(**b.to(device)).last_hidden_state[:, 0]) for b in batches]).cpu()

    return {"rate": rate_of(logits, snippets)}


def predict_with_openvino(run: Run, snippets: list[str]) -> dict[str, float]:
    """The fastest peer: unpadded single rows in its throughput mode, at the precision that it picks."""
    import openvino

    encoder = PlainModel(run).encoder.eval()
    encoder.config.return_dict = False
    tokenizer = AutoTokenizer.from_pretrained(run.training.model_name_or_path)
    converted = openvino.convert_model(encoder, example_input=tokenizer("x = 1", return_tensors="pt").input_ids)
    queue = openvino.AsyncInferQueue(openvino.compile_model(converted, "CPU", {"PERFORMANCE_HINT": "THROUGHPUT"}))

    def states(texts: list[str]) -> None:
        for ids in tokenizer(texts, truncation=True, max_length=run.training.max_length).input_ids:
            queue.start_async([np.array([ids])])
        queue.wait_all()

    return {"rate": rate_of(states, snippets)}
