"""One run, from data to a checkpoint, a submission and `results.json`."""

import copy
import json
import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import datasets
import numpy as np
from accelerate import PartialState
from accelerate.utils import broadcast_object_list, gather_object
from safetensors.torch import load_file
from transformers import EarlyStoppingCallback, set_seed

from ..data.splits import Source, Split, find_sources, load_split
from ..data.submission import SubmissionWriter
from ..detector import Detector
from ..display import print_metrics
from ..errors import InputError
from ..hub.push import prepare_repository, push
from ..hub.reach import is_local_model
from ..inference import probabilities
from ..models import CodeDetectModel, CodeDetectTokenizer
from ..predicting import write_submission
from . import backbone
from .arguments import Run
from .checkpoints import MARKER, last_whole_checkpoint
from .lora import add_adapters
from .output import RunFolder
from .preparing import Prepared, cache_features, tokenize
from .results import FORMAT, describe_data, describe_machine, describe_split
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
    if "validation" not in sources and run.training.eval_strategy != "no":
        raise InputError("evaluating during training needs a validation split: pass --validation_file")
    return sources


def load_splits(run: Run) -> dict[str, Split]:
    with PartialState().local_main_process_first():
        sources = _find_inputs(run)
        splits = {name: load_split(name, source, run.task, run.data) for name, source in sources.items()}
    if "test" in splits and not splits["test"].is_labelled:
        splits.setdefault("submission", splits.pop("test"))
    if "test" in splits and run.training.score_stripped:
        splits["test_stripped"] = splits["test"].stripped()
    return splits


def _prepare(split: Split, model: CodeDetectModel, tokenizer: CodeDetectTokenizer) -> Prepared:
    """For evaluation."""
    tokens = tokenize(split, tokenizer, tokenizer.encoding.prediction_views)
    return cache_features(tokens, model) if model.config.trainable_layers == 0 else tokens


def make_trainer(
    run: Run, splits: dict[str, Split], model: CodeDetectModel, tokenizer: CodeDetectTokenizer
) -> DetectionTrainer:
    args = copy.copy(run.training)
    args.push_to_hub = False  # the Trainer would upload the whole folder
    model.to(args.device)
    train = tokenize(splits["train"], tokenizer, args.views)
    start = time.perf_counter()
    if model.config.trainable_layers == 0 and not args.token_dropout:
        train = cache_features(train, model)
    encoder_seconds = time.perf_counter() - start
    train.weights = row_weights(splits["train"], args.strata).astype(np.float32)
    fit_surface(model, train)
    steps_per_epoch = math.ceil(
        len(train) / (args.train_batch_size * args.gradient_accumulation_steps * args.world_size)
    )
    if args.num_train_epochs * steps_per_epoch < args.min_steps:
        args.num_train_epochs = math.ceil(args.min_steps / steps_per_epoch)
    trainer = DetectionTrainer(
        model=model,
        args=args,
        processing_class=tokenizer,
        train_dataset=train,
        eval_dataset=_prepare(splits["validation"], model, tokenizer) if "validation" in splits else None,
        callbacks=[EarlyStoppingCallback(args.early_stopping_patience)] if args.early_stopping_patience else [],
    )
    trainer.seconds = encoder_seconds  # the frozen encoder's pass is part of training's cost
    return trainer


def _checkpoint_to_resume(run: Run, folder: RunFolder) -> str | None:
    asked = run.training.resume_from_checkpoint
    if asked and asked.lower() not in ("true", "1", "yes"):
        if not Path(asked, MARKER).exists():
            raise InputError(
                f"{asked} is not a whole checkpoint: leave out --resume_from_checkpoint to use the last one"
            )
        return asked
    found = set(gather_object([last_whole_checkpoint(folder.path)]))
    if len(found) > 1:
        raise InputError(f"the machines see different checkpoints in {folder.path}: share it, or --save_on_each_node")
    return str(checkpoint) if (checkpoint := found.pop()) else None


def _train(
    run: Run, trainer: DetectionTrainer, folder: RunFolder, identity: dict[str, Any], merge: Callable[[], object]
) -> dict[str, Any]:
    state, args = PartialState(), run.training
    state.wait_for_everyone()
    [summary] = broadcast_object_list([folder.begin(identity) if args.should_save else None])
    state.wait_for_everyone()
    if summary:
        state.print(f"Training had finished: evaluating {folder.path}")
        merge()
        trainer.model.load_state_dict(load_file(folder.path / "model.safetensors"))
        return summary
    if checkpoint := _checkpoint_to_resume(run, folder):
        state.print(f"Resuming from {checkpoint}")
    trainer.train(checkpoint)
    summary = trainer.summary()
    merge()
    trainer.save_model()
    if args.should_save:
        folder.mark_trained(summary)
    return summary


def _evaluate(run: Run, trainer: DetectionTrainer, splits: dict[str, Split], folder: RunFolder) -> dict[str, Any]:
    """Scores the labelled splits and writes the submission."""
    # Accelerate wraps `forward` in the training precision. Predict as a freshly loaded checkpoint would.
    model, tokenizer = (
        trainer.accelerator.unwrap_model(trainer.model, keep_fp32_wrapper=False),
        trainer.processing_class,
    )
    seen = set(splits["train"].languages)
    scores: dict[str, Any] = {}
    for name in (name for name in ("validation", "test", "test_stripped") if name in splits):
        split = splits[name]
        logits = trainer.view_logits(
            trainer.eval_dataset if name == "validation" else _prepare(split, model, tokenizer)
        )
        scores[name] = describe_split(trainer, split, logits, run.task.labels, seen)
        if trainer.is_world_process_zero():
            print_metrics(f"{name} ({split.source.name})", scores[name])
            if name == "test" and "submission" not in splits:
                writer = SubmissionWriter(folder.submission, str(time.time()), split.source.id_header)
                writer.write(split.rows["id"][:], probabilities(logits))
                writer.finish()
    if submission := splits.get("submission"):
        rows = submission.rows.select_columns(["id", "code"])
        write_submission(
            Detector(model, tokenizer),
            rows,
            len(rows),
            submission.fingerprint,
            submission.source.id_header,
            folder.submission,
        )
    return scores


def train(run: Run) -> dict[str, Any]:
    args, state = run.training, PartialState()
    if args.disable_tqdm or not state.is_local_main_process:
        datasets.disable_progress_bars()
    folder = RunFolder(args.output_dir, args.overwrite_output_dir)
    splits = load_splits(run)
    set_seed(args.seed)
    model, tokenizer = backbone.build(run)
    merge = add_adapters(model, run.model.lora_rank) if run.model.lora_rank else lambda: None
    hub_id = args.hub_model_id or folder.path.resolve().name
    if args.push_to_hub and state.is_main_process:
        prepare_repository(hub_id, bool(args.hub_private_repo))

    results: dict[str, Any] = {
        "format": FORMAT,
        "task": run.task.name,
        "recipe": run.recipe,
        "seed": args.seed,
        "labels": run.task.labels,
        "backbone": backbone.describe(run, model, tokenizer),
        "parameters": {"trainable": model.num_parameters(only_trainable=True), "total": model.num_parameters()},
        "settings": run.settings(),
        "data": {name: describe_data(split, run.task.labels) for name, split in splits.items()},
    }
    # What must not change for a run to continue. The test files may: they select nothing.
    identity = results["settings"] | {
        "task": run.task.name,
        "backbone": results["backbone"]["fingerprint"],
        "number of processes": state.num_processes,
        **{f"{name} split": splits[name].fingerprint for name in ("train", "validation") if name in splits},
    }
    trainer = make_trainer(run, splits, model, tokenizer)
    results["train"] = _train(run, trainer, folder, json.loads(json.dumps(identity)), merge)
    results["splits"] = _evaluate(run, trainer, splits, folder)
    results |= describe_machine(args.device, state.num_processes, args.resolved_precision)
    if args.should_save:
        folder.finish(results, keep_checkpoints=args.save_strategy != "no")
    if state.is_main_process:
        print(f"Model and results.json: {folder.path}")
        if folder.submission.exists():
            print(f"Submission: {folder.submission}")
        if args.push_to_hub:
            print(f"Pushed to {push(folder.path, hub_id, bool(args.hub_private_repo), args.hub_revision)}")
    return results
