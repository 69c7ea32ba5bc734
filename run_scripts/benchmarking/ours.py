"""Timing codedetect's own training and prediction, and the matrix-product ceiling that bounds them."""

import time
from typing import Any

import numpy as np
import torch

from codedetect.detectors.checkpoint import CheckpointBackend
from codedetect.detectors.detector import Detector
from codedetect.device_check.measuring import PeakMemory
from codedetect.models import CodeDetectModel
from codedetect.runtime.classifiers import classifier_for
from codedetect.runtime.precision import DTYPES
from codedetect.runtime.tuning import tune_process
from codedetect.training.assembly import load_splits, make_trainer
from codedetect.training.building import build
from codedetect.training.parsing import Run

from .plain import rate_of


def _flops_per_row(model: CodeDetectModel, lengths: Any, training: bool) -> float:
    """The matrix products that the work needs: no padding, and only keys and values for most of the last layer."""
    config = model.config.encoder_config
    width, depth, tokens = config.hidden_size, config.num_hidden_layers, np.stack(list(lengths)).astype(float)
    layer = (tokens * (8 * width**2 + 4 * width * config.intermediate_size + 4 * tokens * width)).sum(1).mean()
    costs = [layer] * (depth - 1) + [(tokens * 4 * width**2).sum(1).mean()]
    trained = (depth if model.config.trainable_layers is None else model.config.trainable_layers) * training
    return sum(costs) + 2 * sum(costs[depth - trained :])


def train(run: Run) -> dict[str, float]:
    tune_process()
    splits = load_splits(run)
    model, tokenizer = build(run.training, run.task.labels)
    with PeakMemory(run.training.device) as memory:
        trainer = make_trainer(run, {"train": splits["train"]}, model, tokenizer)
        trainer.train()
    tokens = trainer.prepare_dataset(trainer.train_dataset, run.training.views, keep_tokens=True)
    lengths = tokens.__getitems__(range(len(tokens)))["lengths"]
    return {
        "rate": trainer.tally.summary()["samples_per_second"],
        "flops": _flops_per_row(model, lengths, True),
        "gigabytes": memory.gigabytes,
    }


def predict(run: Run, snippets: list[str]) -> dict[str, float]:
    tune_process()
    model, tokenizer = build(run.training, run.task.labels)
    classifier = classifier_for(model.to(run.training.device), tokenizer, run.training.resolved_precision)
    rate = rate_of(Detector(CheckpointBackend(classifier)).predict_proba, snippets)
    return {"rate": rate, "flops": _flops_per_row(model, tokenizer.encode_snippets(snippets)["lengths"], False)}


def ceiling(run: Run) -> dict[str, float]:
    """FLOP per second in the best of several feed-forward-sized products."""
    tune_process()
    device, dtype = run.training.device, DTYPES[run.training.resolved_precision]
    rates = []
    for rows in (512, 1024, 2048) if device.type == "cpu" else (8192, 32768):
        inputs, weight = (torch.randn(size, 768, dtype=dtype, device=device) for size in (rows, 3072))
        for _ in range(5):
            start = time.perf_counter()
            for _ in range(20):
                output = torch.nn.functional.linear(inputs, weight)
            output[0, 0].item()  # waits for a GPU
            rates.append(20 * 2 * rows * weight.numel() / (time.perf_counter() - start))
    return {"rate": max(rates)}
