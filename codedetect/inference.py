"""Running a model over encoded rows, in one process or shared among several."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
import torch
import xxhash
from accelerate import PartialState
from accelerate.utils import gather_object
from scipy.special import softmax

from .models import CodeDetectModel
from .models.grouping import consecutive_groups, to_device

T = TypeVar("T")
Rows = Mapping[str, Any]  # columns: the tokenizer's `input_ids`, `lengths` and `style`, and any cached `features`

_TOKENS_PER_CALL = 32768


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
def _run(model: CodeDetectModel, rows: Rows, step: Callable[..., torch.Tensor]) -> np.ndarray:
    model.eval()
    outputs = [step(**model_inputs(piece, model.device)) for piece in pieces(rows, _TOKENS_PER_CALL)]
    return torch.cat(outputs).float().cpu().numpy()


def view_logits(model: CodeDetectModel, rows: Rows) -> np.ndarray:
    """[rows, views, classes]"""
    return _run(model, rows, lambda **inputs: model(**inputs).view_logits)


def embeddings(model: CodeDetectModel, rows: Rows) -> np.ndarray:
    """[rows, views, width]"""
    return _run(model, rows, lambda input_ids, lengths, **_: model.embed(input_ids, lengths))


def probabilities(logits: np.ndarray) -> np.ndarray:
    """From `view_logits`, [rows, classes]."""
    if not np.isfinite(logits).all():
        raise FloatingPointError("the model's output is not finite: it has diverged, or needs --precision float32")
    return softmax(logits.mean(1).astype(np.float64), axis=1)


def shared(work: Callable[[Any], np.ndarray], items: Sequence[T]) -> np.ndarray:
    """Have each process do its share of `items`. All get the whole result, with each item once, in order."""
    with PartialState().split_between_processes(list(items)) as mine:
        return np.concatenate(gather_object([work(mine)] if mine else []))


def rows_per_chunk(device: torch.device) -> int:
    """Enough rows to keep one device busy for some seconds."""
    return 128 if device.type == "cpu" else 2048


def weights_fingerprint(module: torch.nn.Module) -> str:
    digest = xxhash.xxh3_64()
    for tensor in module.state_dict().values():
        digest.update(tensor.cpu().contiguous().flatten().view(torch.uint8).numpy().data)
    return digest.hexdigest()
