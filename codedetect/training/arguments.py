"""`DetectionArguments`: the stock `TrainingArguments`, with codedetect's settings added."""

import copy
import os
from dataclasses import dataclass, fields
from datetime import timedelta
from typing import Any, Literal, Self, get_args, get_origin

from accelerate import PartialState
from accelerate.utils import parse_flag_from_env
from transformers import TrainingArguments

from ..data.arguments import option
from ..errors import InputError
from ..recipes import COMMON, NO_BACKBONE, RECIPES, override
from ..runtime.classifiers import DEFAULT_LIMIT, BatchLimit
from ..runtime.devices import announce, choose_device_type
from ..runtime.precision import resolve_precision
from .settings import (
    NEED_OUR_CODE,
    ClassWeightSettings,
    ConsistencySettings,
    ModelSettings,
    RateSettings,
    RunSettings,
    changed_settings,
)

METHOD_SETTINGS = (ClassWeightSettings, ConsistencySettings, RateSettings)  # each has a trainer of its own
SETTINGS = (ModelSettings, *METHOD_SETTINGS, RunSettings)
_SHARDING = ("FSDP", "DEEPSPEED", "MEGATRON_LM", "PARALLELISM_CONFIG")  # as the launcher's variables name them


@dataclass
class DetectionArguments(
    ModelSettings, ClassWeightSettings, ConsistencySettings, RateSettings, RunSettings, TrainingArguments
):
    """The arguments of every codedetect trainer: all of `TrainingArguments`, and the settings in `settings.py`.

    With their defaults, the added settings change nothing, and training goes as it does under `TrainingArguments`.
    `codedetect train --help` describes each of them.

    Example:
        >>> DetectionArguments("out", class_weights="balanced", delexicalise=True, head_learning_rate=2e-4)
        >>> DetectionArguments.from_recipe("multiview", output_dir="out", learning_rate=1e-5)
    """

    # Stock settings with other defaults. None of them changes the weights.
    hub_strategy: str = option("end", "Must stay end: only a finished model is pushed.")
    logging_nan_inf_filter: bool = option(False, "Hide non-finite losses from the log. It makes every step wait.")
    ddp_timeout: int = option(6 * 3600, "How many seconds the other processes wait while one downloads or tokenizes.")
    ddp_broadcast_buffers: bool | None = option(False, "Must stay False: processes may run unequal numbers of passes.")

    @classmethod
    def from_recipe(cls, name: str, **overrides: Any) -> Self:
        """Start from one of the recipes that the run scripts use.

        Args:
            name: Such as `multiview`, `weighted` or `partial`.
            **overrides: Any settings that should differ from the recipe's.

        Returns:
            The arguments that `codedetect train --recipe NAME` would train with.
        """
        if name not in RECIPES:
            raise InputError(f"there is no recipe {name!r}: choose from {', '.join(RECIPES)}")
        return cls(**override(COMMON | RECIPES[name].flags, overrides))

    @classmethod
    def copy_of(cls, args: TrainingArguments | None) -> Self:
        """A trainer's own copy of whichever kind of arguments it was given."""
        if args is None or isinstance(args, cls):
            return cls() if args is None else copy.copy(args)
        stock = [field for field in fields(TrainingArguments) if field.init]
        return cls(**{f.name: getattr(args, f.name) for f in stock if getattr(args, f.name) != f.default})

    def fill_in(self, stored: dict[str, Any], groups: list[Any]) -> None:
        """Take a finished model's settings, of the model and these groups, wherever the user has left the default."""
        if stored.get("ensemble") and ConsistencySettings not in groups:
            stored = stored | {"ensemble": False}
        for group in (ModelSettings, *filter(None, groups)):
            untouched = {field.name for field in fields(group)} - set(changed_settings(self, group))
            for name in untouched & stored.keys():
                setattr(self, name, stored[name])

    def __post_init__(self) -> None:
        self._check()
        device_type = choose_device_type(self.use_cpu)
        self.use_cpu: bool = device_type == "cpu"
        self.precision = self._requested_precision()
        self.resolved_precision = resolve_precision(self.precision, device_type)
        if self.resolved_precision == "fp16" and self.use_cpu:
            raise InputError("fp16 needs a GPU: pass --precision auto")
        self.bf16, self.fp16 = self.resolved_precision == "bf16", self.resolved_precision == "fp16"
        if self.use_cpu and "LOCAL_RANK" in os.environ:
            # Accelerate would name the device `cpu:0`, onto which older transformers cannot load an optimiser.
            os.environ["ACCELERATE_TORCH_DEVICE"] = "cpu"
            # The stock class passes the timeout on for GPUs only.
            PartialState(cpu=True, backend=self.ddp_backend, timeout=timedelta(seconds=self.ddp_timeout))
        super().__post_init__()
        self.mixed_precision = "no" if self.resolved_precision == "float32" else self.resolved_precision
        # Without a launcher the Trainer would use DataParallel, which cannot split packed rows.
        self._n_gpu: int = min(self._n_gpu, 1)
        if self.batch_size:
            self.per_device_train_batch_size: int = self._divide(self.batch_size)

    def _requested_precision(self) -> str:
        asked = {name for name in ("bf16", "fp16") if getattr(self, name)} | {self.precision} - {"auto", None}
        if len(asked) > 1:
            raise InputError(f"the flags ask for both {' and '.join(sorted(map(str, asked)))}: pass only --precision")
        if self.encoder_layers == 0:
            if asked - {"float32"}:
                raise InputError(
                    "a model without an encoder computes in float32: leave out --precision, --bf16 and --fp16"
                )
            return "float32"
        if asked:
            return str(asked.pop())
        launched = os.environ.get("ACCELERATE_MIXED_PRECISION", "no")
        if launched not in ("no", "bf16", "fp16"):
            raise InputError(f"the launcher's {launched} is not supported: pass --precision bf16, fp16 or float32")
        return self.precision or "float32" if launched == "no" else launched

    @property
    def _batches_per_step(self) -> int:
        return self.gradient_accumulation_steps * (1 if self.accelerator_config.split_batches else self.world_size)

    @property
    def step_batch_size(self) -> int:
        """The rows of one optimiser step, over all processes and accumulated batches."""
        return self.per_device_train_batch_size * self._batches_per_step

    @property
    def batch_limit(self) -> BatchLimit:
        tokens = min(self.max_step_tokens or DEFAULT_LIMIT.tokens, DEFAULT_LIMIT.tokens)
        return BatchLimit(self.per_device_eval_batch_size, tokens)

    def _divide(self, rows: int) -> int:
        parts, accumulated = self._batches_per_step, self.gradient_accumulation_steps
        if rows % parts:
            among = [f"{self.world_size} processes"] * (self.world_size > 1)
            among += [f"{accumulated} accumulated batches"] * (accumulated > 1)
            raise InputError(
                f"a step of {rows} rows cannot be divided among {' and '.join(among)}: use a number that divides it, "
                f"or change the step with --batch_size {rows + -rows % parts} or --per_device_train_batch_size"
            )
        return rows // parts

    def announce(self) -> None:
        if self.process_index == 0:
            batch = f"{self.step_batch_size} rows a step"
            if self._batches_per_step > 1:
                batch += f" ({self._batches_per_step} × {self.per_device_train_batch_size})"
            announce(self.device, self.resolved_precision, self.world_size, batch)

    def _check(self) -> None:
        if self.hub_token:
            raise InputError("--hub_token could leak into saved files: set HF_TOKEN, or run `hf auth login`")
        if self.hub_strategy != "end":
            raise InputError("--hub_strategy must be end: the stock Trainer's other strategies upload a whole folder")
        if self.ddp_broadcast_buffers:
            raise InputError("--ddp_broadcast_buffers must stay False")
        if self.balanced_sampling and self.dataloader_persistent_workers:
            raise InputError("--dataloader_persistent_workers would repeat the first epoch of --balanced_sampling")
        for field in (field for group in SETTINGS for field in fields(group)):
            choices = field.metadata.get("choices") or (get_origin(field.type) is Literal and get_args(field.type))
            if choices and getattr(self, field.name) not in (*choices, field.default):
                raise InputError(f"--{field.name} takes {', '.join(choices)}; not {getattr(self, field.name)!r}")
        sharded = [f"--{name}" for name in ("fsdp", "fsdp_config", "deepspeed") if getattr(self, name)]
        sharded += [f"the launcher's {name}" for name in _SHARDING if parse_flag_from_env(f"ACCELERATE_USE_{name}")]
        if sharded:
            raise InputError(
                f"{sharded[0]} is not supported, because the encoder reads its weights whole: launch with plain "
                "--multi_gpu, and lower --max_step_tokens if memory runs out"
            )
        for name in ("mixed_probability", "token_dropout", "label_smoothing_factor"):
            if not 0 <= getattr(self, name) <= 1:
                raise InputError(f"--{name} must lie between 0 and 1")
        for name in (
            "batch_size",
            "per_device_train_batch_size",
            "per_device_eval_batch_size",
            "gradient_accumulation_steps",
            "max_step_tokens",
        ):
            if getattr(self, name) is not None and getattr(self, name) < 1:
                raise InputError(f"--{name} must be at least 1")
        if self.num_train_epochs <= 0 and self.max_steps <= 0:
            raise InputError("--num_train_epochs must be above 0")
        self._check_model()

    def _check_model(self) -> None:
        if self.windows < 1 or self.lora_rank < 0 or self.ngrams < 0:
            raise InputError("--windows must be at least 1, and --lora_rank and --ngrams at least 0")
        if self.model_name_or_path == NO_BACKBONE and self.encoder_layers != 0:
            raise InputError("an encoder needs a backbone: pass --model_name_or_path, or --encoder_layers 0")
        if self.encoder_layers == 0 and not (self.style_measures or self.ngrams):
            raise InputError("a model without an encoder (--encoder_layers 0) needs --style or --ngrams")
        if self.encoder_layers == 0 and self.lora_rank:
            raise InputError("--encoder_layers 0 leaves nothing for --lora_rank")
        if len(self.views) > 1 and (self.windows > 1 or self.encoder_layers == 0):
            raise InputError("the delexicalised and mixed views need an encoder, and --windows 1")
        if self.pooling == "surprise":
            is_frozen = self.trainable_layers == 0 and not self.lora_rank and self.encoder_layers != 0
            if not (is_frozen and (self.style_measures or self.ngrams)) or len(self.views) > 1 or self.token_dropout:
                raise InputError(
                    "--pooling surprise needs a frozen language model (--trainable_layers 0), --style or --ngrams to "
                    "train beside it, and no views or token dropout: start from --recipe surprise"
                )
        if self.token_dropout and self.windows > 1:
            raise InputError("--token_dropout needs --windows 1")
        if self.contrastive_weight and (self.encoder_layers == 0 or not (self.trainable_layers or self.lora_rank)):
            raise InputError("--contrastive_weight needs an encoder that trains")
        if self.contrastive_weight and self.max_step_tokens:
            raise InputError("--max_step_tokens cannot cut a batch for the contrastive term, which compares all of it")
        if self.head == "stock" and (ours := [x for x in changed_settings(self, ModelSettings) if x in NEED_OUR_CODE]):
            undo = " ".join(f"--{name} {getattr(ModelSettings, name)}" for name in ours)
            raise InputError(
                f"--head stock saves no code, and predicting would need ours: pass {undo}, or another head"
            )
