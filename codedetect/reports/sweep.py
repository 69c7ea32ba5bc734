"""Planning the runs that the tables need, and launching those not yet made."""

import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cache
from pathlib import Path
from typing import Any, get_args

from ..data.arguments import DataArguments
from ..data.layouts import find_files
from ..data.sources import Source, find_sources
from ..data.splits import load_split
from ..data.tables import Table
from ..errors import InputError
from ..recipes import RECIPES, is_operational
from ..recipes.applicability import without_effect
from ..tasks import TASKS
from ..utils.files import file_fingerprint, fingerprint, read_json
from .experiments import EXPERIMENTS, flags_of

_FILE_FLAGS = {"train": "train_file", "validation": "validation_file", "test": "test_file"}


@dataclass
class Job:
    experiment: str
    flags: dict[str, Any]
    folder: Path  # named after the settings and the data, so that a finished run is reused only if both match
    rows: int | None  # of training data; None if the data is out of reach
    problem: str | None = None

    @property
    def results(self) -> dict[str, Any] | None:
        path = self.folder / "results.json"
        return read_json(path, {"format": int, "backbone": dict}) if path.exists() else None

    @property
    def arguments(self) -> list[str]:
        """A sweep's flag goes only to the runs on which it has an effect, because the others would refuse it."""
        flags: dict[str, Any] = self.flags | {"output_dir": self.folder, "disable_tqdm": True}
        if "hub_model_id" in flags:
            flags["hub_model_id"] += f"-{self.folder.name}"
        idle = without_effect(flags)
        return [f"--{name}={value}" for name, value in flags.items() if name not in idle]

    def launch(self) -> bool:
        """An unfinished run continues from its last checkpoint."""
        is_projection = EXPERIMENTS[self.experiment].is_projection
        module = ["codedetect.training.projection"] if is_projection else ["codedetect", "train"]
        command = [sys.executable, "-u", "-m", "accelerate.commands.launch", "--module", *module]
        self.folder.mkdir(parents=True, exist_ok=True)
        with (self.folder / "log.txt").open("ab") as log:
            return subprocess.run([*command, *self.arguments], stdout=log, stderr=log, check=False).returncode == 0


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


@cache
def _backbone_identity(name: str) -> str:
    return file_fingerprint(*sorted(p for p in Path(name).iterdir() if p.is_file())) if Path(name).is_dir() else name


def _folder(stem: Path, settings: dict[str, str], inputs: tuple[object, ...]) -> Path:
    """Up to 0.2.0, the key held the recipe's batch as that of each process. Such a run counts if it had only one."""
    older = {"per_device_train_batch_size": str(RECIPES[settings["recipe"]].flags["batch_size"])} | settings
    now, before = (Path(f"{stem}-{fingerprint(flags, *inputs)[:8]}") for flags in (settings, older))
    if (before / "results.json").exists() and not now.exists():
        return before if read_json(before / "results.json").get("hardware", {}).get("processes", 1) == 1 else now
    return now


def plan(scale: str, user: dict[str, Any], seeds: Sequence[int], output: Path) -> list[Job]:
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
            rows, obstacle = None, problem
            try:
                if sources:
                    rows = len(load_split("train", sources["train"], TASKS[task], _data_arguments(flags)).rows)
                if sources and "hold_out_language" in flags:
                    load_split("validation", sources["train"], TASKS[task], _data_arguments(flags))
            except InputError as error:
                obstacle = str(error)
            settings = {flag: str(value) for flag, value in flags.items() if not is_operational(flag)}
            inputs = data, _backbone_identity(flags["model_name_or_path"])
            for seed in [42] if experiment.is_projection else seeds:
                folder = _folder(output / "runs" / f"{name}-seed{seed}", settings, inputs)
                jobs.append(Job(name, flags | {"seed": seed}, folder, rows, obstacle))
    for flag in user:
        if all(flag in without_effect(job.flags) for job in jobs):
            raise InputError(f"--{flag} would have no effect: it needs {without_effect(jobs[0].flags)[flag]}")
    return jobs


def launch_all(jobs: Sequence[Job]) -> list[Job]:
    """Returns the jobs that failed. A failure does not stop the others."""
    waiting, failed = [job for job in jobs if job.results is None], []
    for number, job in enumerate(waiting, 1):
        print(f"[{number}/{len(waiting)}] {job.folder.name}: ", end="", flush=True)
        start = time.monotonic()
        if not job.problem and not job.launch():
            log = job.folder / "log.txt"
            errors = [line for line in log.read_text(errors="replace").splitlines() if line.startswith("error: ")]
            job.problem = f"{errors[-1].removeprefix('error: ')}; see {log}" if errors else f"see {log}"
        print(f"failed: {job.problem}" if job.problem else f"done in {time.monotonic() - start:.0f} s")
        failed += [job] if job.problem else []
    return failed
