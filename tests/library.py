"""The trainers as a researcher would call them, in this process or (run as a script) in two."""

import sys
from pathlib import Path

import torch
from accelerate import debug_launcher
from datasets import Dataset
from gradients import first_gradients
from helpers import make_rows
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from codedetect import ClassWeightTrainer, ConsistencyTrainer, DetectionArguments, DetectionTrainer

ROWS = make_rows(32)
QUIET = {"disable_tqdm": True, "use_cpu": True, "learning_rate": 1e-3, "per_device_train_batch_size": 8}
ONE_STEP = {"max_steps": 1, "max_grad_norm": 0, "train_sampling_strategy": "sequential"}


class Squared(DetectionTrainer):
    def compute_loss(self, model, inputs, return_outputs=False, num_items_in_batch=None):
        loss, outputs = super().compute_loss(model, inputs, True, num_items_in_batch)
        loss = loss + self.step_mean("squared", outputs.logits.square().sum(1), num_items_in_batch)
        return (loss, outputs) if return_outputs else loss


OBJECTIVES = {
    "weights": (ClassWeightTrainer, {"class_weights": "balanced", "label_smoothing_factor": 0.1}, {}),
    "view": (ConsistencyTrainer, {"kl_weight": 3.0}, {"views": [str.upper]}),
    "term": (Squared, {}, {}),
}


def stock_model(backbone, **config):
    torch.manual_seed(0)
    return AutoModelForSequenceClassification.from_pretrained(backbone, **config)


def texts(rows=ROWS):
    return Dataset.from_list(rows)


def tokens(backbone, rows=ROWS):
    tokenizer = AutoTokenizer.from_pretrained(backbone)
    return Dataset.from_list([{**tokenizer(row["code"]), "label": row["label"]} for row in rows])


def make(kind, backbone, output, settings=None, **kwargs):
    kwargs = {"train_dataset": texts(), "processing_class": AutoTokenizer.from_pretrained(backbone)} | kwargs
    if "model" not in kwargs and "model_init" not in kwargs:
        kwargs["model"] = stock_model(backbone)
    return kind(args=DetectionArguments(str(output), **QUIET | (settings or {})), **kwargs)


def objective(name, backbone, output, rows, accumulated):
    kind, settings, kwargs = OBJECTIVES[name]
    cut = {"per_device_train_batch_size": rows, "gradient_accumulation_steps": accumulated}
    return make(kind, backbone, output, settings | ONE_STEP | cut, **kwargs)


def in_two_processes(backbone, output):
    found = {name: first_gradients(objective(name, backbone, output, 4, 2)) for name in OBJECTIVES}
    settings = {"class_weights": "balanced", "per_device_eval_batch_size": 4}
    for name, dataset in (("texts", texts(ROWS[:19])), ("tokens", tokens(backbone, ROWS[:19]))):
        trainer = make(DetectionTrainer, backbone, output, settings)
        predicted = trainer.predict(dataset)
        found[name] = torch.tensor(predicted.predictions), predicted.metrics["test_loss"]
    assert trainer.args.world_size == 2
    if trainer.is_world_process_zero():
        torch.save(found, output / "found.pt")


if __name__ == "__main__":
    debug_launcher(in_two_processes, tuple(map(Path, sys.argv[1:])))
