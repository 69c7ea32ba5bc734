"""What a table is, and the wording that all tables share."""

import json
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from importlib.resources import files
from typing import Any

from ..metrics import STATISTICS
from ..recipes import NO_BACKBONE
from .estimates import Estimate, Runs, Term, auc, combine

PUBLISHED = json.loads(files(__package__).joinpath("published.json").read_text(encoding="utf-8"))
NOT_RUN = "not run"
COMPARED = ["Published", "Ours", "95% interval", "Difference"]
TITLES = {"macro_f1": "macro F1", "weighted_f1": "weighted F1", "auc": "AUC", "f1": "F1"}

Results = dict[str, Runs]  # by experiment; empty for one not yet run


@dataclass
class ReportTable:
    title: str
    header: list[str]
    rows: list[list[str]]
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Section:
    """Something that `--only` can pick."""

    experiments: tuple[str, ...]
    build: Callable[[Results], ReportTable] | None = None  # None for a figure


def measured(runs: Runs, split: str, metric: str = "macro_f1") -> Estimate | None:
    return auc(runs, split) if metric == "auc" else combine([Term(runs, split)], STATISTICS[metric])


def cells(ours: Estimate | None, sign: str = "") -> list[str]:
    """The value and its interval."""
    if ours is None:
        return [NOT_RUN, ""]
    spread = "" if ours.spread is None else f" ± {ours.spread:.3f}"
    bounds = " to ".join(f"{bound:{sign}z.3f}" for bound in ours.bounds or ())
    return [f"{ours.value:{sign}z.3f}{spread}", bounds]


def inline(ours: Estimate | None, sign: str = "") -> str:
    value, bounds = cells(ours, sign)
    return f"{value} ({bounds})" if bounds else value


def compared(published: float | None, ours: Estimate | None, remark: str = "") -> list[str]:
    """The cells under `COMPARED`."""
    difference = f"{ours.value - published:+z.3f}" if ours and published is not None else ""
    shown = "" if published is None else f"{published:.4f}".removesuffix("0") + remark
    return [shown, *cells(ours), difference]


def batch_size(run: dict[str, Any]) -> int:
    """The rows of one optimiser step. Results from before 0.3.0 hold only its factors."""
    flags, processes = run["settings"], run["hardware"]["processes"]
    factors = flags["per_device_train_batch_size"] * flags["gradient_accumulation_steps"] * processes
    return run["train"].get("batch_size", factors)


def _setting(run: dict[str, Any]) -> str:
    text = f"{run['backbone']['name']}, {run['backbone']['layers']} layers"
    if not run["backbone"]["layers"]:
        text = "no encoder" + (
            f", the tokenizer of {run['backbone']['name']}" if run["backbone"]["name"] != NO_BACKBONE else ""
        )
    if "projection" in run:
        return f"{text}, {len(run['projection']['classes']):,} validation rows"
    data = ", ".join(
        f"{split} {d['rows']:,} rows of {d['name']}" for split, d in run["data"].items() if split != "test_stripped"
    )
    length = f", {run['settings']['max_length']} tokens" if run["backbone"]["layers"] else ""
    return f"{text}{length}; {data}; batch {batch_size(run)}"


def provenance(results: Results, experiments: Iterable[str]) -> list[str]:
    """Which backbone, layers, length and rows lie behind a table. Rows name any other length or fold."""
    used: dict[str, list[str]] = {}
    for name in experiments:
        if results[name] and not re.search("-length|-fold[1-9]|-without-", name):
            seeds = f"; {len(results[name])} seeds" if len(results[name]) > 1 else ""
            used.setdefault(_setting(results[name][0]) + seeds, []).append(name)
    return [f"Ours{f' ({names[0]})' if len(used) > 1 else ''}: {setting}." for setting, names in used.items()]
