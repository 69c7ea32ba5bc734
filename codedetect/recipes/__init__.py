"""Recipes: named sets of defaults for the training flags, each a commented YAML file in this folder."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from ..errors import InputError, first_line

CODEBERT = "microsoft/codebert-base"
UNIXCODER = "microsoft/unixcoder-base"
NO_BACKBONE = "none"
PAPER_RECIPES = ("multiview", "baseline", "unweighted", "weighted", "partial", "frozen")
DEFAULT_RECIPES = {"a": "multiview", "b": "weighted", "c": "windows", "custom": "baseline"}


class Recipe(NamedTuple):
    task: str
    flags: dict[str, Any]


def read_flags(path: Path) -> dict[str, Any]:
    """Read a YAML file that maps the names of flags to their values."""
    try:
        flags = yaml.safe_load(path.read_bytes())
    except yaml.YAMLError as error:
        line = f", line {mark.line + 1}" if (mark := getattr(error, "problem_mark", None)) else ""
        raise InputError(f"{path}{line} is not YAML: {getattr(error, 'problem', None) or first_line(error)}") from None
    if not isinstance(flags, dict):
        raise InputError(f"{path} must have one `flag: value` to a line, such as `learning_rate: 1.0e-5`")
    return {str(name).lstrip("-").replace("-", "_"): value for name, value in flags.items()}


_FILES = {path.stem: read_flags(path) for path in sorted(Path(__file__).parent.glob("*.yaml"))}
COMMON = _FILES.pop("common")
RECIPES = {name: Recipe(flags.pop("task"), flags) for name, flags in _FILES.items()}


def override(defaults: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """Lay the flags that a user gave over a recipe's, together with what they imply."""
    values = {**defaults}
    if "per_device_train_batch_size" in given:
        if given.get("batch_size"):
            raise InputError("pass --batch_size or --per_device_train_batch_size, and not both")
        values["batch_size"] = None
    elif values.get("batch_size"):  # accumulating enlarges the recipe's step, as it does the stock Trainer's
        values["batch_size"] *= max(given.get("gradient_accumulation_steps", 1), 1)
    if "bf16" in given or "fp16" in given:
        values["precision"] = None if given.get("bf16") or given.get("fp16") else "float32"
    elif "precision" in given:
        values |= {"bf16": False, "fp16": False}
    if "learning_rate" in given and (values | dict(given)).get("encoder_layers") == 0:  # it has no other weights
        values["surface_learning_rate"] = given["learning_rate"]
    if "lr_scheduler_type" in given:
        values["one_cycle"] = False
    if "num_train_epochs" in given:
        values["min_steps"] = 0
    if given.get("early_stopping_patience"):
        values |= {"load_best_model_at_end": True, "restore_callback_states_from_checkpoint": True}
    if "eval_steps" in given:
        values["eval_strategy"] = "steps"
    if "save_steps" in given:
        values["save_strategy"] = "steps"
    elif (merged := values | dict(given)).get("load_best_model_at_end"):
        values["eval_strategy"] = values["save_strategy"] = merged.get("eval_strategy", "epoch")
        values["save_steps"] = merged.get("eval_steps") or 500
    return values | dict(given)


_OPERATIONAL = re.compile(
    r"(overwrite_)?output_dir|resume_from_checkpoint|push_to_hub|(hub|save|log|logging|do)_.*|disable_tqdm|report_to"
    r"|run_name|dataloader_(num|p).*|max_step_tokens|local_rank|use_cpu|model_name_or_path|data|.*_file"
    r"|ddp_timeout|submission_header|per_device_eval_batch_size|remove_unused_columns"
)


def is_operational(flag: str) -> bool:
    """Whether a flag only says where things are or how they are watched. Data and backbones go by their content."""
    return bool(_OPERATIONAL.fullmatch(flag))
