"""Planning the runs that the tables need, each as a job that Accelerate launches."""

import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cache
from pathlib import Path
from typing import Any, get_args

from ..data.arguments import DataArguments
from ..data.layouts import find_files
from ..data.sources import Source, find_sources
from ..data.splits import Split, load_split
from ..data.tables import Table
from ..errors import InputError
from ..recipes import RECIPES, is_operational
from ..recipes.applicability import without_effect
from ..runs.stored import RESULTS, RunResults, read_results
from ..runs.sweep import Job
from ..tasks import TASKS
from ..utils.files import file_fingerprint, fingerprint, read_json
from .experiments import EXPERIMENTS, flags_of

_FILE_FLAGS = {"train": "train_file", "validation": "validation_file", "test": "test_file"}


@dataclass
class TableJob(Job):
    experiment: str
    flags: dict[str, Any]
    folder: Path  # named after the settings and the data, so that a finished run is reused only if both match
    rows: int | None  # of training data; None if the data is out of reach
    problem: str | None = None

    @property
    def is_finished(self) -> bool:
        return (self.folder / RESULTS).exists()

    @property
    def results(self) -> RunResults | None:
        return read_results(self.folder) if self.is_finished else None

    @property
    def arguments(self) -> list[str]:
        """A sweep's flag goes only to the runs on which it has an effect, because the others would refuse it."""
        flags: dict[str, Any] = self.flags | {"output_dir": self.folder, "disable_tqdm": True}
        if "hub_model_id" in flags:
            flags["hub_model_id"] += f"-{self.folder.name}"
        idle = without_effect(flags)
        return [f"--{name}={value}" for name, value in flags.items() if name not in idle]

    def launch(self) -> str | None:
        if self.problem:
            return self.problem
        is_projection = EXPERIMENTS[self.experiment].is_projection
        module = ["codedetect.training.projection"] if is_projection else ["codedetect", "train"]
        command = [sys.executable, "-u", "-m", "accelerate.commands.launch", "--module", *module]
        self.folder.mkdir(parents=True, exist_ok=True)
        with (path := self.folder / "log.txt").open("ab") as log:
            if subprocess.run([*command, *self.arguments], stdout=log, stderr=log, check=False).returncode == 0:
                return None
        errors = [line for line in path.read_text(errors="replace").splitlines() if line.startswith("error: ")]
        return f"{errors[-1].removeprefix('error: ')}; see {path}" if errors else f"see {path}"


def _data_flags(task: str, user: dict[str, Any]) -> dict[str, Any]:
    """The user's flags for one subtask. Single files are Subtask A's, and an unlabelled test file is of no use here."""
    given = {split: user.get(flag) if task == "a" else None for split, flag in _FILE_FLAGS.items()}
    flags = {name: value for name, value in user.items() if name not in _FILE_FLAGS.values()}
    folder = flags.pop("data") if "data" in flags and Path(flags["data"]).expanduser().is_dir() else None
    files = find_files(task, folder, given)
    if "data" not in flags and "train" not in files and (folder or user.keys() & _FILE_FLAGS.values()):
        raise InputError(f"no training file for Subtask {task.upper()}: pass --data with a task_{task} folder")
    if "test" in files and "label" not in Table(files["test"], {"label": user.get("label_column")}, []).columns:
        del files["test"]
    return flags | {flag: str(files[split]) for split, flag in _FILE_FLAGS.items() if split in files}


def _data_arguments(flags: dict[str, Any]) -> DataArguments:
    kinds: dict[str, Any] = {
        field.name: next(iter(get_args(field.type)), field.type) for field in fields(DataArguments)
    }
    values = {name: flags[name] for name in kinds if name in flags}
    try:
        return DataArguments(
            **{name: kinds[name](x) if kinds[name] in (int, float) else x for name, x in values.items()}
        )
    except ValueError as error:
        raise InputError(str(error)) from None


def _sampled_splits(sources: dict[str, Source], task: str, flags: dict[str, Any]) -> dict[str, Split]:
    args = _data_arguments(flags)
    chosen = {"train": sources["train"], "validation": sources.get("train" if args.holds_out else "validation")}
    return {name: load_split(name, source, TASKS[task], args) for name, source in chosen.items() if source}


@cache
def _backbone_identity(name: str) -> str:
    return file_fingerprint(*sorted(p for p in Path(name).iterdir() if p.is_file())) if Path(name).is_dir() else name


def _folder(stem: Path, settings: dict[str, str], inputs: tuple[object, ...], rows: dict[str, str]) -> Path:
    """Named after the settings and the data. `rows` has the fingerprints of the splits, after any sampling."""

    def named(*key: object) -> Path:
        return Path(f"{stem}-{fingerprint(*key)[:8]}")

    def stored(folder: Path) -> dict[str, Any]:
        return read_json(folder / RESULTS, {}) if (folder / RESULTS).exists() else {}

    # Up to 0.2.0, the key held the recipe's batch as that of each process. Such a run counts if it had only one.
    older = {"per_device_train_batch_size": str(RECIPES[settings["recipe"]].flags["batch_size"])} | settings
    folder, before = named(settings, *inputs), named(older, *inputs)
    if not folder.exists() and stored(before) and stored(before).get("hardware", {}).get("processes", 1) == 1:
        folder = before
    # A sample could once lose a rare class. Such a run is not paired with today's, which see other rows.
    data = stored(folder).get("data", {})
    is_same = all(data[split]["fingerprint"] == rows[split] for split in data.keys() & rows.keys())
    return folder if is_same else named(settings, *inputs, rows)


def plan(scale: str, user: dict[str, Any], seeds: Sequence[int], output: Path) -> list[TableJob]:
    """Every job of every table."""
    jobs = []
    for task in dict.fromkeys(experiment.task for experiment in EXPERIMENTS.values()):
        sources: dict[str, Source] = {}
        own, problem = user, None
        try:
            own = _data_flags(task, user)
            sources = find_sources(TASKS[task], _data_arguments(own))
        except InputError as error:
            problem = str(error)
        data = {split: source.fingerprint for split, source in sources.items()}
        for name, experiment in ((name, e) for name, e in EXPERIMENTS.items() if e.task == task):
            flags = flags_of(experiment, scale, own)
            splits, obstacle = {}, problem
            try:
                splits = _sampled_splits(sources, task, flags) if sources else {}
            except InputError as error:
                obstacle = str(error)
            rows = len(splits["train"].rows) if splits else None
            sampled = {name: split.fingerprint for name, split in splits.items()}
            settings = {flag: str(value) for flag, value in flags.items() if not is_operational(flag)}
            inputs = data, _backbone_identity(flags["model_name_or_path"])
            for seed in [42] if experiment.is_projection else seeds:
                folder = _folder(output / "runs" / f"{name}-seed{seed}", settings, inputs, sampled)
                jobs.append(TableJob(name, flags | {"seed": seed}, folder, rows, obstacle))
    for flag in user:
        if all(flag in without_effect(job.flags) for job in jobs):
            raise InputError(f"--{flag} would have no effect: it needs {without_effect(jobs[0].flags)[flag]}")
    return jobs
