"""The settings that make one experiment differ from another."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from ..recipes import is_operational
from .stored import RunResults

MASKED = "<MODE_TOKEN>"  # what some results hold for --mode_token, which transformers took for a secret
# Settings that say how a run was watched or fitted to its machine, or that `method_of` gives in other words.
_INCIDENTAL = re.compile(
    r"seed|(per_device_train_)?batch_size|gradient_accumulation_steps|encoder_layers|bf16|fp16|tf32|precision"
    r"|.*_column|.*_checkpointing.*|(eval|ddp|trackio|include|torch)_.*|dataloader_(m|in).*|accelerator_config|project"
    r"|debug|skip_memory_metrics|restore_callback.*|full_determinism|ignore_data_skip|score_stripped"
)


def batch_size(run: RunResults) -> int:
    """The rows of one optimiser step. Results from before 0.3.0 hold only its factors."""
    flags, processes = run["settings"], run["hardware"]["processes"]
    factors = flags["per_device_train_batch_size"] * flags["gradient_accumulation_steps"] * processes
    return run["train"].get("batch_size", factors)


def method_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that are part of a method, and so are the same on any machine."""
    return {
        name: value.removesuffix("_fused") if name == "optim" else value
        for name, value in settings.items()
        if not (is_operational(name) or _INCIDENTAL.fullmatch(name) or value == MASKED)
    }


def method_of(run: RunResults) -> dict[str, Any]:
    """All that defines an experiment, other than its seed."""
    backbone, data = run["backbone"], run["data"]["train"]
    return {
        "recipe": run["recipe"],
        "backbone": backbone["name"],
        "layers": backbone["layers"],
        "training file": data["name"],
        "training rows": data["rows"],
        "batch_size": batch_size(run),
    } | method_settings(run["settings"])


def differing(descriptions: Iterable[Mapping[str, Any]]) -> list[str]:
    """The keys whose values differ. A key that one lacks came with a later release, and does not count against it."""
    seen: dict[str, list[Any]] = {}
    for description in descriptions:
        for name, value in description.items():
            seen.setdefault(name, []).append(value)
    return [name for name, values in seen.items() if any(value != values[0] for value in values)]
