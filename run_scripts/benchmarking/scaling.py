"""Time and memory of each stage at the official data's size, with a tiny model, so that the plumbing shows."""

import multiprocessing
import os
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
import torch
from transformers import AutoConfig, AutoModel, AutoTokenizer

from codedetect.cli import main
from codedetect.device_check.measuring import PeakMemory
from codedetect.runtime.classifiers import classifier_for
from codedetect.runtime.tuning import tune_process
from codedetect.training.assembly import load_splits, make_trainer
from codedetect.training.building import build
from codedetect.training.parsing import parse_run
from codedetect.training.tokenizing import tokenize


@contextmanager
def _stage(name: str, rows: int, entries: list[dict[str, Any]]) -> Iterator[None]:
    with PeakMemory(torch.device("cpu")) as memory, redirect_stdout(sys.stderr):
        start = time.perf_counter()
        yield
        seconds = time.perf_counter() - start
    entries.append({"stage": name, "rows": rows, "seconds": seconds, "gigabytes": memory.gigabytes})


def _train(flags: list[str], rows: int) -> list[dict[str, Any]]:
    tune_process()
    run, entries = parse_run(flags), list[dict[str, Any]]()
    model, tokenizer = build(run.training, run.task.labels)
    for name in ("preparing three views", "preparing again"):
        with _stage(name, rows, entries):
            splits = load_splits(run)
            train, labels = splits["train"].rows, {"labels": splits["train"].labels}
            tokens = tokenize(train, classifier_for(model, tokenizer), run.training.views, labels)
    with _stage("training", rows, entries):
        trainer = make_trainer(run, splits, model, tokenizer)
        trainer.train()
    with _stage("evaluating three views", rows, entries):
        trainer.evaluate(tokens)
    trainer.save_model()
    return entries


def _predict(arguments: list[str], rows: int) -> list[dict[str, Any]]:
    entries: list[dict[str, Any]] = []
    with _stage("predicting one view", rows, entries):
        main(["predict", *arguments])
    return entries


def measure_scaling(flags: Sequence[str], sizes: Sequence[int], scratch: Path) -> Iterator[dict[str, Any]]:
    os.environ["CODEDETECT_CACHE"] = str(scratch / "cache")
    run = parse_run([*flags, "--output_dir", str(scratch)], "a")
    source = load_splits(run)["train"].rows.select_columns(["code", "label"]).with_format("arrow")[:]
    tiny = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    name = run.training.model_name_or_path
    AutoModel.from_config(AutoConfig.from_pretrained(name, **tiny)).save_pretrained(scratch / "tiny")
    AutoTokenizer.from_pretrained(name).save_pretrained(scratch / "tiny")
    for rows in sizes:
        path, output = scratch / f"{rows}.parquet", scratch / str(rows)
        pq.write_table(pa.concat_tables([source] * -(-rows // len(source)))[:rows], path)
        training = ["--train_file", path, "--model_name_or_path", scratch / "tiny", "--output_dir", output]
        training += ["--batch_size", "128", "--max_step_tokens", "200000", "--ensemble", "False"]
        for job, arguments in ((_train, training), (_predict, [path, "--model", output, "-o", output / "out.csv"])):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                yield from pool.submit(job, list(map(str, arguments)), rows).result()
