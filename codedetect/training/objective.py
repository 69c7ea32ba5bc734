"""The Trainer that computes the loss: class weights, multi-view consistency and the long-tail losses, combined.

Every term is a sum over rows, divided by the totals of the whole optimiser step. The gradient is therefore the same
however the step is cut: into pieces, accumulated batches or processes. Only the contrastive term differs, because it
compares the rows of one batch.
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
from .losses import VIEW_WEIGHTS, class_weights, cross_entropy, supervised_contrastive, symmetric_kl
from .sampling import BalancedSampler


def step_tokens(device: torch.device) -> int:
    """How many tokens' activations to hold at once: about half of a GPU's memory for a base-sized encoder."""
    if device.type == "cuda":
        return int(torch.cuda.get_device_properties(device).total_memory / 2**30 * 800)
    return 8192


class ObjectiveTrainer(Trainer):
    loss_is_scaled_for_ga = True

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # transformers 5.15 to 5.17 ignore `loss_is_scaled_for_ga`, and would divide an accumulated loss again.
        self.model_accepts_loss_kwargs = True
        classes, device = self.model.config.num_labels, self.args.device
        labels, args = self.train_dataset.labels, self.args
        counts = np.bincount(labels, minlength=classes)
        weights = class_weights(counts, args.class_weights)
        drawn = np.maximum(np.sign(counts) if args.balanced_sampling else counts, 1e-12)
        offsets = args.logit_adjustment * np.log(drawn / drawn.sum())  # Menon et al. (2021); in the loss only
        self.class_weights, self.offsets = (torch.tensor(x, dtype=torch.float32).to(device) for x in (weights, offsets))
        mean_row_weights = np.bincount(labels, self.train_dataset.weights, classes) / np.maximum(counts, 1)
        prior = drawn * weights * mean_row_weights / np.exp(offsets)
        self.model.config.class_prior = (prior / prior.sum()).tolist()

        self.scorers = [scorer for scorer in (self.model.style, self.model.ngrams) if scorer is not None]
        self.factors = {"loss_classification": 1.0}
        self.factors |= {f"loss_kl_{view}": args.kl_weight * VIEW_WEIGHTS[view] for view in args.views[1:]}
        self.factors |= {"loss_contrastive": args.contrastive_weight} if args.contrastive_weight else {}
        self.factors |= {"loss_l2": args.surface_l2} if self.scorers else {}
        # This process's sums since the last log: the loss terms, and a confusion matrix of the training predictions.
        self._terms = torch.zeros(len(self.factors), device=device)
        self._confusion = torch.zeros(classes * classes, dtype=torch.long, device=device)
        self._steps = 0

    def _get_train_sampler(self, train_dataset: Any = None) -> Any:
        if self.args.balanced_sampling:
            return BalancedSampler(
                self.train_dataset.labels, self.args.seed if self.args.data_seed is None else self.args.data_seed
            )
        return super()._get_train_sampler(train_dataset)

    def get_batch_samples(
        self, epoch_iterator: Iterator[Rows], num_batches: int, device: torch.device
    ) -> tuple[list[Rows], Tensor]:
        """Also returns the step's rows and class weight, as means over the processes because DDP averages gradients."""
        batches = [batch for _, batch in zip(range(num_batches), epoch_iterator, strict=False)]
        labels, weights = (
            to_device(np.concatenate([b[name] for b in batches]), device) for name in ("labels", "weights")
        )
        weights = weights * self.class_weights[labels]
        self._steps += 1
        return batches, self.accelerator.reduce(torch.stack([torch.ones_like(weights), weights]).sum(1), "mean")

    def training_step(self, model: Any, inputs: Rows, num_items_in_batch: Tensor | None = None) -> Tensor:
        rows = augment(inputs, self.processing_class, self.args, self.state.global_step)
        is_light = self.model.encoder is None or "features" in rows
        is_whole = self.args.contrastive_weight or (is_light and not self.args.max_step_tokens)
        parts = [rows] if is_whole else pieces(rows, self.args.max_step_tokens or step_tokens(self.args.device))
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
        losses, weights = self.classification_loss(original, labels, to_device(inputs["weights"], self.args.device))
        rows, weight = (len(labels), weights.sum()) if num_items_in_batch is None else num_items_in_batch

        terms = [losses.sum() / weight, *(symmetric_kl(original, other).sum() / rows for other in others)]
        if self.args.contrastive_weight:
            temperature = self.args.contrastive_temperature
            terms.append(supervised_contrastive(outputs.features[:, 0], labels, temperature).sum() / rows)
        if self.scorers:
            squares = torch.stack([scorer.weight.square().sum() for scorer in self.scorers]).sum()
            terms.append(squares / 2 * len(labels) / rows)
        loss = sum(factor * term for factor, term in zip(self.factors.values(), terms, strict=True))

        self._terms += torch.stack(terms).detach()
        self._confusion.index_add_(0, labels * original.shape[1] + original.argmax(1), torch.ones_like(labels))
        return (loss, outputs) if return_outputs else loss

    def classification_loss(
        self, logits: Tensor, labels: Tensor, row_weights: Tensor | float = 1.0
    ) -> tuple[Tensor, Tensor]:
        """Each row's weighted loss, and its weight."""
        weights = self.class_weights[labels] * row_weights
        losses = cross_entropy(logits + self.offsets, labels, self.args.label_smoothing_factor, self.args.focal_gamma)
        return weights * losses, weights

    def take_tallies(self) -> tuple[np.ndarray, np.ndarray, int]:
        """Since the last call, over all processes: the loss terms' sums, the confusion matrix, and the steps."""
        terms = np.array(self.accelerator.reduce(self._terms, "mean").tolist())
        confusion = np.array(self.accelerator.reduce(self._confusion, "sum").tolist())
        steps, self._steps = self._steps, 0
        self._terms.zero_()
        self._confusion.zero_()
        return terms, confusion.reshape(len(self.class_weights), -1), steps
