"""Reading the training command's flags over a recipe, and printing its help."""

import argparse
import json
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, fields
from itertools import chain
from pathlib import Path
from typing import Any, NoReturn

from transformers import HfArgumentParser

from ..data.arguments import DataArguments
from ..errors import InputError, first_line
from ..recipes import COMMON, DEFAULT_RECIPES, RECIPES, is_operational, override, read_flags
from ..recipes.applicability import UNSUPPORTED, without_effect
from ..runtime.classifiers import rows_per_chunk
from ..tasks import CUSTOM, TASKS, Task
from ..utils.files import read_json
from .arguments import SETTINGS, DetectionArguments
from .continuing import stored_labels, stored_settings
from .resuming import named_checkpoint
from .stock_flags import check_stock_flags

_EVERYDAY_STOCK_FLAGS = """output_dir learning_rate num_train_epochs max_steps warmup_steps weight_decay seed
    label_smoothing_factor eval_steps save_steps use_cpu push_to_hub hub_model_id"""
_DORMANT = ("learning_rate", "head_learning_rate", "trainable_layers")  # a recipe may hold these for an added encoder


@dataclass
class Run:
    """All that the training command was asked to do. A custom task gets its labels when the data is read."""

    task: Task
    recipe: str
    data: DataArguments
    training: DetectionArguments
    skipped_splits: tuple[str, ...] = ()
    seeds: tuple[int, ...] = ()  # with these or `all_folds`, it stands for a sweep of runs
    all_folds: bool = False

    def settings(self) -> dict[str, Any]:
        """Every flag that bears on the result, as JSON values."""
        training = self.training.to_dict() | {"mode_token": self.training.mode_token}  # which it masks as a secret
        values = asdict(self.data) | {field.name: training[field.name] for field in fields(self.training)}
        return {name: value for name, value in values.items() if not is_operational(name)}


def _fold(text: str) -> int | str:
    if text.lower() != "all" and not text.isdecimal():
        raise argparse.ArgumentTypeError("it takes a fold's number, or all")
    return int(text) if text.isdecimal() else "all"


def _seeds(text: str) -> list[int]:
    """One seed, or several with commas between them, as a list in a YAML file arrives."""
    words = text.strip(",").split(",")
    if not all(word.isdecimal() and int(word) < 2**32 for word in words):
        raise argparse.ArgumentTypeError(f"it takes whole numbers below 2**32, as in --seeds 1 2 3, and not {text!r}")
    return list(map(int, words))


class _Parser(HfArgumentParser):
    def __init__(self, script_task: str | None) -> None:
        super().__init__(
            (DataArguments, DetectionArguments), allow_abbrev=False, add_help=False, conflict_handler="resolve"
        )
        tasks = [script_task] if script_task else [*TASKS, CUSTOM]
        self.add_argument("--recipe", choices=RECIPES, help="A named set of defaults; any flag overrides it.")
        self.add_argument("--config", help="A YAML file of flags, such as an edited copy of a recipe.")
        self.add_argument("--task", type=str.lower, choices=tasks, help="The subtask, or custom for your own labels.")
        self.add_argument("--seeds", nargs="+", type=_seeds, help="Make one run with each seed, and summarise them.")
        fold_help = DataArguments.__dataclass_fields__["fold"].metadata["help"]
        self.add_argument("--fold", type=_fold, help=f"{fold_help} With `all`, make one run for each fold.")
        self.add_argument("-h", "--help", action="store_true", help="Show this help.")
        self.add_argument("--help_all", action="store_true", help="Also show every stock flag of the Trainer.")

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see --help)")

    def given(self, argv: Sequence[str]) -> dict[str, Any]:
        """Parse only what was passed. Every flag is already set on this namespace, so no default is filled in."""
        unset = object()
        passed = self.parse_args(argv, argparse.Namespace(**dict.fromkeys(vars(self.parse_args([])), unset)))
        return {name: value for name, value in vars(passed).items() if value is not unset}

    def given_in(self, path: Path) -> dict[str, Any]:
        """A file's flags go through the same parser, so they get the same types and the same checks."""
        flags, known = read_flags(path), vars(self.parse_args([]))
        if unknown := [name for name in flags if name not in known or name == "config"]:
            raise InputError(f"{path} has {unknown[0]!r}, which is not a training flag (see --help_all)")
        words = []
        for name, value in flags.items():
            value = "no" if value is False and name.endswith("_strategy") else value  # YAML reads `no` as false
            values = value if isinstance(value, list) else [json.dumps(value) if isinstance(value, dict) else value]
            words += [] if value is None else [f"--{name}={','.join(map(str, values))}"]
        try:
            return self.given(words)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None

    def print_groups(self, recipe: str, values: dict[str, Any], everything: bool) -> None:
        actions = {action.dest: action for action in reversed(self._actions)}  # a switch comes before its --no_ twin
        groups = {"The run": ["recipe", "config", "task", "seeds", "help", "help_all"]}
        groups |= {"Data": [field.name for field in fields(DataArguments)]}
        groups |= {str(group.__doc__): [field.name for field in fields(group)] for group in SETTINGS}
        groups |= {"Flags of the stock Trainer": _EVERYDAY_STOCK_FLAGS.split()}
        listed = {name for names in groups.values() for name in names} | UNSUPPORTED.keys()
        groups |= {"Its other flags": [name for name in reversed(actions) if everything and name not in listed]}
        page = argparse.ArgumentParser(
            "codedetect train",
            "%(prog)s [FLAGS]",
            f"Train, evaluate and write a submission. Values in brackets are those of the recipe {recipe}.",
            add_help=False,
        )
        for title, names in groups.items():
            group = page.add_argument_group(title)
            for action in map(actions.__getitem__, names):
                value = values.get(action.dest, action.default)
                shown = "" if value is None or action.nargs == 0 else f" [{value}]".replace("%", "%%")
                kind = "|".join(map(str, action.choices)) if action.choices and not action.metavar else "X"
                shape: dict[str, Any] = {"action": "store_true"} if action.nargs == 0 else {"metavar": kind}
                group.add_argument(f"--{action.dest}", help=(action.help or "") + shown, **shape)
        page.print_help()


def _refuse_ignored_flags(given: dict[str, Any], below: dict[str, Any], parser: argparse.ArgumentParser) -> None:
    """A flag that only repeats its default asks for nothing, and passes."""
    values = override(below, given)
    idle = without_effect(values)
    if values.get("encoder_layers") == 0 and "surface_learning_rate" not in given:
        idle.pop("learning_rate")
    for name in (name for name, value in given.items() if value != below.get(name, parser.get_default(name))):
        if name in UNSUPPORTED:
            raise InputError(f"--{name} is not supported: {UNSUPPORTED[name]}")
        if name in idle and given[name] is not False and (name, given[name]) != ("warmup_steps", 0):
            raise InputError(f"--{name} would have no effect: it needs {idle[name]}")


def _sweep(config: dict[str, Any], given: dict[str, Any], values: dict[str, Any]) -> tuple[tuple[int, ...], bool]:
    """The seeds of a sweep, and whether it covers all folds. `--seed` overrides the seeds of a file."""
    if any({"seed", "seeds"} <= flags.keys() for flags in (config, given)):
        raise InputError("pass --seed or --seeds, and not both")
    lists = [] if "seed" in given else values.get("seeds", [])
    seeds, all_folds = tuple(dict.fromkeys(chain.from_iterable(lists))), values.get("fold") == "all"
    if (seeds or all_folds) and named_checkpoint(values.get("resume_from_checkpoint")):
        raise InputError("--resume_from_checkpoint is for one run: to resume a sweep, run the same command again")
    return seeds, all_folds


def _earlier_run(name: str | None) -> dict[str, Any]:
    """The task and the recipe of the run that `--model_name_or_path` names, if it names one."""
    with suppress(InputError, OSError):
        results = read_json(Path(name or "/", "results.json"), {"task": str, "recipe": str})
        return {"task": results["task"], "recipe": results["recipe"] if results["recipe"] in RECIPES else None}
    if labels := tuple(stored_labels(name) if name else ()):  # it was saved from Python, or is on the Hub
        return {"task": next((task.name for task in TASKS.values() if task.labels == labels), CUSTOM)}
    return {}


def parse_run(argv: Sequence[str], task: str | None = None) -> Run:
    """Read flags over a `--config` file, over a recipe. `task` is the calling script's subtask, if it has one."""
    parser = _Parser(task)
    given = parser.given(argv)
    for flag in ("--train_file", "--validation_file", "--test_file"):
        if sum(word.partition("=")[0].replace("-", "_")[2:] == flag[2:] for word in argv) > 1:
            raise InputError(f"{flag} is given twice, and a split is one file: join the files first")
    path = given.pop("config", None)
    config = parser.given_in(Path(path).expanduser()) if path else {}
    chosen = config | given
    earlier = _earlier_run(chosen.get("model_name_or_path"))

    task = chosen.get("task") or task or earlier.get("task")
    is_named = "recipe" in chosen
    # A model that is trained further keeps its shape, unless a recipe or a flag is named that says otherwise.
    stored = stored_settings(chosen["model_name_or_path"]) if "model_name_or_path" in chosen else {}
    default = earlier.get("recipe") if stored else DEFAULT_RECIPES[task or "a"]
    recipe = chosen.get("recipe") or (None if path else default)
    task = task or (RECIPES[recipe].task if recipe else "a")
    flags = RECIPES[recipe].flags if recipe else {}
    recipe = Path(path).stem if path else recipe or "continued"
    below = COMMON | (stored | flags if is_named else flags | stored) | {"output_dir": f"runs/subtask_{task}_{recipe}"}
    if config.get("encoder_layers") == 0 and "recipe" not in config:
        below |= {name: config.pop(name) for name in _DORMANT if name in config}
    with_config = override(below, config)
    values = override(with_config, given)
    if given.get("help") or given.get("help_all"):
        parser.print_groups(recipe, values, "help_all" in given)
        sys.exit(0)
    _refuse_ignored_flags(config, below, parser)
    _refuse_ignored_flags(given, with_config, parser)

    seeds, all_folds = _sweep(config, given, values)

    try:
        data, training = parser.parse_dict(values | ({"fold": 0} if all_folds else {}), allow_extra_keys=True)
    except (ValueError, TypeError) as error:  # a TypeError comes from an unknown key in a flag that takes JSON
        raise InputError(first_line(error)) from None
    if "per_device_eval_batch_size" not in values:
        training.per_device_eval_batch_size = rows_per_chunk(training.device)
    check_stock_flags(training, values)
    if task == CUSTOM and (data.human_share or data.labels_from == "generator"):
        raise InputError("--human_share and --labels_from generator are for the subtasks, and not for --task custom")
    skipped = ("validation",) * (values.get("do_eval") is False)
    skipped += ("test", "submission") * (values.get("do_predict") is False)
    return Run(TASKS.get(task) or Task(CUSTOM, ()), recipe, data, training, skipped, seeds, all_folds)
