"""Losses over tensors, one value per row, so that the Trainer can divide by the whole optimiser step's totals."""

import numpy as np
from torch import Tensor
from torch.nn import functional as F

# Equation 1 of Chauhan and Nur (2026), as multiples of lambda.
VIEW_WEIGHTS = {"delexicalised": 1.0, "mixed": 0.5}


def class_weights(counts: np.ndarray, scheme: str) -> np.ndarray:
    """`balanced` is N / (C · n_c), equation 1 of Shovon and Parvez (2026). A class with no rows gets 0."""
    if scheme == "none":
        return np.ones(len(counts))
    return np.where(counts > 0, counts.sum() / (len(counts) * np.maximum(counts, 1)), 0.0)


def cross_entropy(logits: Tensor, labels: Tensor, smoothing: float) -> Tensor:
    """Unweighted: the caller multiplies each row by its own class's weight.

    PyTorch's `weight=` also weights the smoothing term by class, which at 221:1 teaches the model that a majority
    example is most likely a minority one.
    """
    return F.cross_entropy(logits, labels, label_smoothing=smoothing, reduction="none")


def symmetric_kl(logits: Tensor, other: Tensor) -> Tensor:
    """The mean of KL(p ‖ q) and KL(q ‖ p). Each direction's target is detached, as in the UCSC scripts."""
    p, q = logits.log_softmax(-1), other.log_softmax(-1)
    forward = F.kl_div(q, p.detach(), log_target=True, reduction="none")
    backward = F.kl_div(p, q.detach(), log_target=True, reduction="none")
    return (forward + backward).sum(-1) / 2
