"""The wall time of each command and public call, on a small input and on a large one."""

import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

import codedetect
from codedetect import Detector
from codedetect.training.building import build
from codedetect.training.parsing import parse_run

from .figures import spread
from .scaling import write_repeated, write_tiny_backbone

_LONGEST_SNIPPET = 475_000  # characters, in the official data


def _seconds(work: Callable[[], object], rounds: int) -> list[float]:
    times = []
    for _ in range(rounds):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return times


def _command(*words: object) -> Callable[[], bytes]:
    command = [sys.executable, "-m", "codedetect", *map(str, words)]
    return lambda: subprocess.run(command, capture_output=True, check=True).stdout


def _score(rows: int, scratch: Path) -> Callable[[], bytes]:
    path = scratch / f"labels-{rows}.csv"
    pd.DataFrame({"ID": range(rows), "label": [row % 2 for row in range(rows)]}).to_csv(path, index=False)
    return _command("score", path, path)


def measure_commands(flags: list[str], rounds: int, scratch: Path) -> Iterator[dict[str, Any]]:
    run, model = parse_run([*flags, "--recipe", "baseline"]), scratch / "model"
    for part in build(run.training, run.task.labels):
        part.save_pretrained(model)
    tiny = write_tiny_backbone(run.training.model_name_or_path, scratch / "tiny")
    files = {rows: write_repeated(run, rows, scratch / f"{rows}.parquet") for rows in (1, 16, 20_000)}
    snippets = pd.read_parquet(files[20_000]).code.tolist()
    detector, bundled = Detector.from_pretrained(model), Detector.from_pretrained()
    output = ["-o", scratch / "out.csv"]
    training = ["--recipe", "baseline", "--model_name_or_path", tiny, "--output_dir", scratch / "run"]
    cases: dict[tuple[str, str], Callable[[], object]] = {
        ("codedetect --help", ""): _command("--help"),
        ("codedetect train, tiny model", "one step"): _command(
            "train", "--train_file", files[16], *training, "--overwrite_output_dir"
        ),
        ("codedetect predict", "one row"): _command("predict", files[1], "--model", model, *output),
        ("codedetect predict --model bundled", "one row"): _command("predict", files[1], "--model", "bundled", *output),
        ("codedetect predict --model bundled", "20,000 rows"): _command(
            "predict", files[20_000], "--model", "bundled", *output
        ),
        ("codedetect score", "10 rows"): _score(10, scratch),
        ("codedetect score", "500,000 rows"): _score(500_000, scratch),
        ("codedetect scan", "one file"): _command("scan", codedetect.__file__),
        ("Detector.from_pretrained", "after imports"): lambda: Detector.from_pretrained(model),
        ("Detector.predict", "one row"): lambda: detector.predict(snippets[:1]),
        ("Detector.predict", f"{_LONGEST_SNIPPET:,} characters"): lambda: detector.predict(
            ["\n".join(snippets[:5000])[:_LONGEST_SNIPPET]]
        ),
        ("Detector.read_files, bundled", "20,000 rows"): lambda: bundled.read_files(snippets),
    }
    for (work, size), case in cases.items():
        yield {"work": work, "input": size, "seconds": spread(_seconds(case, rounds))}


def measure_scanning(folders: Sequence[Path], rounds: int) -> Iterator[dict[str, Any]]:
    for folder in folders:
        scan = _command("scan", folder.resolve(), "--format", "json")
        sizes = [Path(entry["path"]).stat().st_size for entry in json.loads(scan())["files"]]
        times = _seconds(scan, rounds)
        yield {
            "folder": folder.resolve().name,
            "files scored": len(sizes),
            "mean kB": f"{sum(sizes) / max(len(sizes), 1) / 1000:.1f}",
            "seconds": spread(times),
            "files a second": spread((len(sizes) / seconds for seconds in times), ",.0f"),
        }
