"""The one model class: any encoder and head over views or windows, and linear scorers of the surface."""

import shutil
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import reduce
from itertools import chain
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import AutoModel, PreTrainedModel
from transformers.utils import ModelOutput

from .configuration import CodeDetectConfig
from .encoders import encode
from .grouping import to_device
from .heads import HEADS
from .precision import DTYPES, resolve_precision
from .remote_code import copy_code
from .surface import NgramScorer, StyleScorer
from .tokenization import CodeDetectTokenizer  # noqa: F401 (remote code brings only what the model imports)


@dataclass
class CodeDetectOutput(ModelOutput):
    loss: Tensor | None = None
    logits: Tensor | None = None  # [rows, classes], the mean over views
    view_logits: Tensor | None = None  # [rows, views, classes]
    features: Tensor | None = None  # [rows, views, width], if there is an encoder


class CodeDetectModel(PreTrainedModel):
    config_class = CodeDetectConfig
    base_model_prefix = "codedetect"
    supports_gradient_checkpointing = True
    _supports_sdpa = True
    run_precision: str | None = None  # replaces `config.precision` for this object, and is not saved

    def __init__(self, config: CodeDetectConfig, pretrained: PreTrainedModel | None = None) -> None:
        """`pretrained` is a loaded encoder to start from, which keeps its weights."""
        super().__init__(config)
        self.encoder: Any = None
        self.head: Any = None
        if config.encoder_config is not None:
            self.encoder = pretrained or AutoModel.from_config(config.encoder_config, trust_remote_code=False)
            if hasattr(self.encoder, "pooler"):
                self.encoder.pooler = None  # never used, and distributed training trips over unused weights
            self.head = HEADS[config.head](config.encoder_config.hidden_size, config.num_labels)
        self.style = StyleScorer(config.style_measures, config.num_labels) if config.style_measures else None
        self.ngrams = NgramScorer(config.ngram_order, config.num_labels) if config.ngram_order else None
        self.post_init()
        self.freeze()

    def _init_weights(self, module: nn.Module) -> None:
        if isinstance(module, nn.Linear):  # one of the head's: the encoder initialises itself
            self.head.initialise(module)
        else:
            super()._init_weights(module)

    @classmethod
    def from_pretrained(cls, *args: Any, **kwargs: Any) -> Any:
        kwargs.setdefault("use_kernels", False)  # or a GPU would fetch kernels from the Hub, and fail offline
        loaded = super().from_pretrained(*args, **kwargs)
        (loaded[0] if isinstance(loaded, tuple) else loaded).freeze()  # loading makes every weight trainable again
        return loaded

    def save_pretrained(self, save_directory: str | Path, is_main_process: bool = True, **kwargs: Any) -> None:
        if is_main_process:
            self.config.code_files = copy_code(Path(save_directory))
        super().save_pretrained(save_directory, is_main_process=is_main_process, **kwargs)
        for weights in Path(save_directory).glob("model*.safetensors") if is_main_process else ():
            shutil.copymode(Path(save_directory, "config.json"), weights)  # safetensors lets only its owner read them

    def get_input_embeddings(self) -> nn.Module | None:
        return self.encoder and self.encoder.get_input_embeddings()

    def freeze(self) -> None:
        """Let only the encoder's last `config.trainable_layers` layers train."""
        if self.config.trainable_layers is None:
            return
        depth = self.config.encoder_config.num_hidden_layers
        layers = next(m for m in self.encoder.modules() if isinstance(m, nn.ModuleList) and len(m) == depth)
        self.encoder.requires_grad_(False)
        layers[max(depth - self.config.trainable_layers, 0) :].requires_grad_(True)

    def train(self, mode: bool = True) -> Self:
        """A wholly frozen encoder runs without dropout, so that its features can be cached."""
        if self.config.trainable_layers != 0:
            return super().train(mode)
        if self.encoder.training:
            self.encoder.eval()
        self.training = mode
        self.head.train(mode)
        return self

    @property
    def precision(self) -> str:
        """The number format of the encoder's matrix products when it predicts."""
        if self.dtype != torch.float32 or self.encoder is None:
            return next((name for name, dtype in DTYPES.items() if dtype == self.dtype), "float32")
        return resolve_precision(self.run_precision or self.config.precision, self.device.type)

    def embed(self, input_ids: np.ndarray, lengths: Sequence[Sequence[int]]) -> Tensor:
        """Pooled features, [rows, views, width], of the views whose tokens lie end to end in `input_ids`.

        Windows are averaged, by their lengths, into one view.

        The model sets its own precision when predicting, so that every caller gets the same numbers. In training
        that is left to the Trainer, which must also scale fp16 gradients.
        """
        device, dtype = self.device, DTYPES[self.precision]
        with nullcontext() if self.training else torch.autocast(device.type, dtype, enabled=dtype != self.dtype):
            pooled = encode(self.encoder, to_device(input_ids, device), list(chain(*lengths)), self.config.pooling)
        if not self.config.windows:
            return pooled.unflatten(0, (len(lengths), -1))
        rows = to_device(np.repeat(np.arange(len(lengths)), [len(row) for row in lengths]), pooled.device)
        shares = to_device(np.array([size / sum(row) for row in lengths for size in row], np.float32), pooled.device)
        return pooled.new_zeros(len(lengths), pooled.shape[1]).index_add(0, rows, pooled * shares[:, None])[:, None]

    def original_tokens(self, input_ids: np.ndarray, lengths: Sequence[Sequence[int]]) -> tuple[Tensor, list[int]]:
        """Each row's first view, or all of its windows, end to end on the host; and their sizes."""
        tokens, totals = torch.from_numpy(input_ids), [sum(row) for row in lengths]
        sizes = totals if self.config.windows else [row[0] for row in lengths]
        if sizes != totals:
            tokens = torch.cat([row[:size] for row, size in zip(tokens.split(totals), sizes, strict=True)])
        return tokens, sizes

    def forward(
        self,
        input_ids: Tensor | np.ndarray | None = None,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        style: Tensor | None = None,
        labels: Tensor | None = None,
        lengths: Sequence[Sequence[int]] | None = None,
        features: Tensor | None = None,
    ) -> CodeDetectOutput:
        """Classify the tokenizer's padded output, or a NumPy array of packed `input_ids` with `lengths`.

        `features`, from `embed`, spare the encoder. The head's, the style's and the n-grams' logits add up.
        """
        if isinstance(input_ids, Tensor):
            input_ids, lengths = _unpad(input_ids, attention_mask, token_type_ids)
        packed: Any = (input_ids, lengths)
        if self.encoder is not None and features is None:
            features = self.embed(*packed)
        parts = []
        with torch.autocast(self.device.type, enabled=False):
            if features is not None:
                parts.append(self.head(features.to(self.dtype)))
            if self.style is not None:
                parts.append(self.style(style)[:, None])
            if self.ngrams is not None:
                parts.append(self.ngrams(*self.original_tokens(*packed))[:, None])
        view_logits = reduce(torch.add, parts)
        logits = view_logits.mean(1)
        loss = None if labels is None else F.cross_entropy(logits, labels)
        return CodeDetectOutput(loss=loss, logits=logits, view_logits=view_logits, features=features)


def _unpad(
    input_ids: Tensor, attention_mask: Tensor | None, views: Tensor | None
) -> tuple[np.ndarray, list[list[int]]]:
    if attention_mask is None or views is None:
        raise ValueError("pass all that the tokenizer returns: model(**tokenizer(code, return_tensors='pt'))")
    real = attention_mask.bool()
    lengths = views.new_zeros(len(views), int(views.max()) + 1).scatter_add_(1, views, real.to(views.dtype))
    return input_ids[real].long().cpu().numpy(), [[size for size in row if size] for row in lengths.tolist()]
