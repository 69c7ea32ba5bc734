"""`run_scripts/tables.py`: plan, launch what is missing, and render."""

import argparse
from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import datasets

from ..errors import InputError
from ..hub.reach import is_local_model
from ..runs.stored import RESULTS
from ..runs.sweep import run_sweep
from ..utils.locks import claim_folder
from ..utils.terminal import print_table
from .experiments import EXPERIMENTS, SCALES, folds_of
from .export import export
from .figures import draw_figures
from .planning import TableJob, plan
from .render import write_reports
from .report import Results
from .sections import SECTIONS, build_tables


def _training_flags(words: Sequence[str]) -> dict[str, Any]:
    """Each run checks the values itself, so any name is accepted here."""
    parser = argparse.ArgumentParser(allow_abbrev=False, add_help=False)
    for flag in {word.partition("=")[0] for word in words if word.startswith("--")}:
        parser.add_argument(flag, nargs="?", const=True)
    parsed, stray = parser.parse_known_args(words)
    if stray:
        raise InputError(f"{stray[0]!r} follows no flag")
    flags = vars(parsed)
    if refused := flags.keys() & {
        "recipe",
        "config",
        "fold",
        "task",
        "overwrite_output_dir",
        "resume_from_checkpoint",
        "hub_token",
    }:
        raise InputError(f"--{refused.pop()} does not apply to a sweep")
    return flags


def _list_jobs(jobs: Sequence[TableJob]) -> None:
    def row(job: TableJob) -> list[object]:
        trains = not EXPERIMENTS[job.experiment].is_projection
        rows = "unknown" if job.rows is None else f"{job.rows:,}"
        size = [rows, job.flags["num_train_epochs"]] if trains else ["", ""]
        shape = [job.flags.get("encoder_layers", "all"), job.flags["max_length"]]
        if shape[0] == 0:  # it reads the whole snippet, for as many epochs as --min_steps needs
            size[1] = shape[1] = ""
        return [job.experiment, job.flags["seed"], *size, *shape, "done" if job.is_finished else "to run"]

    print_table(["run", "seed", "rows", "epochs", "layers", "tokens", "state"], map(row, jobs))
    print(f"{len(jobs)} runs, of which {sum(not job.is_finished for job in jobs)} are to run.")
    for problem in dict.fromkeys(job.problem for job in jobs if job.problem):
        print(f"Before they can: {problem}")


def render(jobs: Sequence[TableJob], scale: str, output: Path) -> None:
    results: Results = {
        name: [r for job in jobs if job.experiment == name and (r := job.results)] for name in EXPERIMENTS
    }
    pictures = draw_figures(results, output / "figures", SECTIONS)
    write_reports(output, scale, build_tables(results, SECTIONS), pictures, results)
    print(f"Wrote tables.md, tables.tex, report.html and figures/ in {output}")


def main(argv: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(
        description="Rerun the papers' tables and figures. Training flags, such as --data, go to every run.",
        allow_abbrev=False,
    )
    parser.add_argument(
        "--scale",
        choices=SCALES,
        default="full",
        help="the papers' settings; the same with one epoch for Subtask B; or two layers",
    )
    parser.add_argument("--output_dir", type=Path, default=Path("runs/tables"), help="default: %(default)s")
    parser.add_argument(
        "--only",
        nargs="+",
        action="extend",
        metavar="NAME",
        help=f"run only for: {', '.join(SECTIONS)}; the start of such a name; or one run's name, such as frozen",
    )
    parser.add_argument("--seeds", "--seed", nargs="+", type=int, default=[42], help="each run is made with each")
    parser.add_argument("--dry_run", action="store_true", help="list the runs and their size")
    parser.add_argument("--no_launch", action="store_true", help="render what has been run, and start nothing")
    parser.add_argument(
        "--export", type=Path, metavar="FOLDER", help="copy the results there without snippets, with their tables"
    )
    args, words = parser.parse_known_args(argv)
    with nullcontext() if args.dry_run else claim_folder(args.output_dir):
        _sweep(args, _training_flags(words))


def _choose(only: Sequence[str]) -> tuple[list[str], set[str]]:
    """The sections that `--only` names, and the experiments that it needs."""
    sections = [name for name in SECTIONS if name.startswith(tuple(only))]
    wanted = {experiment for name in sections for experiment in SECTIONS[name].experiments}
    for word in only:
        parts = [word] if word in EXPERIMENTS else folds_of(word)
        if parts[0] in EXPERIMENTS:
            wanted.update(parts)
        elif not any(name.startswith(word) for name in sections):
            raise InputError(
                f"there is no table {word!r}: --only takes {', '.join(SECTIONS)}, or a run that --dry_run lists"
            )
    return sections or list(SECTIONS), wanted


def _sweep(args: argparse.Namespace, flags: dict[str, Any]) -> None:
    sections, wanted = _choose(args.only or [""])
    datasets.disable_progress_bars()
    jobs = plan(args.scale, flags, list(dict.fromkeys(args.seeds)), args.output_dir)
    # The papers need neither Subtask C's data nor a language to hold out, so their lack fails only a table asked for.
    optional = [
        job for job in jobs if job.problem and job.flags.keys() & {"fold", "hold_out_language"} and not args.only
    ]
    chosen = [job for job in jobs if job.experiment in wanted and job not in optional]
    if args.dry_run:
        return _list_jobs(chosen)
    if args.no_launch and not any(job.is_finished for job in jobs) and any(args.output_dir.glob(f"runs/*/{RESULTS}")):
        raise InputError(
            f"the finished runs in {args.output_dir} have other settings: repeat the --scale, --seeds, --data and "
            "other flags that made them"
        )
    waiting = [] if args.no_launch else [job for job in chosen if not job.is_finished]
    if waiting and all(job.problem for job in chosen):
        raise InputError(str(waiting[0].problem))
    for backbone in {job.flags["model_name_or_path"] for job in waiting}:
        is_local_model(backbone, "--model_name_or_path")
    try:
        run_sweep([] if args.no_launch else chosen, partial(print, flush=True))
    finally:
        render(jobs, args.scale, args.output_dir)
        if args.export:
            export(jobs, args.scale, args.export, sections)
