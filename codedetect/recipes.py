"""Recipes: named sets of defaults for the training flags."""

import re
from typing import Any, NamedTuple

CODEBERT = "microsoft/codebert-base"
UNIXCODER = "microsoft/unixcoder-base"
NO_BACKBONE = "none"


class Recipe(NamedTuple):
    task: str
    flags: dict[str, Any]


def _warmup(steps: int, batch: int, epochs: int) -> float:
    """A paper's warm-up as a share of its 500,000-row run, so that it shrinks with a subsample.

    The Trainer rounds up; the half step keeps floating point from making that one too many.
    """
    return (steps - 0.5) / (500_000 / batch * epochs)


_OMEGA = {
    "model_name_or_path": CODEBERT,
    "batch_size": 32,
    "num_train_epochs": 1,
    "one_cycle": True,
    "warmup_steps": 0.1,
}
_UCSC_A = {
    "model_name_or_path": CODEBERT,
    "batch_size": 16,
    "num_train_epochs": 1,
    "learning_rate": 2e-5,
    "warmup_steps": _warmup(470, 16, 1),
}
_UCSC_B = _UCSC_A | {"batch_size": 32, "num_train_epochs": 3, "warmup_steps": _warmup(500, 32, 3)}
_MULTIVIEW = {
    "model_name_or_path": UNIXCODER,
    "label_smoothing_factor": 0.1,
    "truncation": "first_last",
    "prefix": True,
    "delexicalise": True,
    "mixed_probability": 0.4,
    "token_dropout": 0.15,
    "ensemble": True,
}
_PARTIAL = {
    "trainable_layers": 1,
    "head": "residual",
    "class_weights": "balanced",
    "learning_rate": 2e-5,
    "head_learning_rate": 2e-4,
}
# Ours are linear in the snippet's surface. If --encoder_layers adds an encoder, it is frozen by default.
_SURFACE = {
    "model_name_or_path": CODEBERT,
    "encoder_layers": 0,
    "trainable_layers": 0,
    "head_learning_rate": 1e-3,
    "learning_rate": 2e-5,
    "batch_size": 256,
    "num_train_epochs": 2,
    "min_steps": 500,
}
ROBUST_STYLE = ("edges", "blanks", "indentation", "spacing", "comments", "wording", "completeness")
_ROBUST = {
    "model_name_or_path": NO_BACKBONE,
    "style": ",".join(ROBUST_STYLE),
    "balance": "language,length",
    "surface_l2": 2.5e-3,
    "score_stripped": True,
}
_WHOLE_SNIPPET = {"style": "all", "ngrams": 3, "windows": 64, "truncation": "first_last"}

RECIPES = {
    "frozen": Recipe("a", _OMEGA | {"trainable_layers": 0, "head": "mlp", "learning_rate": 2e-4}),
    "partial": Recipe("a", _OMEGA | _PARTIAL),
    "multiview": Recipe("a", _UCSC_A | _MULTIVIEW),
    "baseline": Recipe("a", _UCSC_A),
    "unweighted": Recipe("b", _UCSC_B),
    "weighted": Recipe("b", _UCSC_B | {"class_weights": "balanced"}),
    "robust": Recipe("a", _SURFACE | _ROBUST),
    "longtail": Recipe("b", _SURFACE | _WHOLE_SNIPPET | {"class_weights": "sqrt"}),
    "windows": Recipe("c", _SURFACE | _WHOLE_SNIPPET | {"class_weights": "balanced", "surface_l2": 3e-4}),
}
PAPER_RECIPES = ("multiview", "baseline", "unweighted", "weighted", "partial", "frozen")
DEFAULT_RECIPES = {"a": "multiview", "b": "weighted", "c": "windows"}

_OPERATIONAL = re.compile(
    r"(overwrite_)?output_dir|resume_from_checkpoint|push_to_hub|(hub|save|log|logging)_.*|disable_tqdm|report_to"
    r"|run_name|dataloader_(num|p).*|max_step_tokens|local_rank|use_cpu|model_name_or_path|data|.*_file"
    r"|ddp_timeout|submission_header|do_.*|per_device_eval_batch_size"
)


def is_operational(flag: str) -> bool:
    """Whether a flag only says where things are or how they are watched. Data and backbones go by their content."""
    return bool(_OPERATIONAL.fullmatch(flag))
