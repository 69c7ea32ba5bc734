"""Running a model over encoded rows, in one process or shared among several."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
import xxhash
from scipy.special import softmax

from .models import CodeDetectModel
from .models.grouping import consecutive_groups, to_device

Rows = Mapping[str, Any]  # columns: the tokenizer's `input_ids`, `lengths` and `style`, and any cached `features`


class BatchLimit(NamedTuple):
    """The most that one forward pass takes when predicting."""

    rows: int = 2048
    tokens: int = 32768


DEFAULT_LIMIT = BatchLimit()


def model_inputs(rows: Rows, device: torch.device) -> dict[str, Any]:
    inputs: dict[str, Any] = {
        name: to_device(np.stack(list(rows[name]), dtype=np.float32), device)
        for name in ("features", "style")
        if name in rows
    }
    if "input_ids" in rows:
        inputs["input_ids"] = np.concatenate(list(rows["input_ids"]), dtype=np.int64)  # the model moves them
        inputs["lengths"] = [row.tolist() for row in rows["lengths"]]
    return inputs


def pieces(rows: Rows, budget: int) -> list[Rows]:
    """Cut rows into consecutive pieces of about `budget` tokens at most."""
    if "input_ids" not in rows:
        return [rows]
    parts = consecutive_groups([len(ids) for ids in rows["input_ids"]], budget)
    return [{name: column[part] for name, column in rows.items()} for part in parts]


@torch.no_grad()
def _run(model: CodeDetectModel, rows: Rows, limit: BatchLimit, step: Callable[..., torch.Tensor]) -> np.ndarray:
    model.eval()
    starts = range(0, len(next(iter(rows.values()))), limit.rows)
    batches = ({name: column[start : start + limit.rows] for name, column in rows.items()} for start in starts)
    outputs = [step(**model_inputs(piece, model.device)) for batch in batches for piece in pieces(batch, limit.tokens)]
    return torch.cat(outputs).float().cpu().numpy()


def view_logits(model: CodeDetectModel, rows: Rows, limit: BatchLimit = DEFAULT_LIMIT) -> np.ndarray:
    """[rows, views, classes]"""
    return _run(model, rows, limit, lambda **inputs: model(**inputs).view_logits)


def embeddings(model: CodeDetectModel, rows: Rows, limit: BatchLimit = DEFAULT_LIMIT) -> np.ndarray:
    """[rows, views, width]"""
    return _run(model, rows, limit, lambda input_ids, lengths, **_: model.embed(input_ids, lengths))


def probabilities(logits: np.ndarray) -> np.ndarray:
    """From `view_logits`, [rows, classes]."""
    if not np.isfinite(logits).all():
        raise FloatingPointError("the model's output is not finite: it has diverged, or needs --precision float32")
    return softmax(logits.mean(1).astype(np.float64), axis=1)


def rows_per_chunk(device: torch.device) -> int:
    """Enough rows to keep one device busy for some seconds."""
    return 128 if device.type == "cpu" else 2048


def weights_fingerprint(module: torch.nn.Module) -> str:
    digest = xxhash.xxh3_64()
    for tensor in module.state_dict().values():
        digest.update(tensor.cpu().contiguous().flatten().view(torch.uint8).numpy().data)
    return digest.hexdigest()
