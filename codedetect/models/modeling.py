"""The model class: any encoder and head over views or windows, plus linear scorers of style and n-grams."""

from dataclasses import dataclass
from functools import reduce
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import AutoModel, PreTrainedModel
from transformers.utils import ModelOutput

from .configuration import CodeDetectConfig
from .heads import HEADS, SurpriseHead
from .pooling import pool
from .scorers import NgramScorer, StyleScorer
from .tokenization import CodeDetectTokenizer  # noqa: F401 (remote code brings only what the model imports)


@dataclass
class CodeDetectOutput(ModelOutput):
    """The result of a forward pass.

    Attributes:
        loss: The plain cross-entropy, if labels were passed.
        logits: `[rows, classes]`, the mean over the views.
        view_logits: `[rows, views, classes]`. The first view is the original snippet.
        features: `[rows, views, width]`, the encoder's pooled output, if there is an encoder.
        hidden_states: If asked for, one `[rows × views, tokens, width]` tensor for the embeddings and for each layer.
    """

    loss: Tensor | None = None
    logits: Tensor | None = None
    view_logits: Tensor | None = None
    features: Tensor | None = None
    hidden_states: tuple[Tensor, ...] | None = None


def freeze_encoder(encoder: Any, trainable_layers: int) -> None:
    """Let only the last `trainable_layers` layers of any transformer train."""
    depth = encoder.config.num_hidden_layers
    layers = next(m for m in encoder.modules() if isinstance(m, nn.ModuleList) and len(m) == depth)
    encoder.requires_grad_(False)
    layers[max(depth - trainable_layers, 0) :].requires_grad_(True)


def _left_aligned(input_ids: Tensor, starts: Tensor, sizes: Tensor, width: int) -> tuple[Tensor, Tensor]:
    """Cut `[rows, parts]` stretches out of each row. Returns `[rows, parts, width]` tokens, and their mask."""
    columns = torch.arange(width, device=input_ids.device)
    places = (starts[..., None] + columns).clamp(max=input_ids.shape[1] - 1)
    return input_ids[:, None].expand(-1, starts.shape[1], -1).gather(2, places), columns < sizes[..., None]


class CodeDetectModel(PreTrainedModel):
    """A sequence classifier whose logits are the sum of its head's, its style scorer's and its n-gram scorer's.

    Args:
        config: Says which of those parts it has.
        pretrained: A loaded encoder to start from, which keeps its weights.

    Example:
        >>> inputs = AutoTokenizer.from_pretrained("runs/a")(["x = 1"], return_tensors="pt")
        >>> AutoModelForSequenceClassification.from_pretrained("runs/a")(**inputs).logits
    """

    config_class = CodeDetectConfig
    base_model_prefix = "codedetect"
    supports_gradient_checkpointing = True
    _supports_sdpa = True

    def __init__(self, config: CodeDetectConfig, pretrained: PreTrainedModel | None = None) -> None:
        super().__init__(config)
        self.encoder: Any = None
        self.head: Any = None
        if config.encoder_config is not None:
            self.encoder = pretrained or AutoModel.from_config(config.encoder_config, trust_remote_code=False)
            if hasattr(self.encoder, "pooler"):
                self.encoder.pooler = None  # never used, and distributed training trips over unused weights
            width, classes = config.encoder_config.hidden_size, config.num_labels
            self.head = SurpriseHead(classes) if config.reads_surprise else HEADS[config.head](width, classes)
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

    def get_input_embeddings(self) -> nn.Module | None:
        return self.encoder and self.encoder.get_input_embeddings()

    def freeze(self) -> None:
        if self.config.trainable_layers is not None:
            freeze_encoder(self.encoder, self.config.trainable_layers)
        if self.config.reads_surprise:
            self.head.requires_grad_(False)

    def train(self, mode: bool = True) -> Self:
        """A wholly frozen encoder runs without dropout, so that its features can be cached."""
        if self.config.trainable_layers != 0:
            return super().train(mode)
        if self.encoder.training:
            self.encoder.eval()
        self.training = mode
        self.head.train(mode)
        return self

    def _encode(
        self, input_ids: Tensor, starts: Tensor, sizes: Tensor, is_traced: bool, output_hidden_states: bool
    ) -> tuple[Tensor, Any]:
        width = input_ids.shape[1]
        if sizes.shape[1] > 1:
            width = self.config.max_sequence_length if is_traced else int(sizes.max())
        # A sequence that a row lacks gets one token, to keep the attention finite, and has no weight later.
        tokens, mask = (x.flatten(0, 1) for x in _left_aligned(input_ids, starts, sizes.clamp(min=1), width))
        outputs = self.encoder(
            input_ids=tokens.masked_fill(~mask, self.encoder.config.pad_token_id or 0),
            attention_mask=mask.long(),
            output_hidden_states=output_hidden_states,
        )
        features = pool(self.encoder, outputs.last_hidden_state, tokens, mask, self.config.pooling)
        features = features.unflatten(0, (-1, sizes.shape[1]))
        if self.config.windows:
            features = (features * (sizes / sizes.sum(1, keepdim=True))[..., None]).sum(1, keepdim=True)
        return features, outputs.hidden_states

    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        style: Tensor | None = None,
        labels: Tensor | None = None,
        output_hidden_states: bool = False,
        return_dict: bool = True,
        features: Tensor | None = None,
        ngram_logits: Tensor | None = None,
    ) -> Any:
        """Classify what the checkpoint's tokenizer returns.

        Args:
            input_ids: `[rows, tokens]`. A row holds its views or windows one after another.
            attention_mask: 1 for a real token, and 0 for padding.
            token_type_ids: The number of the view or window that each token belongs to.
            style: `[rows, measures]`, if the model reads style.
            labels: `[rows]`, to get a loss.
            output_hidden_states: Whether to return the encoder's hidden states.
            return_dict: False gives a tuple.
            features: The encoder's pooled output, computed elsewhere, in place of `input_ids`.
            ngram_logits: The same for the n-gram scorer.

        Returns:
            A `CodeDetectOutput`.
        """
        hidden_states = is_present = None
        if input_ids is not None:
            real = torch.ones_like(input_ids) if attention_mask is None else attention_mask.long()
            numbers = torch.zeros_like(input_ids) if token_type_ids is None else token_type_ids
            is_traced = torch.compiler.is_exporting() or torch.jit.is_tracing()  # then no shape may depend on a value
            count = self.config.sequences_per_row if is_traced else int(numbers.max()) + 1
            sizes = ((numbers[..., None] == torch.arange(count, device=numbers.device)) * real[..., None]).sum(1)
            starts = real.argmax(1, keepdim=True) + sizes.cumsum(1) - sizes
            if self.encoder is not None:
                features, hidden_states = self._encode(input_ids, starts, sizes, is_traced, output_hidden_states)
                is_present = None if self.config.windows else (sizes > 0)[..., None]
            if self.ngrams is not None:
                size = sizes.sum(1, keepdim=True) if self.config.windows else sizes[:, :1]
                tokens, mask = _left_aligned(input_ids, starts[:, :1], size, input_ids.shape[1])
                ngram_logits = self.ngrams(tokens[:, 0], mask[:, 0])
        if self.style is not None and style is None:
            raise ValueError("pass all that the tokenizer returns: model(**tokenizer(code, return_tensors='pt'))")

        with torch.autocast(self.device.type, enabled=False):
            parts = [] if features is None else [self.head(features.to(self.dtype))]
            parts += [] if self.style is None else [self.style(style)[:, None]]
        view_logits = reduce(torch.add, parts + ([] if ngram_logits is None else [ngram_logits[:, None]]))
        logits = view_logits.mean(1) if is_present is None else (view_logits * is_present).sum(1) / is_present.sum(1)
        loss = None if labels is None else F.cross_entropy(logits, labels)
        outputs = CodeDetectOutput(loss, logits, view_logits, features, hidden_states)
        return outputs if return_dict else outputs.to_tuple()
