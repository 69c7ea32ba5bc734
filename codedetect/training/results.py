"""What `results.json` records about a run."""

import math
import platform
from collections import Counter
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch
from datasets.utils import tqdm

from .. import __version__
from ..data.splits import Split
from ..runs.stored import RESULTS_FORMAT
from ..runtime.classifiers import (
    Classifier,
    OwnClassifier,
    classifier_for,
    probabilities,
    rows_per_chunk,
    weights_fingerprint,
)
from ..runtime.devices import device_name
from ..runtime.processes import map_across_processes
from ..utils.files import fingerprint
from .evaluation import DetectionMetric
from .parsing import Run
from .trainers.detection import DetectionTrainer

_ERRORS_PER_CLASS = 2
_EXCERPT = 1500


def describe_backbone(name: str, classifier: Classifier) -> dict[str, Any]:
    """A folder goes by its last name, so that no local path is recorded."""
    encoder, tokenizer = classifier.encoder, classifier.tokenizer
    vocabulary = (
        tokenizer.backend_tokenizer.to_str() if isinstance(classifier, OwnClassifier) else tokenizer.get_vocab()
    )
    return {
        "name": Path(name).resolve().name if Path(name).is_dir() else name,
        "layers": encoder.config.num_hidden_layers if encoder else 0,
        "fingerprint": fingerprint(encoder and weights_fingerprint(encoder), vocabulary),
    }


def describe_run(run: Run, splits: dict[str, Split], model: Any, tokenizer: Any) -> dict[str, Any]:
    """All that is known before training."""
    return {
        "format": RESULTS_FORMAT,
        "task": run.task.name,
        "recipe": run.recipe,
        "seed": run.training.seed,
        "labels": run.task.labels,
        "backbone": describe_backbone(run.training.model_name_or_path, classifier_for(model, tokenizer)),
        "parameters": {"trainable": model.num_parameters(only_trainable=True), "total": model.num_parameters()},
        "settings": run.settings(),
        "data": {name: describe_data(split, run.task.labels) for name, split in splits.items()},
    }


def describe_training(trainer: DetectionTrainer) -> dict[str, Any]:
    # An fp16 step that overflows is skipped, and its gradient norm is not a number that JSON can hold.
    history = [{name: x for name, x in entry.items() if math.isfinite(x)} for entry in trainer.state.log_history]
    steps = {"steps": trainer.state.global_step, "batch_size": trainer.args.step_batch_size}
    return steps | trainer.tally.summary() | {"history": history}


def view_logits_of(trainer: DetectionTrainer, split: Split) -> np.ndarray:
    """`[rows, views, classes]`, in order, on every process. `Trainer.predict` would give only the views' mean."""
    args, tokens = trainer.args, trainer.prepare_dataset(split.rows)
    size, indices = (
        max(rows_per_chunk(args.device), args.per_device_eval_batch_size) * args.world_size,
        range(len(tokens)),
    )

    def work(mine: list[int]) -> np.ndarray:
        return trainer.classifier.view_logits(tokens.__getitems__(mine)).cpu().numpy()

    starts = tqdm(indices[::size], "Evaluating", leave=False)
    return np.concatenate([map_across_processes(work, indices[start : start + size]) for start in starts])


def _measure(trainer: DetectionTrainer, logits: np.ndarray, gold: np.ndarray, languages: Any = None) -> dict[str, Any]:
    """The metrics, with the classification loss of the original view."""
    labels = torch.tensor(gold).to(trainer.args.device)
    weights = trainer.row_weights({"labels": labels})
    losses = weights * trainer.classification_loss(torch.tensor(logits[:, 0]).to(labels.device), labels)
    metrics = DetectionMetric(list(trainer.model.config.id2label.values())).compute(
        predictions=probabilities(logits), references=gold, languages=languages
    )
    total = weights.sum().clamp(min=1e-12)
    loss = float(losses.sum() / total)
    margin = 1.96 * float((losses - loss * weights).norm() / total)  # the standard error of a ratio of sums
    return metrics | {"loss": loss, "loss_interval": [loss - margin, loss + margin]}


def describe_data(split: Split, labels: tuple[str, ...]) -> dict[str, Any]:
    counts = np.bincount(split.labels, minlength=len(labels)).tolist() if split.is_labelled else []
    return {
        "name": split.source.name,
        "fingerprint": split.fingerprint,
        "rows": len(split.rows),
        "labels": dict(zip(labels, counts, strict=False)),
        "languages": dict(Counter(filter(None, split.languages)).most_common()),
    }


def _confident_errors(split: Split, predicted: np.ndarray, labels: tuple[str, ...]) -> list[dict[str, Any]]:
    """The worst among the first class's rows, which are the human ones, and the worst among the rest."""
    gold, guess, confidence = split.labels, predicted.argmax(1), predicted.max(1)
    order = np.argsort(-confidence, kind="stable")
    wrong = order[(gold != guess)[order]]
    chosen = [*wrong[gold[wrong] == 0][:_ERRORS_PER_CLASS], *wrong[gold[wrong] != 0][:_ERRORS_PER_CLASS]]
    return [
        {
            "id": split.rows[int(row)]["id"],
            "gold": labels[gold[row]],
            "predicted": labels[guess[row]],
            "probability": float(confidence[row]),
            "code": split.rows[int(row)]["code"][:_EXCERPT],
        }
        for row in chosen
    ]


def describe_split(
    trainer: DetectionTrainer, split: Split, logits: np.ndarray, labels: tuple[str, ...], seen: set[str]
) -> dict[str, Any]:
    gold, languages, predicted = split.labels, split.languages, probabilities(logits)
    metrics = _measure(trainer, logits, gold, languages)
    if logits.shape[1] > 1:
        alone = _measure(trainer, logits[:, :1], gold)
        metrics["original_view"] = {name: alone[name] for name in ("accuracy", "macro_f1", "auc")}
    # An entry for each row, so that two runs can be compared row by row.
    classes = {"gold": gold, "predicted": predicted.argmax(1), "original_view": logits[:, 0].argmax(1)}
    metrics["by_row"] = {
        **{name: " ".join(map(str, numbers.tolist())) for name, numbers in classes.items()},
        "language": "".join("?" if not name else "s" if name in seen else "u" for name in languages),
    }
    return metrics | {"content": split.content, "confident_errors": _confident_errors(split, predicted, labels)}


def describe_machine(device: torch.device, processes: int, precision: str) -> dict[str, Any]:
    libraries = ("torch", "transformers", "accelerate", "datasets", "evaluate", "scikit-learn")
    return {
        "versions": {"codedetect": __version__, "python": platform.python_version()}
        | {n: version(n) for n in libraries},
        "hardware": {
            "device": device_name(device),
            "processes": processes,
            "threads": torch.get_num_threads(),
            "precision": precision,
        },
        "time": datetime.now(UTC).isoformat(timespec="seconds"),
    }
