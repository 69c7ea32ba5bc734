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


def read_exported(folder: Path) -> Results:
    results: Results = {}
    for name in EXPERIMENTS:
        runs = [read_results(path) for path in folder.glob(f"{name}-seed*/{RESULTS}")]
        results[name] = runs = sorted(runs, key=lambda run: run.get("seed", 0))
        described = (method_of(run) | {f"{x} split": d["fingerprint"] for x, d in run["data"].items()} for run in runs)
        if len(runs) > 1 and (changed := differing(described)):
            raise InputError(f"the runs of {name} in {folder} differ in their {changed[0]}: delete the older ones")
    return results


def export(jobs: Sequence[TableJob], scale: str, folder: Path, sections: Iterable[str]) -> None:
    """Add the finished runs to those in `folder`, and make the tables from that folder alone."""
    for job in jobs:
        if run := job.results:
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
