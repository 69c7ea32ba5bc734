"""From a run's flags to its splits, and to a Trainer that is ready to start."""

import copy
import math
import time

import numpy as np
from accelerate import PartialState
from transformers import EarlyStoppingCallback

from ..data.sources import Source, find_sources
from ..data.splits import Split, load_split
from ..errors import InputError
from ..hub.reach import is_local_model
from ..inference import BatchLimit
from ..models import CodeDetectModel, CodeDetectTokenizer
from . import backbone
from .arguments import Run
from .preparing import Prepared, cache_features, tokenize
from .statistics import fit_surface, row_weights
from .trainer import DetectionTrainer


def _find_inputs(run: Run) -> dict[str, Source]:
    """Fails within seconds, with every flag to pass, if the backbone or the data is out of reach."""
    problems = []
    try:
        is_local_model(run.model.model_name_or_path, backbone.FLAG)
    except InputError as error:
        problems.append(str(error))
    try:
        sources = find_sources(run.task, run.data, download=not problems)
    except InputError as error:
        problems.insert(0, str(error))
    if problems:
        raise InputError("; and ".join(problems))
    args = run.training
    skipped = ["validation"] * (args.do_eval is False) + ["test", "submission"] * (args.do_predict is False)
    sources = {name: source for name, source in sources.items() if name not in skipped}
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
        splits = {name: load_split(name, source, run.task, run.data) for name, source in sources.items()}
    if "test" in splits and not splits["test"].is_labelled:
        splits.setdefault("submission", splits.pop("test"))
    if submitted := splits.get("submission") or splits.get("test"):
        submitted.check_ids()
    _check_sizes(run, splits)
    if "test" in splits and run.training.score_stripped:
        splits["test_stripped"] = splits["test"].stripped()
    return splits


def prepare_for_evaluation(
    split: Split, model: CodeDetectModel, tokenizer: CodeDetectTokenizer, limit: BatchLimit
) -> Prepared:
    tokens = tokenize(split, tokenizer, tokenizer.encoding.prediction_views)
    return cache_features(tokens, model, limit) if model.config.trainable_layers == 0 else tokens


def make_trainer(
    run: Run, splits: dict[str, Split], model: CodeDetectModel, tokenizer: CodeDetectTokenizer
) -> DetectionTrainer:
    args = copy.copy(run.training)
    args.push_to_hub = False  # the Trainer would upload the whole folder
    model.to(args.device)
    train = tokenize(splits["train"], tokenizer, args.views)
    start = time.perf_counter()
    if model.config.trainable_layers == 0 and not args.token_dropout:
        train = cache_features(train, model, args.batch_limit)
    encoder_seconds = time.perf_counter() - start
    train.weights = row_weights(splits["train"], args.strata).astype(np.float32)
    fit_surface(model, train)
    steps_per_epoch = math.ceil(len(train) / args.step_batch_size)
    if args.num_train_epochs * steps_per_epoch < args.min_steps:
        args.num_train_epochs = math.ceil(args.min_steps / steps_per_epoch)
    validation = splits.get("validation")
    trainer = DetectionTrainer(
        model=model,
        args=args,
        processing_class=tokenizer,
        train_dataset=train,
        eval_dataset=validation and prepare_for_evaluation(validation, model, tokenizer, args.batch_limit),
        callbacks=[EarlyStoppingCallback(args.early_stopping_patience)] if args.early_stopping_patience else [],
    )
    trainer.seconds = encoder_seconds  # the frozen encoder's pass is part of training's cost
    return trainer
