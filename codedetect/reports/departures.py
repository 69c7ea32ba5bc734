"""How a run differs from the system that its row is named after."""

from dataclasses import MISSING, fields
from functools import cache
from math import isclose
from typing import Any

from ..data.arguments import DataArguments
from ..recipes import COMMON, RECIPES
from ..runs.method import batch_size, differing, method_settings
from ..runs.stored import RunResults
from .experiments import EXPERIMENTS, flags_of

_ROWS = ("max_train_samples", "max_eval_samples", "human_share", "sample_seed")  # every table says which rows it used


@cache
def _intended(experiment: str) -> dict[str, Any]:
    from ..training.arguments import DetectionArguments  # here, because it imports torch

    defaults = {
        x.name: x.default for x in (*fields(DataArguments), *fields(DetectionArguments)) if x.default is not MISSING
    }
    return (
        defaults
        | COMMON
        | RECIPES[EXPERIMENTS[experiment].recipe].flags
        | flags_of(EXPERIMENTS[experiment], "full", {})
    )


def _shown(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)


def _counted(count: float, noun: str) -> str:
    return f"{count:g} {noun}{'s' * (count != 1)}"


def departures(experiment: str, run: RunResults) -> list[str]:
    """Each setting that is not the experiment's own at full scale, in a few words."""
    intended, used = _intended(experiment), run["settings"]
    changed = differing(
        {name: value for name, value in method_settings(flags).items() if name not in _ROWS}
        for flags in (intended, used)
    )
    found = [_counted(run["backbone"]["layers"], "layer")] * (used["encoder_layers"] != intended["encoder_layers"])
    if "num_train_epochs" in changed:
        changed.remove("num_train_epochs")
        found.append(_counted(used["num_train_epochs"], "epoch"))
    rates = [name for name in ("learning_rate", "head_learning_rate") if intended[name]]
    factors = [(used[name] or 0) / intended[name] for name in rates]
    if "learning_rate" in changed and all(isclose(factor, factors[0]) for factor in factors):
        changed = [name for name in changed if name not in rates]
        found.append(f"{factors[0]:.3g}× learning rate")
    found += [f"batch {batch_size(run)}"] * (batch_size(run) != intended["batch_size"])
    return found + [f"{name} {_shown(used[name])}" for name in changed]


def other_backbone(experiment: str, run: RunResults) -> list[str]:
    """The backbone's name, if it stands in for another."""
    name = run["backbone"]["name"]
    if name == _intended(experiment)["model_name_or_path"]:
        return []
    return [name if run["backbone"]["layers"] else f"the tokenizer of {name}"]
