"""`tables.py --export`: a folder to publish, with each run's results and the tables made from them, and no snippet."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path

from ..errors import InputError
from ..runs.method import differing, method_of
from ..runs.stored import RESULTS, RunResults, read_results
from ..utils.files import write_text
from .experiments import EXPERIMENTS
from .figures import WITH_SNIPPETS, draw_figures
from .planning import TableJob
from .render import markdown
from .report import NOT_RUN, Results
from .sections import SECTIONS, build_tables


def _write_without_snippets(path: Path, run: RunResults) -> None:
    for scores in run.get("splits", {}).values():
        for error in scores["confident_errors"]:
            del error["code"]
    lines = (f" {json.dumps(key)}: {json.dumps(value)}" for key, value in run.items())  # short enough to keep in git
    write_text(path, "{\n" + ",\n".join(lines) + "\n}\n")


def _read_experiment(folder: Path, name: str) -> list[RunResults]:
    runs = map(read_results, folder.glob(f"{name}-seed*/{RESULTS}"))
    return sorted(runs, key=lambda run: run.get("seed", 0))


def read_exported(folder: Path) -> Results:
    return {name: _read_experiment(folder, name) for name in EXPERIMENTS}


def _description(run: RunResults) -> dict[str, object]:
    if "projection" in run:
        return run["backbone"]
    return method_of(run) | {f"{split} split": data["fingerprint"] for split, data in run["data"].items()}


def export(jobs: Sequence[TableJob], scale: str, folder: Path, sections: Iterable[str]) -> None:
    """Add the finished runs to those in `folder`, and make the tables from that folder alone."""
    finished = [(job, run) for job in jobs if (run := job.results)]
    for name, earlier in read_exported(folder).items():
        if changed := differing(
            map(_description, [*earlier, *(run for job, run in finished if job.experiment == name)])
        ):
            raise InputError(
                f"{folder} holds runs of {name} with another {changed[0]}, so nothing was exported: choose another "
                f"--export, or delete its folders {name}-seed*"
            )
    for job, run in finished:
        _write_without_snippets(folder / f"{job.experiment}-seed{job.flags['seed']}" / RESULTS, run)
    results = read_exported(folder)
    names = [
        name
        for name in sections
        if SECTIONS[name].is_useful_in_part or all(results[experiment] for experiment in SECTIONS[name].experiments)
    ]
    tables = build_tables(results, names)
    for table in tables[1 + ("recipes" in names) :]:  # only the overview shows what is missing
        table.rows = [row for row in table.rows if NOT_RUN not in row]
    pictures = draw_figures(results, folder / "figures", set(names) - {WITH_SNIPPETS})
    text = markdown(scale, [table for table in tables if table.rows], [x for x in pictures if x.path])
    write_text(folder / "tables.md", text + "\n")
    print(f"Wrote the results of {sum(map(len, results.values()))} runs, tables.md and figures/ in {folder}")
