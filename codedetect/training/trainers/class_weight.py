"""Class weights, and the other remedies for rare classes."""

from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from ...errors import InputError
from ..losses import class_weights, cross_entropy, supervised_contrastive
from ..sampling import BalancedDraws
from ..settings import ClassWeightSettings, changed_settings
from ..statistics import balancing_weights_of
from ..tokenizing import TokenizedDataset
from .base import BaseTrainer


class ClassWeightTrainer(BaseTrainer):
    """Weights each row's loss by its class, as both papers do (equation 1 of Shovon and Parvez, 2026).

        loss = Σ w[y] · CE(logits, y) / Σ w[y],  where "balanced" is w[c] = N / (C · n[c])

    Both sums run over the whole optimiser step. `focal_gamma`, `logit_adjustment`, `balanced_sampling`, `balance` and
    `contrastive_weight` are further remedies for rare classes, and combine with the weights.

    Args:
        model, args, train_dataset, ...: As for `DetectionTrainer`.

    Example:
        >>> args = DetectionArguments("out", class_weights="balanced")
        >>> ClassWeightTrainer(model=NAME, args=args, train_dataset=train).train()
    """

    settings: ClassVar[Any] = ClassWeightSettings

    def count_classes(self) -> None:
        """Set the class weights and the logit offsets from the training labels, and record the class prior."""
        args, labels, classes = self.args, self.train_labels, self.model.config.num_labels
        if labels is None and changed_settings(args, ClassWeightSettings) and self.train_dataset is not None:
            raise InputError("class weights need a train_dataset that has a length and a `label` column")
        labels = np.arange(classes) if labels is None else labels
        counts = np.bincount(labels, minlength=classes)
        weights = class_weights(counts, args.class_weights)
        drawn = np.maximum(np.sign(counts) if args.balanced_sampling else counts, 1e-12)
        offsets = args.logit_adjustment * np.log(drawn / drawn.sum())  # Menon et al. (2021); in the loss only
        self.class_weights, self.offsets = (self.on_device(x.astype(np.float32)) for x in (weights, offsets))
        self._weights_of_one = self.class_weights if args.class_weights == "none" else None
        self.balance = balancing_weights_of(self.train_dataset, labels, args.strata)
        self.class_prior = drawn * weights * np.bincount(labels, self.balance, classes) / np.maximum(counts, 1)
        self.class_prior /= np.exp(offsets)

    def prepare_train_dataset(self) -> Any:
        args, dataset = self.args, super().prepare_train_dataset()
        if args.strata:
            if not isinstance(dataset, TokenizedDataset):
                raise InputError("`balance` needs a data set with a `code` column, and no `input_ids`")
            dataset.columns["weights"] = self.balance.astype(np.float32)
        if not args.balanced_sampling or self.train_labels is None:
            return dataset
        return BalancedDraws(dataset, self.train_labels, args.seed if args.data_seed is None else args.data_seed)

    def row_weights(self, inputs: Any) -> Tensor:
        weights = self.class_weights[self.on_device(inputs["labels"])]
        return weights * self.on_device(inputs["weights"]) if "weights" in inputs else weights

    @property
    def has_equal_weights(self) -> bool:
        is_unweighted = self.class_weights is self._weights_of_one and not self.args.strata
        return is_unweighted and type(self).row_weights is ClassWeightTrainer.row_weights

    def classification_loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        return cross_entropy(logits + self.offsets, labels, self.args.label_smoothing_factor, self.args.focal_gamma)

    def compute_loss(
        self, model: Any, inputs: Any, return_outputs: bool = False, num_items_in_batch: Tensor | None = None
    ) -> Any:
        loss, outputs = super().compute_loss(model, inputs, True, num_items_in_batch)
        if self.args.contrastive_weight:
            with torch.autocast(self.args.device.type, enabled=False):
                labels, temperature = self.on_device(inputs["labels"]), self.args.contrastive_temperature
                losses = supervised_contrastive(outputs.features[:, 0], labels, temperature)
            loss = loss + self.args.contrastive_weight * self.step_mean("contrastive", losses, num_items_in_batch)
        return (loss, outputs) if return_outputs else loss
