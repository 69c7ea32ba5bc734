"""Comparing our unpadded encoder pass with the stock encoder's padded one."""

import random
from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from ..runtime.classifiers import OwnClassifier
from ..runtime.precision import DTYPES
from ..training.building import build
from ..training.parsing import Run
from .stand_ins import snippet

_ROWS = 8
_LOSS_SCALE = 256  # keeps small fp16 gradients above zero, as the Trainer's gradient scaler does
_FLOAT32_TOLERANCE, _TIMES_THE_STOCK_ERROR = 1e-3, 4


class Comparison(NamedTuple):
    """Each error is the length of the difference from the stock encoder in float32, over that result's length."""

    precision: str
    quantity: str
    ours: float
    stock: float  # the stock encoder's own error in this precision

    @property
    def passed(self) -> bool:
        return self.ours <= max(_FLOAT32_TOLERANCE, _TIMES_THE_STOCK_ERROR * self.stock)


def _precisions(device: torch.device) -> list[str]:
    return ["float32", "bf16"] if device.type == "cpu" else list(DTYPES)


def compare_with_stock(run: Run) -> Iterator[Comparison]:
    """Run rows from very short to full length through both, without dropout, in each precision of the device."""
    device, rng = run.training.device, random.Random(0)
    model, tokenizer = build(run.training, run.task.labels)
    model.to(device).eval()
    snippets = [snippet(rng, run.training.max_length * number**2 // 300, number % 2) for number in range(_ROWS)]
    packed = tokenizer.encode_snippets(snippets)
    padded = tokenizer(snippets, return_tensors="pt").to(device)
    labels = (torch.arange(_ROWS) % 3 == 0).long().to(device)

    def stock_logits(dtype: torch.dtype) -> Tensor:
        with torch.autocast(device.type, dtype, enabled=dtype != torch.float32):
            states = model.encoder(padded.input_ids, padded.attention_mask).last_hidden_state
        return model.head(states[:, 0].float())

    def with_gradients(logits: Tensor) -> dict[str, Tensor]:
        gradients = torch.autograd.grad(_LOSS_SCALE * F.cross_entropy(logits, labels), list(model.parameters()))
        return {"logits": logits.detach(), "gradients": torch.cat([gradient.flatten() for gradient in gradients])}

    reference = with_gradients(stock_logits(torch.float32))
    for precision in _precisions(device):
        ours: Any = OwnClassifier(model, tokenizer, precision).forward(packed).logits
        both = with_gradients(ours), with_gradients(stock_logits(DTYPES[precision]))
        for quantity, right in reference.items():
            yield Comparison(precision, quantity, *(float((x[quantity] - right).norm() / right.norm()) for x in both))
