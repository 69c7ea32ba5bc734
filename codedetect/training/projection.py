"""UCSC's Figure 4: a t-SNE map of a pretrained encoder's first-token embeddings. Takes the training flags."""

import sys
from pathlib import Path

import numpy as np
from accelerate import PartialState
from sklearn.manifold import TSNE

from ..errors import InputError
from ..runs.stored import RESULTS, RESULTS_FORMAT
from ..runtime.classifiers import OwnClassifier
from ..runtime.processes import map_across_processes
from ..runtime.tuning import tune_process
from ..utils.files import write_json
from ..utils.terminal import run_command
from .assembly import load_splits
from .building import build
from .parsing import Run, parse_run
from .results import describe_backbone
from .tokenizing import tokenize

PER_CLASS = {"a": 2000, "b": 500, "c": 500}


def project(run: Run) -> None:
    tune_process()
    run.training.announce()
    split = load_splits(run).get("validation")
    if split is None:
        raise InputError("the t-SNE map is of the validation split, and there is none")
    model, tokenizer = build(args := run.training, run.task.labels)
    classifier = OwnClassifier(model.to(args.device), tokenizer, args.resolved_precision, args.batch_limit)
    order = np.random.default_rng(42).permutation(len(split.rows))
    classes = range(len(run.task.labels))
    chosen = np.concatenate([order[split.labels[order] == label][: PER_CLASS[run.task.name]] for label in classes])
    tokens = tokenize(split.rows, classifier, ["original"], {})
    features = map_across_processes(lambda mine: classifier.features(tokens.__getitems__(mine)), chosen.tolist())[:, 0]
    if PartialState().is_main_process:
        points = TSNE(perplexity=min(30, len(chosen) - 1), random_state=42).fit_transform(features)
        write_json(
            Path(run.training.output_dir, RESULTS),
            {
                "format": RESULTS_FORMAT,
                "labels": run.task.labels,
                "backbone": describe_backbone(args.model_name_or_path, classifier),
                "projection": {
                    "points": points.astype(float).round(2).tolist(),
                    "classes": split.labels[chosen].tolist(),
                },
            },
        )


if __name__ == "__main__":
    run_command(lambda: project(parse_run(sys.argv[1:])))
