"""From token sequences, laid end to end, to one pooled vector each."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..models.modeling import pool
from .attention import GroupedAttention, SequenceAttention, has_fused_dropout
from .dropout import add_dropped
from .grouping import consecutive_groups, length_groups, padded_layout, starts_of, to_device
from .precision import has_cpu_bf16

# On a CPU, oneDNN keeps a compiled kernel for each of the last 1,024 shapes. Unpadded shapes seldom repeat beyond one
# batch, so that would be 1.5 GB for nothing. It reads these at its first use.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "256")
os.environ.setdefault("LRU_CACHE_CAPACITY", "16")


def encode(encoder: Any, tokens: Tensor, lengths: Sequence[int], pooling: str) -> Tensor:
    """`tokens` is [sum of lengths]; the result is [sequences, width]."""
    config = encoder.config
    is_roberta = config.model_type in ("roberta", "xlm-roberta") and not config.is_decoder
    if is_roberta and pooling == "first" and _has_plain_layers(encoder):
        return encode_packed(encoder, tokens, lengths, grouped=tokens.device.type != "cpu")
    return encode_padded(encoder, tokens, lengths, pooling)


def _has_plain_layers(encoder: Any) -> bool:
    """The packed pass reads the layers' weights directly, so it would miss adapters and activation checkpointing."""
    is_checkpointed = any(layer.gradient_checkpointing for layer in encoder.encoder.layer)
    return not is_checkpointed and not hasattr(encoder, "peft_config")


def encode_padded(encoder: Any, tokens: Tensor, lengths: Sequence[int], pooling: str) -> Tensor:
    """Any backbone's own forward pass, on groups of similar length."""
    if encoder.training and not has_fused_dropout(tokens.device):
        encoder.set_attn_implementation("eager")
    slack, budget = (96, 2048) if tokens.device.type == "cpu" else (2048, 32768)
    groups = length_groups(lengths, slack, budget)
    pooled = []
    for group in groups:
        places, mask = (to_device(array, tokens.device) for array in padded_layout(lengths, group))
        input_ids = tokens[places].masked_fill(~mask, encoder.config.pad_token_id or 0)
        states = encoder(input_ids=input_ids, attention_mask=mask.long()).last_hidden_state.float()
        pooled.append(pool(states, mask, pooling))
    return torch.cat(pooled)[to_device(np.concatenate(groups).argsort(), tokens.device)]


def encode_packed(encoder: Any, tokens: Tensor, lengths: Sequence[int], grouped: bool) -> Tensor:
    """RoBERTa's forward pass with no padding, and with only the first token going through the last layer."""
    device = tokens.device
    # Small packs stay in a CPU's cache, but in training each pack adds its own gradient to every weight.
    trains_all = torch.is_grad_enabled() and encoder.get_input_embeddings().weight.requires_grad
    packs = [lengths[part] for part in consecutive_groups(lengths, 32768 if grouped or trains_all else 2048)]
    linear = _Linear(device.type, reused=len(packs) > 2)
    pooled = []
    for pack, ids in zip(packs, tokens[None].split([sum(pack) for pack in packs], 1), strict=True):
        positions = np.arange(sum(pack)) - np.repeat(starts_of(pack), pack) + encoder.config.pad_token_id + 1
        states = encoder.embeddings(
            input_ids=ids, token_type_ids=torch.zeros_like(ids), position_ids=to_device(positions[None], device)
        )[0]
        attend = GroupedAttention(pack, device) if grouped else SequenceAttention(pack)
        *layers, last = encoder.encoder.layer
        for layer in layers:
            states = _layer(layer, states, attend, linear)
        pooled.append(_layer(last, states, attend, linear, first_tokens=to_device(starts_of(pack), device)))
    return torch.cat(pooled).float()


class _Linear:
    """Applies linear layers, preparing each one's weights once. Autocast would cast frozen weights at every use."""

    def __init__(self, device_type: str, reused: bool) -> None:
        self.dtype = torch.get_autocast_dtype(device_type) if torch.is_autocast_enabled(device_type) else None
        # oneDNN rearranges a weight before each product, unless it has been stored that way. The results are equal.
        self.rearrange = reused and device_type == "cpu" and self.dtype == torch.bfloat16 and has_cpu_bf16()
        self.weights: dict[nn.Linear, tuple[Tensor, Tensor]] = {}

    def cast(self, tensor: Tensor) -> Tensor:
        return tensor.to(self.dtype or tensor.dtype)

    def __call__(self, layer: nn.Linear, inputs: Tensor) -> Tensor:
        if layer not in self.weights:
            weight, bias = self.cast(layer.weight), self.cast(layer.bias)
            if self.rearrange and not (weight.requires_grad or inputs.requires_grad):
                weight = torch.ops.mkldnn._reorder_linear_weight(weight, len(inputs))
            self.weights[layer] = weight, bias
        weight, bias = self.weights[layer]
        if weight.is_mkldnn:
            return torch.ops.mkldnn._linear_pointwise(self.cast(inputs), weight, bias, "none", [], "")
        return F.linear(inputs, weight, bias)


def _layer(
    layer: Any,
    states: Tensor,
    attend: SequenceAttention | GroupedAttention,
    linear: _Linear,
    first_tokens: Tensor | None = None,
) -> Tensor:
    attention, merge, middle, output = layer.attention.self, layer.attention.output, layer.intermediate, layer.output
    inputs = linear.cast(states)
    wanted = slice(None) if first_tokens is None else first_tokens
    query, key, value = (
        linear(projection, source).unflatten(-1, (attention.num_attention_heads, -1))
        for projection, source in (
            (attention.query, inputs[wanted]),
            (attention.key, inputs),
            (attention.value, inputs),
        )
    )
    rate = attention.dropout.p if attention.training else 0.0
    attended = attend(query, key, value, rate, first_only=first_tokens is not None).flatten(1)
    states = merge.LayerNorm(add_dropped(states[wanted], linear(merge.dense, attended), merge.dropout))
    widened = middle.intermediate_act_fn(linear(middle.dense, states))
    return output.LayerNorm(add_dropped(states, linear(output.dense, widened), output.dropout))
