"""What `results.json` records about a run."""

import platform
from collections import Counter
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

import numpy as np
import torch

from .. import __version__
from ..data.splits import Split
from ..devices import device_name
from ..inference import probabilities
from .trainer import DetectionTrainer

FORMAT = 1
_ERRORS_PER_CLASS = 2
_EXCERPT = 1500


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
    """The worst among the human rows, and the worst among the rest."""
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
    metrics = trainer.measure(logits, gold, languages)
    if logits.shape[1] > 1:
        alone = trainer.measure(logits[:, :1], gold)
        metrics["original_view"] = {name: alone[name] for name in ("accuracy", "macro_f1", "auc")}
    # One character per row, so that two runs can be compared row by row.
    metrics["by_row"] = {
        "gold": "".join(f"{label:x}" for label in gold.tolist()),
        "predicted": "".join(f"{label:x}" for label in predicted.argmax(1).tolist()),
        "original_view": "".join(f"{label:x}" for label in logits[:, 0].argmax(1).tolist()),
        "language": "".join("?" if not name else "s" if name in seen else "u" for name in languages),
    }
    return metrics | {"confident_errors": _confident_errors(split, predicted, labels)}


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
