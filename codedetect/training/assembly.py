"""From a run's flags to its splits, and to a Trainer that is ready to start."""

import copy
from typing import Any

from accelerate import PartialState
from transformers import set_seed

from ..data.labels import custom_task, label_of
from ..data.sources import Source, find_sources
from ..data.splits import Split, load_split
from ..errors import InputError
from ..hub.reach import is_local_model
from ..tasks import CUSTOM, Task
from .building import FLAG, build
from .continuing import stored_labels
from .parsing import Run
from .trainers.detection import DetectionTrainer


def _find_inputs(run: Run) -> dict[str, Source]:
    """Fails within seconds, with every flag to pass, if the backbone or the data is out of reach."""
    problems = []
    try:
        is_local_model(run.training.model_name_or_path, FLAG)
    except InputError as error:
        problems.append(str(error))
    try:
        sources = find_sources(run.task, run.data, download=not problems)
    except InputError as error:
        problems.insert(0, str(error))
    if problems:
        raise InputError("; and ".join(problems))
    args = run.training
    sources = {name: source for name, source in sources.items() if name not in run.skipped_splits}
    if "validation" not in sources and (args.do_eval or args.eval_on_start):
        raise InputError("evaluating needs a validation split: pass --validation_file")
    if "test" not in sources and args.do_predict:
        raise InputError("--do_predict needs a test split: pass --test_file")
    return sources


def _check_sizes(run: Run, splits: dict[str, Split]) -> None:
    args = run.training
    if args.dataloader_drop_last and len(splits["train"].rows) < args.per_device_train_batch_size * args.world_size:
        raise InputError("--dataloader_drop_last would drop every training row: there are fewer than one batch")
    if (args.metric_for_best_model or "").endswith("auc") and len(set(splits["validation"].labels)) < 2:
        raise InputError("--metric_for_best_model auc needs two classes among the validation rows")


def load_splits(run: Run) -> dict[str, Split]:
    with PartialState().local_main_process_first():
        sources = _find_inputs(run)
        if run.task.name == CUSTOM:
            run.task = custom_task((label_of(row, run.task) for row in sources["train"].records), sources["train"].name)
            if set(run.task.labels) <= set(earlier := stored_labels(run.training.model_name_or_path)):
                run.task = Task(CUSTOM, tuple(earlier))  # in its order, so that it keeps its head
        splits = {name: load_split(name, source, run.task, run.data) for name, source in sources.items()}
    if "test" in splits and not splits["test"].is_labelled:
        splits.setdefault("submission", splits.pop("test"))
    if submitted := splits.get("submission") or splits.get("test"):
        submitted.check_ids()
    _check_sizes(run, splits)
    if "test" in splits and run.training.score_stripped:
        splits["test_stripped"] = splits["test"].stripped()
    return splits


def build_model(run: Run, splits: dict[str, Split]) -> tuple[Any, Any]:
    set_seed(run.training.seed)
    model, tokenizer = build(run.training, run.task.labels, clean=splits["train"].source.owners is not None)
    model.config.task = run.task.name
    return model, tokenizer


def make_trainer(run: Run, splits: dict[str, Split], model: Any, tokenizer: Any) -> DetectionTrainer:
    args = copy.copy(run.training)
    args.push_to_hub = False  # the run pushes once it has results for the card
    validation = splits["validation"].rows if "validation" in splits else None
    return DetectionTrainer(model, args, None, splits["train"].rows, validation, tokenizer)
