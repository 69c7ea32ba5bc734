"""One interface over our own model and any stock sequence classifier: encode snippets, and run batches of them.

A batch is a mapping of columns that stay on the host, each with an entry for every row: `input_ids`, which holds a
row's views or windows end to end, their `lengths`, and perhaps `style` or a frozen encoder's cached `features`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import torch
import xxhash
from scipy.special import softmax
from torch import Tensor

from ..errors import InputError
from ..models import CodeDetectModel, CodeDetectOutput, CodeDetectTokenizer, Encoding
from ..models.tokenization import View, as_columns
from ..text.cleaning import clean
from ..utils.files import fingerprint
from .encoders import encode
from .grouping import consecutive_groups, to_device
from .ngrams import ngram_logits
from .precision import DTYPES, resolve_precision

Rows = Mapping[str, Any]


class BatchLimit(NamedTuple):
    """The most that one forward pass takes when predicting."""

    rows: int = 2048
    tokens: int = 32768


DEFAULT_LIMIT = BatchLimit()


def rows_per_chunk(device: torch.device) -> int:
    """Enough rows to keep one device busy for some seconds."""
    return 128 if device.type == "cpu" else 2048


def probabilities(view_logits: np.ndarray) -> np.ndarray:
    """Turn `[rows, views, classes]` logits into `[rows, classes]` probabilities."""
    if not np.isfinite(view_logits).all():
        raise FloatingPointError("the model's output is not finite: it has diverged, or needs --precision float32")
    return softmax(view_logits.mean(1).astype(np.float64), axis=1)


def weights_fingerprint(module: torch.nn.Module) -> str:
    digest = xxhash.xxh3_64()
    for tensor in module.state_dict().values():
        digest.update(tensor.cpu().contiguous().flatten().view(torch.uint8).numpy().data)
    return digest.hexdigest()


def usable_positions(config: Any) -> int | None:
    """How many tokens a backbone can read at once, if its config says."""
    positions = getattr(config, "max_position_embeddings", None)
    if not positions or positions < 0:
        return None
    return positions - (config.pad_token_id + 1 if "roberta" in config.model_type else 0)  # it counts from there


class Classifier(ABC):
    """A model and its tokenizer, with the precision and the batch limit at which they run."""

    encoding: Encoding

    def __init__(self, model: Any, tokenizer: Any, precision: str = "auto", limit: BatchLimit = DEFAULT_LIMIT) -> None:
        self.model, self.tokenizer, self.limit = model, tokenizer, limit
        self.precision = resolve_precision(precision, model.device.type) if self.encoder is not None else "float32"

    @property
    @abstractmethod
    def encoder(self) -> Any:
        """The pretrained part of the model, if it has one."""

    @property
    @abstractmethod
    def frame(self) -> tuple[list[int], list[int]]:
        """The special tokens before and after each view."""

    @abstractmethod
    def encode(self, snippets: Sequence[str], views: Sequence[View] | None = None) -> dict[str, list[Any]]:
        """Tokenize snippets into a batch. By default it has the views that prediction reads."""

    @abstractmethod
    def forward(self, rows: Rows, module: Any = None, with_features: bool = False) -> CodeDetectOutput:
        """Run one batch through `module`, which is the model or its wrapper for distributed training."""

    @property
    def text_fingerprint(self) -> str:
        """Names all that `encode` depends on."""
        backend = getattr(self.tokenizer, "backend_tokenizer", None)
        self.encode([""])  # a call leaves its truncation settings in the backend, so make them the same each time
        return fingerprint(self.encoding, backend.to_str() if backend else self.tokenizer.get_vocab())

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.model.device.type, DTYPES[self.precision], enabled=self.precision != "float32")

    def _token_counts(self, rows: Rows) -> list[int]:
        return [len(ids) for ids in rows["input_ids"]]

    def micro_batches(self, rows: Rows, tokens: int) -> list[Rows]:
        """Cut a batch into consecutive parts of about `tokens` tokens at most."""
        if "input_ids" not in rows:
            return [rows]
        counts = self._token_counts(rows) if "lengths" in rows else [len(ids) for ids in rows["input_ids"]]
        return [{name: column[part] for name, column in rows.items()} for part in consecutive_groups(counts, tokens)]

    @torch.no_grad()
    def _run(self, rows: Rows, step: Callable[[Rows], Any]) -> Tensor:
        self.model.eval()
        starts = range(0, len(next(iter(rows.values()))), self.limit.rows)
        batches = ({name: column[at : at + self.limit.rows] for name, column in rows.items()} for at in starts)
        return torch.cat([step(part) for batch in batches for part in self.micro_batches(batch, self.limit.tokens)])

    def view_logits(self, rows: Rows) -> Tensor:
        """Predict any number of rows. Returns `[rows, views, classes]`, on the model's device."""
        return self._run(rows, lambda part: self.forward(part).view_logits).float()


class OwnClassifier(Classifier):
    """Runs a `CodeDetectModel` without padding, and hands its `forward` the encoder's and the n-grams' results."""

    @property
    def encoding(self) -> Encoding:  # type: ignore[override]
        if not isinstance(self.tokenizer, CodeDetectTokenizer):
            raise InputError("this model reads text through its own tokenizer: load that with AutoTokenizer")
        return self.tokenizer.encoding

    @property
    def encoder(self) -> Any:
        return self.model.encoder

    @property
    def frame(self) -> tuple[list[int], list[int]]:
        return self.tokenizer.frame

    def encode(self, snippets: Sequence[str], views: Sequence[View] | None = None) -> dict[str, list[Any]]:
        return self.tokenizer.encode_snippets(snippets, views or self.encoding.prediction_views)

    def _features(self, rows: Rows) -> Tensor:
        device, config, lengths = self.model.device, self.model.config, [row.tolist() for row in rows["lengths"]]
        tokens = to_device(np.concatenate(list(rows["input_ids"]), dtype=np.int64), device)
        with self.autocast():
            pooled = encode(self.encoder, tokens, list(chain(*lengths)), config.pooling)
        if not config.windows:
            return pooled.unflatten(0, (len(lengths), -1))
        owners = to_device(np.repeat(np.arange(len(lengths)), [len(row) for row in lengths]), device)
        shares = to_device(np.array([size / sum(row) for row in lengths for size in row], np.float32), device)
        return pooled.new_zeros(len(lengths), pooled.shape[1]).index_add(0, owners, pooled * shares[:, None])[:, None]

    def features(self, rows: Rows) -> np.ndarray:
        """The encoder's pooled output for any number of rows, as `[rows, views, width]`."""
        return self._run(rows, self._features).cpu().numpy()

    def original_tokens(self, rows: Rows) -> tuple[Tensor, list[int]]:
        """Each row's first view, or all of its windows, end to end on the host; and their sizes."""
        pairs = zip(rows["input_ids"], rows["lengths"], strict=True)
        kept = [ids if self.model.config.windows else ids[: lengths[0]] for ids, lengths in pairs]
        return torch.from_numpy(np.concatenate(kept, dtype=np.int64)), list(map(len, kept))

    def forward(self, rows: Rows, module: Any = None, with_features: bool = False) -> CodeDetectOutput:
        inputs = {
            name: to_device(np.stack(list(rows[name]), dtype=np.float32), self.model.device)
            for name in ("features", "style")
            if name in rows
        }
        if self.encoder is not None and "features" not in inputs:
            inputs["features"] = self._features(rows)
        if self.model.ngrams is not None:
            inputs["ngram_logits"] = ngram_logits(self.model.ngrams, *self.original_tokens(rows))
        return (self.model if module is None else module)(**inputs)


class StockClassifier(Classifier):
    """Runs any `AutoModelForSequenceClassification` through its own `forward`, with the views stacked and padded."""

    @cached_property
    def encoding(self) -> Encoding:  # type: ignore[override]
        config = self.model.config
        length = min(self.tokenizer.model_max_length, usable_positions(config) or 512)
        return Encoding(length, clean=getattr(config, "clean_code", False))

    @property
    def encoder(self) -> Any:
        return getattr(self.model, "get_base_model", lambda: self.model)().base_model  # the first is peft's

    @cached_property
    def frame(self) -> tuple[list[int], list[int]]:
        probe = self.tokenizer("x", return_special_tokens_mask=True)
        inside = [place for place, special in enumerate(probe.special_tokens_mask) if not special]
        return probe.input_ids[: inside[0]], probe.input_ids[inside[-1] + 1 :]

    def encode(self, snippets: Sequence[str], views: Sequence[View] | None = None) -> dict[str, list[Any]]:
        views = views or ["original"]
        snippets = [clean(code).text if self.encoding.clean else code for code in snippets]
        texts = [
            text.encode(errors="replace").decode() for code in snippets for text in self.encoding.texts(code, views)
        ]
        encoded = self.tokenizer(texts, truncation=True, max_length=self.encoding.max_length).input_ids
        sequences = [ids or [self.tokenizer.eos_token_id] for ids in encoded]  # a decoder cannot read nothing
        return as_columns([sequences[at : at + len(views)] for at in range(0, len(sequences), len(views))])

    def _token_counts(self, rows: Rows) -> list[int]:
        return [max(map(max, rows["lengths"])) * len(row) for row in rows["lengths"]]  # with their padding

    def forward(self, rows: Rows, module: Any = None, with_features: bool = False) -> CodeDetectOutput:
        lengths = np.concatenate(list(rows["lengths"]))
        mask = np.arange(lengths.max()) < lengths[:, None]
        mask = mask[:, ::-1] if self.tokenizer.padding_side == "left" else mask
        ids = np.full(mask.shape, self.model.config.pad_token_id or 0, np.int64)
        ids[mask] = np.concatenate(list(rows["input_ids"]))
        inputs = {"input_ids": ids, "attention_mask": mask.astype(np.int64)}
        tensors = {name: to_device(array, self.model.device) for name, array in inputs.items()}
        with self.autocast():
            return forward_padded(
                self.model if module is None else module, tensors, len(rows["lengths"]), with_features
            )


def forward_padded(module: Any, inputs: Mapping[str, Tensor], rows: int, with_features: bool) -> CodeDetectOutput:
    """Run a model's own `forward`, and give the result our shape. A stock model's features are its mean last state."""
    outputs = module(**inputs, **{"output_hidden_states": True} if with_features else {})
    if isinstance(outputs, CodeDetectOutput):
        return outputs
    view_logits, features = outputs.logits.float().unflatten(0, (rows, -1)), None
    if with_features:
        mask = inputs.get("attention_mask", torch.ones_like(inputs["input_ids"]))[..., None]
        features = ((outputs.hidden_states[-1].float() * mask).sum(1) / mask.sum(1)).unflatten(0, (rows, -1))
    return CodeDetectOutput(logits=view_logits.mean(1), view_logits=view_logits, features=features)


def classifier_for(
    model: Any, tokenizer: Any, precision: str = "auto", limit: BatchLimit = DEFAULT_LIMIT
) -> Classifier:
    if model.config.model_type == CodeDetectModel.config_class.model_type:
        return OwnClassifier(model, tokenizer, precision, limit)
    if tokenizer is not None and model.config.pad_token_id is None:  # as in most decoders
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
        model.config.pad_token_id = tokenizer.pad_token_id
    return StockClassifier(model, tokenizer, precision, limit)
