"""One run, from data to a checkpoint, a submission and `results.json`."""

import json
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import datasets
import pandas as pd
from accelerate import PartialState
from accelerate.utils import gather_object
from safetensors.torch import load_file

from ..data.splits import Split
from ..data.submission import SubmissionWriter, submission_header
from ..detectors.checkpoint import CheckpointBackend
from ..detectors.detector import Detector
from ..detectors.predicting import write_submission
from ..errors import InputError
from ..hub.push import prepare_repository, push
from ..runs.out_of_fold import write_out_of_fold
from ..runtime.classifiers import probabilities
from ..runtime.processes import on_first_process
from ..utils.integrity import check_files, model_files
from ..utils.locks import claim_file, claim_folder
from ..utils.terminal import print_metrics
from .assembly import build_model, load_splits, make_trainer
from .lora import merge_adapters
from .output import SUBMISSION, RunFolder
from .parsing import Run
from .results import (
    describe_machine,
    describe_run,
    describe_split,
    describe_training,
    view_logits_of,
)
from .resuming import check_checkpoint, choose_checkpoint, named_checkpoint
from .trainers.detection import DetectionTrainer


def _begin(
    run: Run, folder: RunFolder, identity: dict[str, Any], model: Any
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
        on_first_process(lambda: check_files(folder.work, model_files(folder.work)))
        return journal["train"], None
    [checkpoint, *others] = set(gather_object([choose_checkpoint(folder.work, named, journal)]))
    if others:
        raise InputError(f"the machines see different checkpoints in {folder.work}: share it, or --save_on_each_node")
    if checkpoint and checkpoint != named:
        on_first_process(lambda: check_checkpoint(checkpoint, args, model))
    return None, checkpoint


def _evaluate(run: Run, trainer: DetectionTrainer, splits: dict[str, Split], folder: RunFolder) -> dict[str, Any]:
    """Scores the labelled splits and writes the submission."""
    backend, seen = CheckpointBackend(trainer.classifier), set(splits["train"].languages)
    scores: dict[str, Any] = {}
    for name in (name for name in ("validation", "test", "test_stripped") if name in splits):
        logits = view_logits_of(trainer, split := splits[name])
        scores[name] = describe_split(trainer, split, logits, run.task.labels, seen)
        if trainer.is_world_process_zero():
            print_metrics(f"{name} ({split.source.name})", scores[name])
            if name == "validation" and run.data.fold is not None:
                rows = pd.DataFrame({"ID": split.rows["id"][:], "row": split.positions, "fold": run.data.fold})
                write_out_of_fold(folder.work, rows, probabilities(logits), run.task.labels, backend.has_own_labels)
            if name == "test" and "submission" not in splits:
                header = submission_header(split.source.id_header, run.data.submission_header)
                writer = SubmissionWriter(
                    folder.work / SUBMISSION, str(time.time()), header, names=backend.labels * backend.has_own_labels
                )
                writer.write(split.rows["id"][:], probabilities(logits))
                writer.finish()
    if submission := splits.get("submission"):
        write_submission(
            Detector(backend),
            submission.rows.select_columns(["id", "code"]),
            len(submission.rows),
            submission.fingerprint,
            submission_header(submission.source.id_header, run.data.submission_header),
            folder.work / SUBMISSION,
            quiet=run.training.disable_tqdm,
        )
    return scores


def train(run: Run) -> dict[str, Any]:
    """Carry out a run, or continue it, and return what it writes to `results.json`."""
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
    model, tokenizer = build_model(run, splits)
    hub_id = args.hub_model_id or folder.path.resolve().name
    if args.push_to_hub and state.is_main_process:
        prepare_repository(hub_id, bool(args.hub_private_repo))

    results = describe_run(run, splits, model, tokenizer)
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
        merge_adapters(model)
        model.load_state_dict(load_file(folder.work / "model.safetensors"), strict=False)  # tied weights are saved once
    else:
        if checkpoint:
            state.print(f"Resuming from {checkpoint}")
        trainer.train(str(checkpoint) if checkpoint else None)
        summary = describe_training(trainer)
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
