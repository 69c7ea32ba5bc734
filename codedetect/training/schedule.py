"""Differential learning rates and the one-cycle schedule."""

import math
from functools import partial
from typing import Any

import torch
from torch.optim.lr_scheduler import LambdaLR, LRScheduler
from transformers import Trainer

# OneCycleLR's defaults, as shares of the peak rate.
_FIRST, _LAST = 1 / 25, 1 / 25 / 1e4


def one_cycle(step: int, warmup: int, total: int) -> float:
    """Not OneCycleLR itself: that warms up on a cosine, where Omega says linear, and it also cycles Adam's beta1."""
    if step < warmup:
        return _FIRST + (1 - _FIRST) * step / warmup
    progress = min((step - warmup) / max(total - 1 - warmup, 1), 1)
    return _LAST + (1 - _LAST) * (1 + math.cos(math.pi * progress)) / 2


class ScheduleTrainer(Trainer):
    def create_optimizer(self, model: Any = None) -> torch.optim.Optimizer:
        if self.optimizer is None:  # type: ignore[has-type]
            model = self.model if model is None else model
            decayed = set(self.get_decay_parameter_names(model))
            rates = {
                "encoder": self.args.learning_rate,
                "head": self.args.learning_rate
                if self.args.head_learning_rate is None
                else self.args.head_learning_rate,
                "surface": self.args.surface_learning_rate,
            }
            groups: dict[tuple[str, bool], list[torch.Tensor]] = {}
            for name, parameter in model.named_parameters():
                if parameter.requires_grad:
                    part = next((part for part in rates if part in name.split(".")), "surface")
                    # The surface scorers have an L2 term in the loss instead of decay.
                    groups.setdefault((part, name in decayed and part != "surface"), []).append(parameter)
            optimizer_class, options = self.get_optimizer_cls_and_kwargs(self.args, model)
            self.optimizer = optimizer_class(
                [
                    {
                        "params": parameters,
                        "part": part,
                        "lr": rates[part],
                        "weight_decay": self.args.weight_decay * decay,
                    }
                    for (part, decay), parameters in groups.items()
                ],
                **options,
            )
        return self.optimizer

    def create_scheduler(self, num_training_steps: int, optimizer: Any = None) -> LRScheduler:
        if self.args.one_cycle and self.lr_scheduler is None:  # type: ignore[has-type]
            warmup = self.args.get_warmup_steps(num_training_steps)
            shape = partial(one_cycle, warmup=warmup, total=num_training_steps)
            self.lr_scheduler = LambdaLR(optimizer or self.optimizer, lambda step: shape(step))
            self._created_lr_scheduler = True  # so that another train() makes a fresh one
        return super().create_scheduler(num_training_steps, optimizer)

    def _get_learning_rate(self) -> float:
        """Called just before the scheduler moves on, so these are the rates that the step used."""
        self._rates = {f"learning_rate_{group['part']}": group["lr"] for group in self.optimizer.param_groups}
        return super()._get_learning_rate()

    def log(self, logs: dict[str, float], start_time: float | None = None) -> None:
        super().log(logs | self._rates if "loss" in logs else logs, start_time)
