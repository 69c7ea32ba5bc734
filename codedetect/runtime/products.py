"""Applying linear layers with weights that are cast and arranged once, for all the tokens that follow."""

import os
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .precision import autocast_dtype, has_cpu_bf16

# On a CPU, oneDNN keeps a compiled kernel for each of the last 1,024 shapes. Unpadded shapes seldom repeat beyond one
# batch, so that would be 1.5 GB for nothing. It reads these at its first use.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "256")
os.environ.setdefault("LRU_CACHE_CAPACITY", "16")

_SMALL = 1 << 16  # with fewer weights than this, oneDNN takes longer to make a kernel than to use it


def suits_onednn(weight: Tensor) -> bool:
    if weight.device.type != "cpu" or weight.numel() < _SMALL or not torch.backends.mkldnn.is_available():
        return False
    is_x86 = torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
    return is_x86 if weight.dtype == torch.float32 else weight.dtype == torch.bfloat16 and has_cpu_bf16()


def _rearranged(weight: Tensor) -> Tensor:
    """oneDNN rearranges a weight during each product, unless it has been stored that way."""
    return torch.ops.mkldnn._reorder_linear_weight(weight.detach(), 1024)


def _onednn_linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")


def _times(left: Tensor, right: Tensor) -> Tensor:
    """torch multiplies bf16 with oneDNN already, but float32 with MKL, which is slow on AMD's processors."""
    return left @ right if left.dtype == torch.bfloat16 else _onednn_linear(left, right.T)


class _OneDnnLinear(torch.autograd.Function):
    """That operator has no gradient of its own."""

    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, bias: Tensor, stored: Tensor) -> Tensor:
        ctx.save_for_backward(inputs, weight)
        return _onednn_linear(inputs, stored, bias)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (inputs, weight), needed = ctx.saved_tensors, ctx.needs_input_grad
        for_inputs = _times(gradient, weight) if needed[0] else None
        for_bias = _times(gradient.new_ones(1, len(gradient)), gradient)[0] if needed[2] else None
        if not needed[1]:
            return for_inputs, None, for_bias, None
        is_widening = weight.shape[0] >= weight.shape[1]  # it is quicker with the narrower matrix on the right
        return for_inputs, _times(gradient.T, inputs) if is_widening else _times(inputs.T, gradient).T, for_bias, None


class Products:
    """Applies linear layers in autocast's precision. It keeps their weights, so drop it when they change."""

    def __init__(self) -> None:
        self.prepared: dict[tuple[nn.Linear, ...], tuple[Tensor, Tensor, Tensor | None]] = {}

    @staticmethod
    def cast(tensor: Tensor) -> Tensor:
        return tensor.to(autocast_dtype(tensor.device) or tensor.dtype)

    def _joined(self, parts: list[Tensor]) -> Tensor:
        return self.cast(torch.cat(parts) if len(parts) > 1 else parts[0])

    def __call__(self, inputs: Tensor, *layers: nn.Linear) -> Tensor:
        """Several layers' outputs come side by side, from one product."""
        if layers not in self.prepared:
            weight, bias = self._joined([x.weight for x in layers]), self._joined([x.bias for x in layers])
            stored = _rearranged(weight) if suits_onednn(weight) else None
            self.prepared[layers] = weight if stored is None or torch.is_grad_enabled() else stored, bias, stored
        weight, bias, stored = self.prepared[layers]
        if stored is None:
            return F.linear(inputs, weight, bias)
        if not torch.is_grad_enabled():
            return _onednn_linear(self.cast(inputs), stored, bias)
        return _OneDnnLinear.apply(self.cast(inputs), weight, bias, stored)
