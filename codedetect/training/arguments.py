"""The training flags, and reading them over a recipe's defaults."""

import argparse
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any, Literal, NoReturn

import torch
from transformers import HfArgumentParser, TrainingArguments

from ..data.splits import DataArguments, option
from ..errors import InputError, first_line
from ..models.precision import resolve_precision
from ..recipes import CODEBERT, DEFAULT_RECIPES, RECIPES, is_operational
from ..tasks import TASKS, Task


@dataclass
class ModelArguments:
    model_name_or_path: str = option(CODEBERT, "The backbone: a Hub ID or a folder.")
    encoder_layers: int | None = option(None, "Keep only the backbone's first N layers.")
    trainable_layers: int = option(-1, "Train only the last N layers: 0 freezes the encoder, -1 trains all of it.")
    head: Literal["linear", "mlp", "residual"] = option("linear", "The classification head.")
    pooling: Literal["auto", "first", "mean", "last"] = option("auto", "auto is the first token, or a decoder's last.")
    max_length: int = option(512, "Tokens per view, special tokens included.")
    truncation: Literal["start", "first_last"] = option("start", "Which tokens of a long snippet stay.")
    prefix: bool = option(False, "Start each view with the structural prefix.")
    ensemble: bool = option(False, "Predict with the mean of the views' logits.")
    mode_token: str | None = option(None, "UniXcoder's own framing: pass '<encoder-only>'.")


@dataclass
class DetectionArguments(TrainingArguments):
    class_weights: Literal["none", "balanced"] = option("none", "balanced is N / (classes x rows of the class).")
    delexicalise: bool = option(False, "Add the delexicalised view.")
    mixed_probability: float = option(0.0, "How often the mixed view gets its comment lines in training; 0 drops it.")
    kl_weight: float = option(0.5, "Lambda, the weight of the symmetric KL terms.")
    token_dropout: float = option(0.0, "The share of the original view's tokens that are masked in training.")
    head_learning_rate: float | None = option(None, "The head's own peak rate; by default --learning_rate.")
    one_cycle: bool = option(False, "Linear warm-up, then cosine, between OneCycleLR's floors.")
    precision: Literal["auto", "float32", "bf16", "fp16"] = option("auto", "auto is the fastest that the hardware has.")
    max_step_tokens: int | None = option(None, "Run a larger batch in pieces of this size; the gradient is the same.")
    save_minutes: float = option(10.0, "Save a checkpoint this often, besides any that --save_steps asks for.")
    early_stopping_patience: int | None = option(None, "Stop after this many evaluations without a new best.")
    overwrite_output_dir: bool = option(False, "Replace the run in --output_dir.")

    # Stock flags with other defaults.
    bf16: bool | None = option(None, "The same as --precision bf16; False is float32.")
    fp16: bool | None = option(None, "The same as --precision fp16; False is float32.")
    weight_decay: float = option(0.01, "AdamW's weight decay.")
    logging_steps: float = option(0.02, "Log every N steps; below 1, a share of the run.")
    save_strategy: str = option("no", "no, steps, epoch or best, besides --save_minutes.")
    save_total_limit: int | None = option(2, "How many checkpoints to keep.")
    remove_unused_columns: bool = option(False, "Must stay False.")
    ddp_find_unused_parameters: bool | None = option(False, "Passed to DistributedDataParallel.")
    ddp_broadcast_buffers: bool | None = option(False, "Must stay False: processes may run unequal numbers of pieces.")

    def __post_init__(self) -> None:
        self._check()
        self.use_cpu: bool = self.use_cpu or not torch.accelerator.is_available()
        launched = os.environ.get("ACCELERATE_MIXED_PRECISION")
        if self.bf16 or self.fp16:
            self.precision = "bf16" if self.bf16 else "fp16"
        elif self.precision == "auto" and False in (self.bf16, self.fp16):
            self.precision = "float32"
        elif self.precision == "auto" and launched in ("bf16", "fp16"):
            self.precision = "bf16" if launched == "bf16" else "fp16"
        device_type = "cpu" if self.use_cpu else str(torch.accelerator.current_accelerator())
        self.resolved_precision = resolve_precision(self.precision, device_type)
        if self.resolved_precision == "fp16" and self.use_cpu:
            raise InputError("fp16 needs a GPU: pass --precision auto")
        self.bf16, self.fp16 = self.resolved_precision == "bf16", self.resolved_precision == "fp16"
        super().__post_init__()
        self.mixed_precision = "no" if self.resolved_precision == "float32" else self.resolved_precision
        # Without a launcher the Trainer would use DataParallel, which cannot split packed rows.
        self._n_gpu: int = min(self._n_gpu, 1)

    def _check(self) -> None:
        if self.hub_token:
            raise InputError("--hub_token could leak into saved files: set HF_TOKEN, or run `hf auth login`")
        if self.remove_unused_columns or self.ddp_broadcast_buffers:
            raise InputError("--remove_unused_columns and --ddp_broadcast_buffers must stay False")
        for name in ("mixed_probability", "token_dropout", "label_smoothing_factor"):
            if not 0 <= getattr(self, name) <= 1:
                raise InputError(f"--{name} must lie between 0 and 1")
        for name in ("per_device_train_batch_size", "gradient_accumulation_steps", "max_step_tokens"):
            if getattr(self, name) is not None and getattr(self, name) < 1:
                raise InputError(f"--{name} must be at least 1")
        if self.num_train_epochs <= 0 and self.max_steps <= 0:
            raise InputError("--num_train_epochs must be above 0")

    @property
    def views(self) -> tuple[str, ...]:
        return ("original", *["delexicalised"] * self.delexicalise, *["mixed"] * (self.mixed_probability > 0))


@dataclass
class Run:
    task: Task
    recipe: str
    data: DataArguments
    model: ModelArguments
    training: DetectionArguments

    def settings(self) -> dict[str, Any]:
        """Every flag that bears on the result, as JSON values."""
        training = self.training.to_dict()
        values = asdict(self.data) | asdict(self.model) | {f.name: training[f.name] for f in fields(self.training)}
        return {name: value for name, value in values.items() if not is_operational(name)}


class _Parser(HfArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see --help)")


def parse_run(argv: Sequence[str], task: str | None = None) -> Run:
    """`task` is the calling script's subtask. Without one, it comes from --task or from the recipe."""
    parser = _Parser((DataArguments, ModelArguments, DetectionArguments), allow_abbrev=False)
    parser.add_argument("--recipe", choices=RECIPES, help="A named set of defaults; any flag overrides it.")
    parser.add_argument("--task", type=str.lower, choices=[task] if task else TASKS, default=task, help="The subtask.")
    # Every flag is already set on this namespace, so argparse fills in no defaults: it shows what was really passed.
    unset = object()
    passed = parser.parse_args(argv, argparse.Namespace(**dict.fromkeys(vars(parser.parse_args([])), unset)))
    given = {name: value for name, value in vars(passed).items() if value is not unset}

    task = given.get("task", task)
    recipe = given.get("recipe") or DEFAULT_RECIPES.get(task or "a", "baseline")
    task = task or RECIPES[recipe].task
    defaults = RECIPES[recipe].flags | {"output_dir": f"runs/subtask_{task}_{recipe}"}
    if "lr_scheduler_type" in given:
        defaults["one_cycle"] = False
    if given.get("early_stopping_patience"):
        defaults |= {"load_best_model_at_end": True, "restore_callback_states_from_checkpoint": True}
    if "eval_steps" in given:
        defaults["eval_strategy"] = "steps"
    if "save_steps" in given:
        defaults["save_strategy"] = "steps"
    elif (defaults | given).get("load_best_model_at_end"):
        defaults["eval_strategy"] = defaults["save_strategy"] = (defaults | given).get("eval_strategy", "epoch")
        defaults["save_steps"] = given.get("eval_steps", 500)
    parser.set_defaults(**defaults)
    try:
        data, model, training, _ = parser.parse_args_into_dataclasses(list(argv), look_for_args_file=False)
    except ValueError as error:
        raise InputError(first_line(error)) from None
    return Run(TASKS[task], recipe, data, model, training)
