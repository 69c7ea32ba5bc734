"""The Trainer that computes the loss: class weights and multi-view consistency, in any combination.

Every term is a sum over rows, divided by the totals of the whole optimiser step. The gradient is therefore the same
however the step is cut: into pieces, accumulated batches or processes.
"""

from collections.abc import Iterator
from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import Trainer

from ..inference import Rows, model_inputs, pieces
from ..models.grouping import to_device
from .augment import augment
from .losses import VIEW_WEIGHTS, class_weights, cross_entropy, symmetric_kl


def _step_tokens(device: torch.device) -> int:
    """How many tokens' activations to hold at once: about half of a GPU's memory for a base-sized encoder."""
    if device.type == "cuda":
        return int(torch.cuda.get_device_properties(device).total_memory / 2**30 * 800)
    return 8192


class ObjectiveTrainer(Trainer):
    loss_is_scaled_for_ga = True

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        classes, device = self.model.config.num_labels, self.args.device
        counts = np.bincount(self.train_dataset.labels, minlength=classes)
        self.class_weights = torch.tensor(class_weights(counts, self.args.class_weights), dtype=torch.float32).to(
            device
        )
        self.term_names = ["loss_classification", *(f"loss_kl_{view}" for view in self.args.views[1:])]
        # This process's sums since the last log: the loss terms, and a confusion matrix of the training predictions.
        self._terms = torch.zeros(len(self.term_names), device=device)
        self._confusion = torch.zeros(classes * classes, dtype=torch.long, device=device)
        self._steps = 0

    def get_batch_samples(
        self, epoch_iterator: Iterator[Rows], num_batches: int, device: torch.device
    ) -> tuple[list[Rows], Tensor]:
        """Also returns the step's rows and class weight, as means over the processes because DDP averages gradients."""
        batches = [batch for _, batch in zip(range(num_batches), epoch_iterator, strict=False)]
        weights = self.class_weights[to_device(np.concatenate([batch["labels"] for batch in batches]), device)]
        self._steps += 1
        return batches, self.accelerator.reduce(torch.stack([torch.ones_like(weights), weights]).sum(1), "mean")

    def training_step(self, model: Any, inputs: Rows, num_items_in_batch: Tensor | None = None) -> Tensor:
        rows = augment(inputs, self.processing_class, self.args, self.state.global_step)
        parts = pieces(rows, self.args.max_step_tokens or _step_tokens(self.args.device))
        losses = []
        for part in parts:
            with nullcontext() if part is parts[-1] else self.accelerator.no_sync(model):
                losses.append(super().training_step(model, part, num_items_in_batch))
        return torch.stack(losses).sum()

    def compute_loss(
        self, model: Any, inputs: Rows, return_outputs: bool = False, num_items_in_batch: Any = None
    ) -> Any:
        labels = to_device(inputs["labels"], self.args.device)
        outputs = model(**model_inputs(inputs, self.args.device))
        original, *others = outputs.view_logits.unbind(1)
        losses, weights = self.classification_loss(original, labels)
        rows, weight = (len(labels), weights.sum()) if num_items_in_batch is None else num_items_in_batch

        terms = [losses.sum() / weight, *(symmetric_kl(original, other).sum() / rows for other in others)]
        factors = [1.0, *(self.args.kl_weight * VIEW_WEIGHTS[view] for view in self.args.views[1:])]
        loss = sum(factor * term for factor, term in zip(factors, terms, strict=True))

        self._terms += torch.stack(terms).detach()
        self._confusion.index_add_(0, labels * original.shape[1] + original.argmax(1), torch.ones_like(labels))
        return (loss, outputs) if return_outputs else loss

    def classification_loss(self, logits: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """Each row's weighted loss, and its weight."""
        weights = self.class_weights[labels]
        return weights * cross_entropy(logits, labels, self.args.label_smoothing_factor), weights

    def take_tallies(self) -> tuple[np.ndarray, np.ndarray, int]:
        """Since the last call, over all processes: the loss terms' sums, the confusion matrix, and the steps."""
        terms = np.array(self.accelerator.reduce(self._terms, "mean").tolist())
        confusion = np.array(self.accelerator.reduce(self._confusion, "sum").tolist())
        steps, self._steps = self._steps, 0
        self._terms.zero_()
        self._confusion.zero_()
        return terms, confusion.reshape(len(self.class_weights), -1), steps
