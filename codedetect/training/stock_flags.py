"""Finding out, before any long work, whether the stock Trainer can do what its flags ask."""

import copy
from dataclasses import asdict
from typing import Any

import torch
from transformers import Trainer, TrainingArguments, get_scheduler
from transformers.integrations import get_available_reporting_integrations
from transformers.trainer_pt_utils import AcceleratorConfig

from ..errors import InputError, first_line
from .evaluation import METRICS

_OPTIMISER_FLAGS = ("optim_args", "adam_beta1", "adam_beta2", "adam_epsilon")


def _check_optimiser(args: Any) -> None:
    """Build the optimiser and its schedule for one made-up weight."""
    try:
        kind, options = Trainer.get_optimizer_cls_and_kwargs(args)
        optimiser = kind([torch.zeros(1, requires_grad=True)], **options)
    except (ImportError, ValueError, TypeError, AttributeError) as error:
        raise InputError(f"--optim {args.optim.value} cannot be used: {first_line(error)}") from None
    for name in _OPTIMISER_FLAGS:
        setattr(plain := copy.copy(args), name, getattr(TrainingArguments, name))
        if getattr(args, name) != getattr(plain, name) and Trainer.get_optimizer_cls_and_kwargs(plain)[1] == options:
            raise InputError(f"--{name} has no effect on --optim {args.optim.value}")
    try:
        get_scheduler(args.lr_scheduler_type, optimiser, 1, 10**9, args.lr_scheduler_kwargs)
    except (ValueError, TypeError) as error:
        raise InputError(f"--lr_scheduler_type or --lr_scheduler_kwargs cannot be used: {first_line(error)}") from None


def check_stock_flags(args: Any, values: dict[str, Any]) -> None:
    """`values` has only the flags that the user or the recipe set."""
    if values.get("do_eval") is False and args.do_eval:
        raise InputError("--do_eval False contradicts the flags that evaluate during training")
    if values.get("do_train") is False:
        raise InputError("--do_train False leaves an untrained head: to use a finished run, see `codedetect predict`")
    if args.train_sampling_strategy not in ("random", "sequential"):
        raise InputError("--train_sampling_strategy must be random or sequential: batches have no padding to save")
    if (args.metric_for_best_model or "loss").removeprefix("eval_") not in METRICS:
        raise InputError(f"--metric_for_best_model takes {', '.join(METRICS)}; not {args.metric_for_best_model!r}")
    if missing := args.report_to and set(args.report_to) - set(get_available_reporting_integrations()):
        raise InputError(f"--report_to {missing.pop()} is not installed, or is not a tracker that transformers knows")
    stock = asdict(AcceleratorConfig())
    changed = {name for name, value in asdict(args.accelerator_config).items() if value != stock[name]}
    if refused := changed - {"split_batches", "non_blocking"}:
        raise InputError(f"--accelerator_config may not change {refused.pop()}")
    _check_optimiser(args)
