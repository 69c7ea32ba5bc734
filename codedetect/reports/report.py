"""What a table is, and the wording that all tables share."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from importlib.resources import files

from ..metrics import STATISTICS
from ..runs.estimates import Estimate, Term, auc, combine
from ..runs.stored import RunResults, Runs
from .departures import departures
from .experiments import folds_of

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
    """One table or figure, with the experiments that it needs."""

    experiments: tuple[str, ...]
    build: Callable[[Results], ReportTable] | None = None  # None for a figure
    is_useful_in_part: bool = False  # then it is exported even if some of its runs are not made


def measured(runs: Runs, split: str, metric: str = "macro_f1") -> Estimate | None:
    return auc(runs, split) if metric == "auc" else combine([Term(runs, split)], STATISTICS[metric])


def cells(ours: Estimate | None, sign: str = "") -> list[str]:
    """The value and its interval."""
    if ours is None:
        return [NOT_RUN, ""]
    spread = "" if ours.spread is None else f" ± {ours.spread:.3f}"
    bounds = " to ".join(f"{bound:{sign}z.3f}" for bound in ours.bounds or ())
    absent = f" [{ours.absent}]" if ours.absent else ""
    return [f"{ours.value:{sign}z.3f}{spread}{absent}", bounds]


def inline(ours: Estimate | None, sign: str = "") -> str:
    value, bounds = cells(ours, sign)
    return f"{value} ({bounds})" if bounds else value


def compared(published: float | None, ours: Estimate | None, remark: str = "") -> list[str]:
    """The cells under `COMPARED`."""
    difference = f"{ours.value - published:+z.3f}" if ours and published is not None else ""
    shown = "" if published is None else f"{published:.4f}".removesuffix("0") + remark
    return [shown, *cells(ours), difference]


def runs_of(results: Results, name: str) -> Runs:
    """An experiment's runs. If it is cross-validated, those of the seeds whose folds are all made."""
    parts = [results[part] for part in folds_of(name)]
    seeds = set.intersection(*({run["seed"] for run in runs} for runs in parts))
    return [run for runs in parts for run in runs if run["seed"] in seeds]


def departures_of(results: Results, *experiments: str) -> list[str]:
    found = (change for name in experiments for run in results[name][:1] for change in departures(name, run))
    return list(dict.fromkeys(found))


def named(results: Results, experiment: str, title: str | None = None) -> str:
    """A row's title, with every setting in which its run departs from what that title stands for."""
    changes = departures_of(results, experiment if experiment in results else folds_of(experiment)[0])
    return (title or experiment) + (f" ({', '.join(changes)})" if changes else "")


def _setting(run: RunResults) -> str:
    name, layers = run["backbone"]["name"], run["backbone"]["layers"]
    model = f"{layers} layers of {name}" if layers else "no encoder"
    if "projection" in run:
        return f"{model}, on {len(run['projection']['classes']):,} validation rows"
    return f"{model}, trained on {run['data']['train']['rows']:,} rows"


def provenance(results: Results, experiments: Iterable[str]) -> list[str]:
    """One line on the backbones and the amounts of data that lie behind a table."""
    used: dict[str, list[str]] = {}
    for name in experiments:
        if results[name]:
            used.setdefault(_setting(results[name][0]), []).append(name)
    settings = [
        f"{text} ({', '.join(names) if len(names) < 5 else f'{names[0]} and {len(names) - 1} more'})"
        if len(used) > 1
        else text
        for text, names in used.items()
    ]
    return [f"Ours: {'; '.join(settings)}."] if settings else []
