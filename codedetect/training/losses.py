"""Losses over tensors, one value per row, so that the Trainer can divide by the whole optimiser step's totals."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

_EFFECTIVE_BETA = 0.999


def class_weights(counts: np.ndarray, scheme: str) -> np.ndarray:
    """A class with no rows gets 0.

    `balanced` is N / (C · n_c), equation 1 of Shovon and Parvez (2026). `sqrt` takes the root of n_c, and `effective`
    the effective number (1 - β^n_c) / (1 - β) of Cui et al. (2019), in the same formula.
    """
    if scheme == "none":
        return np.ones(len(counts))
    effective = (1 - _EFFECTIVE_BETA**counts) / (1 - _EFFECTIVE_BETA)
    sizes = {"balanced": counts, "sqrt": np.sqrt(counts), "effective": effective}[scheme]
    return np.where(counts > 0, sizes.sum() / (len(counts) * np.maximum(sizes, 1)), 0.0)


def cross_entropy(logits: Tensor, labels: Tensor, smoothing: float = 0.0, focal_gamma: float = 0.0) -> Tensor:
    """Times (1 - p)^gamma, the focal loss of Lin et al. (2017). The caller multiplies by each row's weight.

    PyTorch's `weight=` also weights the smoothing term by class, which at 221:1 teaches the model that a majority
    example is most likely a minority one.
    """
    losses = F.cross_entropy(logits, labels, label_smoothing=smoothing, reduction="none")
    if not focal_gamma:
        return losses
    missed = 1 - logits.softmax(-1).gather(1, labels[:, None])[:, 0]
    return missed.clamp(min=1e-7) ** focal_gamma * losses  # below gamma 1, the gradient at 0 is infinite


def supervised_contrastive(features: Tensor, labels: Tensor, temperature: float) -> Tensor:
    """Equation 2 of Khosla et al. (2020). A row that is alone in its class gets 0."""
    itself = torch.eye(len(labels), dtype=torch.bool, device=labels.device)
    unit = F.normalize(features.float(), dim=1)
    log_shares = (unit @ unit.T / temperature).masked_fill(itself, -1e9).log_softmax(1)
    positives = (labels[:, None] == labels) & ~itself
    return -(log_shares * positives).sum(1) / positives.sum(1).clamp(min=1)


def symmetric_kl(logits: Tensor, other: Tensor) -> Tensor:
    """The mean of KL(p ‖ q) and KL(q ‖ p). Each direction's target is detached, as in the UCSC scripts."""
    p, q = logits.log_softmax(-1), other.log_softmax(-1)
    forward = F.kl_div(q, p.detach(), log_target=True, reduction="none")
    backward = F.kl_div(p, q.detach(), log_target=True, reduction="none")
    return (forward + backward).sum(-1) / 2
