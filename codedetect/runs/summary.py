"""The mean and the deviation of a sweep's runs."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..metrics import STATISTICS
from ..utils.terminal import print_table
from .estimates import Scores, Term, spread_of
from .stored import SUMMARY_FORMAT, RunResults


def summarise(runs: Mapping[str, RunResults]) -> dict[str, Any]:
    """What `summary.json` holds. `runs` are by the names of their folders."""
    members, splits = list(runs.values()), {}
    for split in members[0]["splits"]:
        values = {metric: [run["splits"][split][metric] for run in members] for metric in (*STATISTICS, "auc")}
        overall = Scores([Term(members, split)]).weighted_sum([1])
        splits[split] = {
            metric: {"mean": float(np.mean(each)), "std": spread_of(each), "values": each}
            for metric, each in values.items()
            if None not in each
        } | {"overall": {"macro_f1": overall.value, "interval": overall.bounds, "absent_classes": overall.absent}}
    return {"format": SUMMARY_FORMAT, "runs": list(runs), "splits": splits}


def _noted(figure: float, note: str | None) -> str:
    return f"{figure:.4f} ({note})" if note else f"{figure:.4f}"


def print_summary(summary: dict[str, Any], runs: Mapping[str, RunResults], has_folds: bool) -> None:
    splits = summary["splits"]
    if not splits:
        return
    rows: list[list[Any]] = [
        [name, *(_noted(run["splits"][x]["macro_f1"], run["splits"][x].get("absent_classes")) for x in splits)]
        for name, run in runs.items()
    ]
    for title, key in (("mean", "mean"), ("standard deviation", "std"))[: len(runs)]:
        rows.append([title, *(scores["macro_f1"][key] for scores in splits.values())])
    print_table(["run", *(f"{split} macro F1" for split in splits)], rows)
    for split, scores in splits.items():
        figure, (low, high), absent = scores["overall"].values()
        title = "Out of fold, all rows together" if has_folds and split == "validation" else f"{split}, over the runs"
        print(f"{title}: macro F1 {_noted(figure, absent)}, 95% interval {low:.3f} to {high:.3f}")
