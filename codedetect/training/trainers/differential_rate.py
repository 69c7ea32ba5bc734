"""Differential learning rates and the one-cycle schedule."""

import math
from typing import Any, ClassVar

import torch
from torch.optim.lr_scheduler import LambdaLR, LRScheduler

from ...errors import InputError
from ..settings import RateSettings
from .base import BaseTrainer

# OneCycleLR's defaults, as shares of the peak rate.
_FIRST, _LAST = 1 / 25, 1 / 25 / 1e4


def one_cycle(step: int, warmup: int, total: int) -> float:
    """Not OneCycleLR itself: that warms up on a cosine, where Omega says linear, and it also cycles Adam's beta1."""
    if step < warmup:
        return _FIRST + (1 - _FIRST) * step / warmup
    progress = min((step - warmup) / max(total - 1 - warmup, 1), 1)
    return _LAST + (1 - _LAST) * (1 + math.cos(math.pi * progress)) / 2


class DifferentialRateTrainer(BaseTrainer):
    """Trains a new head faster than the pretrained encoder, as in configuration B of Shovon and Parvez (2026).

    The encoder trains at `learning_rate`, and the head at `head_learning_rate`. In a stock model, the head is every
    parameter outside `base_model`. With `one_cycle`, both rates rise linearly over `warmup_steps` and then fall on a
    cosine. The log shows each rate.

    Args:
        model, args, train_dataset, ...: As for `DetectionTrainer`.

    Example:
        >>> args = DetectionArguments("out", learning_rate=2e-5, head_learning_rate=2e-4, one_cycle=True)
        >>> DifferentialRateTrainer(model=NAME, args=args, train_dataset=train).train()
    """

    settings: ClassVar[Any] = RateSettings
    optimizer: Any
    lr_scheduler: Any

    def create_optimizer(self, model: Any = None) -> torch.optim.Optimizer:
        args, model = self.args, self.model if model is None else model
        if self.optimizer is not None:
            if args.head_learning_rate is not None and "part" not in self.optimizer.param_groups[0]:
                raise InputError("head_learning_rate would have no effect on an optimizer of your own")
            return self.optimizer
        kind, options = self.optimizer_cls_and_kwargs or self.get_optimizer_cls_and_kwargs(args, model)
        rate = options.get("lr", args.learning_rate)
        head_rate = rate if args.head_learning_rate is None else args.head_learning_rate
        rates = {"encoder": rate, "head": head_rate, "surface": args.surface_learning_rate}
        modules = [("encoder", self.classifier.encoder), *(("surface", scorer) for scorer in self.linear_scorers)]
        parts = {weight: part for part, module in modules if module is not None for weight in module.parameters()}
        decayed = set(self.get_decay_parameter_names(model))
        groups: dict[tuple[str, bool], list[torch.Tensor]] = {}
        for name, weight in model.named_parameters():
            if weight.requires_grad:
                part = parts.get(weight, "head")
                # The linear scorers have an L2 term in the loss instead of decay.
                groups.setdefault((part, name in decayed and part != "surface"), []).append(weight)
        self.optimizer = kind(
            [
                {"params": weights, "part": part, "lr": rates[part], "weight_decay": args.weight_decay * decay}
                for (part, decay), weights in groups.items()
            ],
            **options,
        )
        return self.optimizer

    def create_scheduler(self, num_training_steps: int, optimizer: Any = None) -> LRScheduler:
        if self.args.one_cycle and self.lr_scheduler is None:
            warmup = self.args.get_warmup_steps(num_training_steps)
            self.lr_scheduler = LambdaLR(
                optimizer or self.optimizer, lambda step: one_cycle(step, warmup, num_training_steps)
            )
            self._created_lr_scheduler = True  # so that another train() makes a fresh one
        return super().create_scheduler(num_training_steps, optimizer)
