"""`--seeds` and `--fold all`: a run for each, in a subfolder of the output directory, and their summary."""

import copy
import json
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from accelerate import PartialState
from accelerate.utils import release_memory

from ..errors import InputError
from ..runs.method import MASKED, differing
from ..runs.out_of_fold import OUT_OF_FOLD, join_out_of_fold
from ..runs.stored import RESULTS, SUMMARY, RunResults, listed_members, member_name, read_results
from ..runs.summary import print_summary, summarise
from ..runs.sweep import Job, run_sweep
from ..runtime.processes import on_first_process
from ..tasks import CUSTOM
from ..utils.files import fingerprint, read_json, write_json
from ..utils.locks import claim_folder
from .assembly import build_model, load_splits
from .output import JOURNAL
from .parsing import Run
from .results import describe_run
from .run import train

_REPLACING = ".replacing.json"  # names the results that --overwrite_output_dir replaces, so that it too can resume
_SPLITS = ("train", "validation", "test", "submission")


@dataclass
class _Member(Job):
    """A run in this process, since the launcher has already started it on every device."""

    run: Run
    folder: Path
    is_kept: bool = False

    @property
    def is_finished(self) -> bool:
        return self.is_kept

    def launch(self) -> None:
        train(self.run)
        release_memory()


def _member(sweep: Run, seed: int, fold: int | None) -> _Member:
    name = member_name(seed if sweep.seeds else None, fold if sweep.all_folds else None)
    args, folder = copy.copy(sweep.training), Path(sweep.training.output_dir, name)
    args.seed, args.output_dir = seed, str(folder)
    args.hub_model_id = f"{args.hub_model_id or folder.parent.resolve().name}-{name}" if args.push_to_hub else None
    args.run_name = args.run_name and f"{args.run_name}-{name}"
    data = replace(sweep.data, fold=fold) if sweep.all_folds else sweep.data
    return _Member(replace(sweep, data=data, training=args, seeds=(), all_folds=False), folder)


def _identity(results: RunResults) -> dict[str, Any]:
    data = {f"{name} split": results["data"].get(name, {}).get("fingerprint") for name in _SPLITS}
    settings = {name: value for name, value in results["settings"].items() if value != MASKED}
    return settings | {"task": results["task"], "backbone": results["backbone"]["fingerprint"]} | data


def _change(run: Run, earlier: RunResults) -> str | None:
    """How a finished run differs from the one that would be made now, if it does."""
    splits = load_splits(run)
    before, now = (
        _identity(earlier),
        _identity(json.loads(json.dumps(describe_run(run, splits, *build_model(run, splits))))),
    )
    return ", ".join(f"{name} ({before[name]}, not {now[name]})" for name in differing([before, now])[:4]) or None


def _finished_runs(folder: Path, names: list[str], overwrite: bool) -> dict[str, RunResults]:
    """Those of `names`, and those of an earlier sweep that this one adds to."""
    if any((folder / name).exists() for name in (RESULTS, JOURNAL, "config.json")):
        raise InputError(
            f"{folder} holds a single run, and a sweep needs a folder of its own: choose another --output_dir"
        )
    listed = listed_members(folder) if (folder / SUMMARY).exists() else []
    names = names if overwrite else listed + names
    return {name: read_results(folder / name) for name in names if (folder / name / RESULTS).exists()}


def _start_replacing(folder: Path, finished: dict[str, RunResults]) -> list[str]:
    """Return the fingerprints of the old results. The old summary goes, as its runs are about to be a mixture."""
    if (folder / SUMMARY).exists():
        write_json(folder / _REPLACING, {"results": [fingerprint(results) for results in finished.values()]})
        (folder / SUMMARY).unlink()
        (folder / OUT_OF_FOLD).unlink(missing_ok=True)
    return read_json(folder / _REPLACING, {"results": list})["results"] if (folder / _REPLACING).exists() else []


def _plan(sweep: Run, folder: Path) -> list[_Member]:
    """Every finished run is checked before any new one starts, so that a sweep never mixes settings or data."""
    overwrite = sweep.training.overwrite_output_dir
    folds = range(sweep.data.folds) if sweep.all_folds else [None]
    wanted = (_member(sweep, seed, fold) for seed in sweep.seeds or [sweep.training.seed] for fold in folds)
    members = {member.folder.name: member for member in wanted}
    finished = on_first_process(lambda: _finished_runs(folder, list(members), overwrite))
    for name, results in finished.items():
        member = members.get(name) or _member(sweep, results["seed"], results["settings"]["fold"])
        change = _change(member.run, results) if member.folder.name == name else "choice of --seeds and --fold"
        if change and not overwrite:
            raise InputError(
                f"{folder / name} is a finished run with another {change}: pass its settings to go on with that sweep, "
                "choose another --output_dir, or pass --overwrite_output_dir"
            )
        members[name], member.is_kept = member, not change
    old = on_first_process(lambda: _start_replacing(folder, finished)) if overwrite else []
    for name in (name for name, results in finished.items() if fingerprint(results) in old):
        members[name].is_kept = False
    return sorted(members.values(), key=lambda member: (member.run.training.seed, member.run.data.fold or 0))


def _finish(sweep: Run, folder: Path, members: list[Path]) -> None:
    runs = {member.name: read_results(member) for member in members}
    summary, first = summarise(runs), runs[members[0].name]
    has_folds = sweep.all_folds and "validation" in first["splits"]
    if has_folds:
        join_out_of_fold(folder, members, first["labels"], first["task"] == CUSTOM)
    write_json(folder / SUMMARY, summary)
    (folder / _REPLACING).unlink(missing_ok=True)
    print_summary(summary, runs, has_folds)
    print(f"Summary: {folder / SUMMARY}" + f"\nOut-of-fold probabilities: {folder / OUT_OF_FOLD}" * has_folds)
    print(f"--model {folder} now means the mean of: {', '.join(runs)}")


def train_sweep(sweep: Run) -> None:
    """Carry out a sweep, or continue it."""
    state, folder = PartialState(), Path(sweep.training.output_dir)
    with ExitStack() as locks:
        on_first_process(lambda: locks.enter_context(claim_folder(folder)))
        members = _plan(sweep, folder)
        run_sweep(members, state.print)
        on_first_process(lambda: _finish(sweep, folder, [member.folder for member in members]))
