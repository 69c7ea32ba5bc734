"""The training flags, and reading them over a recipe's defaults."""

import argparse
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from datetime import timedelta
from typing import Any, Literal, NoReturn

from accelerate import PartialState
from accelerate.utils import parse_flag_from_env
from transformers import HfArgumentParser, TrainingArguments

from ..data.arguments import DataArguments, option
from ..devices import announce, choose_device_type
from ..errors import InputError, first_line
from ..flags import UNSUPPORTED, without_effect
from ..inference import DEFAULT_LIMIT, BatchLimit, rows_per_chunk
from ..models.precision import resolve_precision
from ..recipes import CODEBERT, DEFAULT_RECIPES, NO_BACKBONE, RECIPES, is_operational
from ..tasks import TASKS, Task
from ..text.style import GROUPS
from .stock_flags import check_stock_flags

_SHARDING = ("FSDP", "DEEPSPEED", "MEGATRON_LM", "PARALLELISM_CONFIG")  # as the launcher's variables name them


def _names(flag: str, value: str, known: list[str]) -> list[str]:
    """A comma-separated choice, in the order of `known`."""
    chosen = {"all": known, "none": []}.get(value, value.split(","))
    if not set(chosen) <= set(known):
        raise InputError(f"--{flag} takes all, none, or some of {','.join(known)}; not {value!r}")
    return [name for name in known if name in chosen]


@dataclass
class ModelArguments:
    model_name_or_path: str = option(CODEBERT, "The backbone: a Hub ID, a folder, or `none` for plain bytes.")
    encoder_layers: int | None = option(None, "Keep only the backbone's first N layers; with 0, only its tokenizer.")
    trainable_layers: int = option(-1, "Train only the last N layers: 0 freezes the encoder, -1 trains all of it.")
    head: Literal["linear", "mlp", "residual"] = option("linear", "The classification head.")
    pooling: Literal["auto", "first", "mean", "last"] = option("auto", "auto is the first token, or a decoder's last.")
    max_length: int = option(512, "Tokens per view, special tokens included.")
    truncation: Literal["start", "first_last"] = option("start", "Which tokens of a long snippet stay.")
    prefix: bool = option(False, "Start each view with the structural prefix.")
    ensemble: bool = option(False, "Predict with the mean of the views' logits.")
    mode_token: str | None = option(None, "UniXcoder's own framing: pass '<encoder-only>'.")
    windows: int = option(1, "Read a long snippet in up to this many windows of --max_length.")
    lora_rank: int = option(0, "Train low-rank adapters of this rank in place of the encoder's weights.")
    style: str = option("none", f"Add style measures: all, none, or some of {','.join(GROUPS)}.")
    ngrams: int = option(0, "Add token n-grams up to this length.")

    def __post_init__(self) -> None:
        if self.windows < 1 or self.lora_rank < 0 or self.ngrams < 0:
            raise InputError("--windows must be at least 1, and --lora_rank and --ngrams at least 0")
        if self.model_name_or_path == NO_BACKBONE and self.encoder_layers != 0:
            raise InputError("an encoder needs a backbone: pass --model_name_or_path, or --encoder_layers 0")
        if self.encoder_layers == 0 and (self.lora_rank or not (self.style_measures or self.ngrams)):
            raise InputError("--encoder_layers 0 needs --style or --ngrams, and leaves nothing for --lora_rank")

    @property
    def style_measures(self) -> tuple[str, ...]:
        groups = _names("style", self.style, list(GROUPS))
        return tuple(name for group in groups for name in GROUPS[group])


@dataclass
class DetectionArguments(TrainingArguments):
    batch_size: int | None = option(None, "The rows of one optimiser step, divided among the processes.")
    class_weights: Literal["none", "balanced", "sqrt", "effective"] = option(
        "none", "balanced is N / (classes x rows of the class)."
    )
    focal_gamma: float = option(0.0, "The focal loss's exponent; 0 is cross-entropy.")
    logit_adjustment: float = option(0.0, "Add this many times the log class prior to the logits, in the loss only.")
    balanced_sampling: bool = option(False, "Draw each class equally often, with replacement.")
    contrastive_weight: float = option(0.0, "The weight of a supervised contrastive term on the pooled features.")
    contrastive_temperature: float = option(0.1, "That term's temperature.")
    balance: str = option("none", "Weight rows so that these do not predict the label: language, length, or both.")
    surface_learning_rate: float = option(0.05, "The peak rate of the style and n-gram weights.")
    surface_l2: float = option(1e-4, "The L2 penalty on those weights.")
    min_steps: int = option(0, "Add epochs until a run has this many steps.")
    score_stripped: bool = option(False, "Also score the test split without leading and trailing white space.")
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
    bf16: bool | None = option(None, "The same as --precision bf16; False is float32.", nargs="?", const=True)
    fp16: bool | None = option(None, "The same as --precision fp16; False is float32.", nargs="?", const=True)
    do_train: bool | None = option(None, "A run always trains.", nargs="?", const=True)
    do_eval: bool | None = option(None, "False leaves out the validation split.", nargs="?", const=True)
    do_predict: bool | None = option(None, "False leaves out the test split and the submission.", nargs="?", const=True)
    per_device_eval_batch_size: int | None = option(None, "The most rows in a forward pass that does not train.")
    hub_strategy: str = option("end", "Must stay end.")
    weight_decay: float = option(0.01, "AdamW's weight decay.")
    logging_steps: float = option(0.02, "Log every N steps; below 1, a share of the run.")
    logging_nan_inf_filter: bool = option(False, "Hide non-finite losses from the log. It makes every step wait.")
    ddp_timeout: int = option(6 * 3600, "How many seconds the other processes wait while one downloads or tokenizes.")
    save_strategy: str = option("no", "no, steps, epoch or best, besides --save_minutes.")
    save_total_limit: int | None = option(2, "How many checkpoints to keep.")
    remove_unused_columns: bool = option(False, "Must stay False.")
    ddp_find_unused_parameters: bool | None = option(False, "Passed to DistributedDataParallel.")
    ddp_broadcast_buffers: bool | None = option(False, "Must stay False: processes may run unequal numbers of pieces.")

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
            # Accelerate would name the device `cpu:0`, onto which transformers 5.15 cannot load an optimiser.
            os.environ["ACCELERATE_TORCH_DEVICE"] = "cpu"
            # The stock class passes the timeout on for GPUs only.
            PartialState(cpu=True, backend=self.ddp_backend, timeout=timedelta(seconds=self.ddp_timeout))
        skips_evaluation = self.do_eval is False
        super().__post_init__()
        if skips_evaluation and self.do_eval:
            raise InputError("--do_eval False contradicts the flags that evaluate during training")
        self.do_eval = self.do_eval or self.eval_strategy != "no" or (False if skips_evaluation else None)
        self.per_device_eval_batch_size = self.per_device_eval_batch_size or rows_per_chunk(self.device)
        check_stock_flags(self)
        self.mixed_precision = "no" if self.resolved_precision == "float32" else self.resolved_precision
        # Without a launcher the Trainer would use DataParallel, which cannot split packed rows.
        self._n_gpu: int = min(self._n_gpu, 1)
        if self.batch_size:
            self.per_device_train_batch_size: int = self._divide(self.batch_size)

    def _requested_precision(self) -> Any:
        asked = {name for name in ("bf16", "fp16") if getattr(self, name)} | {self.precision} - {"auto"}
        if len(asked) > 1:
            raise InputError(f"the flags ask for both {' and '.join(sorted(asked))}: pass only --precision")
        if asked:
            return asked.pop()
        if False in (self.bf16, self.fp16):
            return "float32"
        launched = os.environ.get("ACCELERATE_MIXED_PRECISION", "no")
        if launched not in ("no", "bf16", "fp16"):
            raise InputError(f"the launcher's {launched} is not supported: pass --precision bf16, fp16 or float32")
        return "auto" if launched == "no" else launched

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
        return BatchLimit(self.per_device_eval_batch_size or DEFAULT_LIMIT.rows, tokens)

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
        if self.remove_unused_columns or self.ddp_broadcast_buffers:
            raise InputError("--remove_unused_columns and --ddp_broadcast_buffers must stay False")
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

    @property
    def strata(self) -> list[str]:
        return _names("balance", self.balance, ["language", "length"])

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

    def __post_init__(self) -> None:
        model, args = self.model, self.training
        if len(args.views) > 1 and (model.windows > 1 or model.encoder_layers == 0):
            raise InputError("the delexicalised and mixed views need an encoder, and --windows 1")
        if args.token_dropout and model.windows > 1:
            raise InputError("--token_dropout needs --windows 1")
        if args.contrastive_weight and (model.encoder_layers == 0 or not (model.trainable_layers or model.lora_rank)):
            raise InputError("--contrastive_weight needs an encoder that trains")

    def settings(self) -> dict[str, Any]:
        """Every flag that bears on the result, as JSON values."""
        training = self.training.to_dict()
        values = asdict(self.data) | asdict(self.model) | {f.name: training[f.name] for f in fields(self.training)}
        return {name: value for name, value in values.items() if not is_operational(name)}


class _Parser(HfArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see --help)")


def _refuse_ignored_flags(given: dict[str, Any], defaults: dict[str, Any], parser: argparse.ArgumentParser) -> None:
    """A flag that only repeats its default asks for nothing, and passes."""
    idle = without_effect(defaults | given)
    for name in (name for name, value in given.items() if value != parser.get_default(name)):
        if name in UNSUPPORTED:
            raise InputError(f"--{name} is not supported: {UNSUPPORTED[name]}")
        if name in idle and given[name] is not False and (name, given[name]) != ("warmup_steps", 0):
            raise InputError(f"--{name} would have no effect: it needs {idle[name]}")


def parse_run(argv: Sequence[str], task: str | None = None) -> Run:
    """`task` is the calling script's subtask. Without one, it comes from --task or from the recipe."""
    parser = _Parser((DataArguments, ModelArguments, DetectionArguments), allow_abbrev=False)
    parser.add_argument("--recipe", choices=RECIPES, help="A named set of defaults; any flag overrides it.")
    parser.add_argument("--task", type=str.lower, choices=[task] if task else TASKS, default=task, help="The subtask.")
    # Every flag is already set on this namespace, so argparse fills in no defaults: it shows what was really passed.
    unset = object()
    passed = parser.parse_args(argv, argparse.Namespace(**dict.fromkeys(vars(parser.parse_args([])), unset)))
    given = {name: value for name, value in vars(passed).items() if value is not unset}
    for flag in ("--train_file", "--validation_file", "--test_file"):
        if sum(word.partition("=")[0].replace("-", "_")[2:] == flag[2:] for word in argv) > 1:
            raise InputError(f"{flag} is given twice, and a split is one file: join the files first")

    task = given.get("task", task)
    recipe = given.get("recipe") or DEFAULT_RECIPES[task or "a"]
    task = task or RECIPES[recipe].task
    defaults = RECIPES[recipe].flags | {"output_dir": f"runs/subtask_{task}_{recipe}"}
    if "per_device_train_batch_size" in given:
        if "batch_size" in given:
            raise InputError("pass --batch_size or --per_device_train_batch_size, and not both")
        defaults["batch_size"] = None
    else:  # accumulating enlarges the recipe's step, as it does the stock Trainer's
        defaults["batch_size"] *= max(given.get("gradient_accumulation_steps", 1), 1)
    if (defaults | given).get("encoder_layers") == 0:
        if given.get("bf16") or given.get("fp16") or given.get("precision") in ("bf16", "fp16"):
            raise InputError("a model without an encoder computes in float32: leave out --precision, --bf16 and --fp16")
        argv = [*argv, "--precision", "float32"]
        if "learning_rate" in given and "surface_learning_rate" not in given:  # the only weights that there are
            defaults["surface_learning_rate"] = given.pop("learning_rate")
    if "lr_scheduler_type" in given:
        defaults["one_cycle"] = False
    if "num_train_epochs" in given:
        defaults["min_steps"] = 0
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
    _refuse_ignored_flags(given, defaults, parser)
    try:
        data, model, training, _ = parser.parse_args_into_dataclasses(list(argv), look_for_args_file=False)
    except (ValueError, TypeError) as error:  # a TypeError comes from an unknown key in a flag that takes JSON
        raise InputError(first_line(error)) from None
    return Run(TASKS[task], recipe, data, model, training)
