"""Time and memory of each stage at the official data's size, with a tiny model, so that the plumbing shows."""

import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
import torch
from transformers import AutoConfig, AutoModel, AutoTokenizer

from codedetect.cli import main
from codedetect.device_check.measuring import PeakMemory
from codedetect.runtime.tuning import tune_process
from codedetect.training.assembly import load_splits, make_trainer
from codedetect.training.building import build
from codedetect.training.parsing import Run, parse_run

from .figures import spread
from .processes import in_fresh_process

_PREDICT, _TOKENIZER = "codedetect predict", "the bare tokenizer"


def write_tiny_backbone(name: str, folder: Path) -> Path:
    tiny = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    AutoModel.from_config(AutoConfig.from_pretrained(name, **tiny)).save_pretrained(folder)
    AutoTokenizer.from_pretrained(name).save_pretrained(folder)
    return folder


def write_repeated(run: Run, rows: int, path: Path) -> Path:
    source = load_splits(run)["train"].rows.select_columns(["code", "label"]).with_format("arrow")[:]
    pq.write_table(pa.concat_tables([source] * -(-rows // len(source)))[:rows], path)
    return path


def _stage(name: str, work: Callable[[], object]) -> dict[str, Any]:
    with PeakMemory(torch.device("cpu")) as memory:
        start = time.perf_counter()
        work()
        seconds = time.perf_counter() - start
    return {"stage": name, "seconds": seconds, "gigabytes": memory.gigabytes}


def _train(flags: list[str]) -> Iterator[dict[str, Any]]:
    tune_process()
    run, made = parse_run(flags), list[Any]()
    model, tokenizer = build(run.training, run.task.labels)

    def prepare() -> None:
        made[:] = [make_trainer(run, load_splits(run), model, tokenizer)]
        made[0].get_train_dataloader()

    yield _stage("reading and tokenizing", prepare)
    yield _stage("the same, from the cache", prepare)
    [trainer] = made
    yield _stage("training", trainer.train)
    yield _stage("evaluating", lambda: trainer.evaluate(trainer.train_dataset))
    trainer.save_model()


def _predict(path: Path, model: Path) -> Iterator[dict[str, Any]]:
    yield _stage(_PREDICT, lambda: main(["predict", str(path), "--model", str(model), "-o", str(model / "out.csv")]))


def _tokenize(path: Path, backbone: Path) -> Iterator[dict[str, Any]]:
    def work() -> None:
        tokenizer = AutoTokenizer.from_pretrained(backbone)
        for batch in pq.ParquetFile(path).iter_batches(1000, columns=["code"]):
            tokenizer(batch["code"].to_pylist(), truncation=True, max_length=512)

    yield _stage(_TOKENIZER, work)


def measure_scaling(flags: list[str], sizes: Sequence[int], rounds: int, scratch: Path) -> Iterator[dict[str, Any]]:
    run = parse_run(flags)
    tiny = write_tiny_backbone(run.training.model_name_or_path, scratch / "tiny")
    for rows in sizes:
        path, found = write_repeated(run, rows, scratch / f"{rows}.parquet"), defaultdict(list)
        for number in range(rounds):
            output = scratch / f"{rows}-{number}"
            os.environ["CODEDETECT_CACHE"] = str(output / "cache")
            training = ["--train_file", path, "--model_name_or_path", tiny, "--output_dir", output, "--disable_tqdm", 1]
            training += ["--recipe", "baseline", "--batch_size", 128, "--max_step_tokens", 200_000]
            for job in (_train, list(map(str, training))), (_predict, path, output), (_tokenize, path, tiny):
                for entry in in_fresh_process(*job):
                    found[entry["stage"]].append(entry)
        for stage, entries in found.items():
            figures = {name: spread(entry[name] for entry in entries) for name in ("seconds", "gigabytes")}
            yield {"stage": stage, "rows": rows, **figures}
        ratios = (
            ours["seconds"] / bare["seconds"] for ours, bare in zip(found[_PREDICT], found[_TOKENIZER], strict=True)
        )
        yield {"stage": "predicting, over the tokenizer", "rows": rows, "seconds": spread(ratios, unit="×")}
