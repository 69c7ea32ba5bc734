"""One interface over our own model and any stock sequence classifier: encode snippets, and run batches of them.

A batch is a mapping of columns that stay on the host, each with an entry for every row: `input_ids`, which holds a
row's views or windows end to end, their `lengths`, and perhaps `style` or a frozen encoder's cached `features`.
"""

from typing import Any

from ...models import CodeDetectModel
from .base import (
    DEFAULT_LIMIT,
    BatchLimit,
    Classifier,
    Rows,
    probabilities,
    rows_per_chunk,
    usable_positions,
    weights_fingerprint,
)
from .own import OwnClassifier
from .stock import StockClassifier

__all__ = [
    "DEFAULT_LIMIT",
    "BatchLimit",
    "Classifier",
    "OwnClassifier",
    "Rows",
    "classifier_for",
    "probabilities",
    "rows_per_chunk",
    "usable_positions",
    "weights_fingerprint",
]


def classifier_for(
    model: Any, tokenizer: Any, precision: str = "auto", limit: BatchLimit = DEFAULT_LIMIT, is_private: bool = False
) -> Classifier:
    if model.config.model_type == CodeDetectModel.config_class.model_type:
        return OwnClassifier(model, tokenizer, precision, limit, is_private)
    if tokenizer is not None and model.config.pad_token_id is None:  # as in most decoders
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
        model.config.pad_token_id = tokenizer.pad_token_id
    return StockClassifier(model, tokenizer, precision, limit, is_private)
