"""One run, from data to a checkpoint, a submission and `results.json`."""

import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import datasets
from accelerate import PartialState
from accelerate.utils import broadcast_object_list, gather_object
from safetensors.torch import load_file
from transformers import set_seed

from ..checkpoint_detector import CheckpointDetector
from ..data.splits import Split
from ..data.submission import SubmissionWriter, submission_header
from ..display import print_metrics
from ..errors import InputError
from ..hub.push import prepare_repository, push
from ..inference import probabilities
from ..predicting import write_submission
from . import backbone
from .arguments import Run
from .assembly import load_splits, make_trainer, prepare_for_evaluation
from .checkpoints import MARKER, last_whole_checkpoint
from .lora import add_adapters
from .output import RunFolder
from .results import FORMAT, describe_data, describe_machine, describe_split
from .trainer import DetectionTrainer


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
            trainer.eval_dataset if name == "validation" else prepare_for_evaluation(split, model, tokenizer)
        )
        scores[name] = describe_split(trainer, split, logits, run.task.labels, seen)
        if trainer.is_world_process_zero():
            print_metrics(f"{name} ({split.source.name})", scores[name])
            if name == "test" and "submission" not in splits:
                header = submission_header(split.source.id_header, run.data.submission_header)
                writer = SubmissionWriter(folder.submission, str(time.time()), header)
                writer.write(split.rows["id"][:], probabilities(logits))
                writer.finish()
    if submission := splits.get("submission"):
        rows = submission.rows.select_columns(["id", "code"])
        write_submission(
            CheckpointDetector(model, tokenizer),
            rows,
            len(rows),
            submission.fingerprint,
            submission_header(submission.source.id_header, run.data.submission_header),
            folder.submission,
        )
    return scores


def train(run: Run) -> dict[str, Any]:
    args, state = run.training, PartialState()
    args.announce()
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
