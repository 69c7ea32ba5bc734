"""One run, from data to a checkpoint, a submission and `results.json`."""

import json
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import datasets
from accelerate import PartialState
from accelerate.utils import gather_object
from safetensors.torch import load_file
from transformers import set_seed

from ..checkpoint_detector import CheckpointDetector
from ..data.splits import Split
from ..data.submission import SubmissionWriter, submission_header
from ..display import print_metrics
from ..errors import InputError
from ..hub.push import prepare_repository, push
from ..inference import probabilities
from ..integrity import MODEL_FILES, check_files
from ..locks import claim_file, claim_folder
from ..models import CodeDetectModel
from ..predicting import write_submission
from ..processes import on_first_process
from . import backbone
from .arguments import Run
from .assembly import load_splits, make_trainer, prepare_for_evaluation
from .lora import add_adapters
from .output import SUBMISSION, RunFolder
from .results import FORMAT, describe_data, describe_machine, describe_split
from .resuming import check_checkpoint, choose_checkpoint, named_checkpoint
from .trainer import DetectionTrainer


def _begin(
    run: Run, folder: RunFolder, identity: dict[str, Any], model: CodeDetectModel
) -> tuple[dict[str, Any] | None, Path | None]:
    """Return the training summary if only evaluation is left, and otherwise any checkpoint to resume from."""
    args, named = run.training, named_checkpoint(run.training.resume_from_checkpoint)
    if named:
        on_first_process(lambda: check_checkpoint(named, args, model))
    folder.work = on_first_process(lambda: folder.choose_work_folder(identity))
    args.output_dir = str(folder.work)
    journal = on_first_process(lambda: folder.begin(identity, named))
    if args.should_save and args.process_index:  # another machine's first process, under --save_on_each_node
        folder.begin(identity, named)
    if journal["train"]:
        on_first_process(lambda: check_files(folder.work, MODEL_FILES))
        return journal["train"], None
    [checkpoint, *others] = set(gather_object([choose_checkpoint(folder.work, named, journal)]))
    if others:
        raise InputError(f"the machines see different checkpoints in {folder.work}: share it, or --save_on_each_node")
    if checkpoint and checkpoint != named:
        on_first_process(lambda: check_checkpoint(checkpoint, args, model))
    return None, checkpoint


def _evaluate(run: Run, trainer: DetectionTrainer, splits: dict[str, Split], folder: RunFolder) -> dict[str, Any]:
    """Scores the labelled splits and writes the submission."""
    # Accelerate wraps `forward` in the training precision. Predict as a freshly loaded checkpoint would.
    model, tokenizer = (
        trainer.accelerator.unwrap_model(trainer.model, keep_fp32_wrapper=False),
        trainer.processing_class,
    )
    seen = set(splits["train"].languages)
    limit = run.training.batch_limit
    scores: dict[str, Any] = {}
    for name in (name for name in ("validation", "test", "test_stripped") if name in splits):
        split = splits[name]
        logits = trainer.view_logits(
            trainer.eval_dataset if name == "validation" else prepare_for_evaluation(split, model, tokenizer, limit)
        )
        scores[name] = describe_split(trainer, split, logits, run.task.labels, seen)
        if trainer.is_world_process_zero():
            print_metrics(f"{name} ({split.source.name})", scores[name])
            if name == "test" and "submission" not in splits:
                header = submission_header(split.source.id_header, run.data.submission_header)
                writer = SubmissionWriter(folder.work / SUBMISSION, str(time.time()), header)
                writer.write(split.rows["id"][:], probabilities(logits))
                writer.finish()
    if submission := splits.get("submission"):
        rows = submission.rows.select_columns(["id", "code"])
        write_submission(
            CheckpointDetector(model, tokenizer, limit=limit),
            rows,
            len(rows),
            submission.fingerprint,
            submission_header(submission.source.id_header, run.data.submission_header),
            folder.work / SUBMISSION,
            quiet=run.training.disable_tqdm,
        )
    return scores


def train(run: Run) -> dict[str, Any]:
    args, state = run.training, PartialState()
    args.announce()
    if args.disable_tqdm or not state.is_local_main_process:
        datasets.disable_progress_bars()
    folder = RunFolder(Path(args.output_dir), args.overwrite_output_dir)
    with ExitStack() as locks:

        def claim() -> None:
            locks.enter_context(claim_folder(folder.path))
            locks.enter_context(claim_file(folder.path / SUBMISSION))
            folder.check()

        on_first_process(claim)
        return _train_in(folder, run)


def _train_in(folder: RunFolder, run: Run) -> dict[str, Any]:
    args, state = run.training, PartialState()
    splits = load_splits(run)
    set_seed(args.seed)
    model, tokenizer = backbone.build(run, clean=splits["train"].source.owners is not None)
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
    summary, checkpoint = _begin(run, folder, json.loads(json.dumps(identity)), model)
    trainer = make_trainer(run, splits, model, tokenizer)
    if summary:
        state.print(f"Training had finished: evaluating {folder.work}")
        merge()
        model.load_state_dict(load_file(folder.work / "model.safetensors"))
    else:
        if checkpoint:
            state.print(f"Resuming from {checkpoint}")
        trainer.train(str(checkpoint) if checkpoint else None)
        summary = trainer.summary()
        merge()
        trainer.save_model()
        if args.should_save:
            folder.mark_trained(summary)
    results["train"] = summary
    results["splits"] = _evaluate(run, trainer, splits, folder)
    results |= describe_machine(args.device, state.num_processes, args.resolved_precision)
    if args.should_save:
        folder.finish(results, keep_checkpoints=args.save_strategy != "no")
    if state.is_main_process:
        print(f"Model and results.json: {folder.path}")
        if (folder.path / SUBMISSION).exists():
            print(f"Submission: {folder.path / SUBMISSION}")
        if args.push_to_hub:
            print(f"Pushed to {push(folder.path, hub_id, bool(args.hub_private_repo), args.hub_revision)}")
    return results
