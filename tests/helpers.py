import csv
import json
import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

ROOT = Path(__file__).parent.parent
GENERATORS = [
    "Human",
    "deepseek-ai/coder",
    "Qwen/Qwen2.5",
    "01-ai/Yi-Coder",
    "bigcode/starcoder",
    "google/codegemma",
    "microsoft/phi-2",
    "meta-llama/Llama-3",
    "ibm-granite/granite",
    "mistralai/Mistral-7B",
    "GPT-4o",
]


def make_rows(count, seed=0, classes=2):
    """Snippets of varied length whose label shows in their text. Two rows in three are human."""
    rng = random.Random(seed)
    rows = []
    for number in range(count):
        label = 0 if number % 3 else 1 + number // 3 % (classes - 1)
        line = f"    result_{label} = compute(value, {{}})  # Compute the result" if label else "\tx+={}"
        lines = [line.format(rng.randrange(100)) for _ in range(rng.randint(1, 9))]
        code = "\n".join([f"def f{rng.randrange(1000)}():", *lines])
        rows.append(
            {
                "code": code,
                "generator": GENERATORS[label],
                "label": label,
                "language": rng.choice(["Python", "C++", "Java"]),
            }
        )
    return rows


def fake_run(gold, predicted, languages=None, seed=0, fold=None, split="test", classes=11):
    """As much of `results.json` as an estimate needs."""
    rows = {name: " ".join(map(str, labels)) for name, labels in {"gold": gold, "predicted": predicted}.items()}
    return {
        "format": 2,
        "labels": range(classes),
        "seed": seed,
        "settings": {"fold": fold},
        "data": {split: {"fingerprint": f"fold {fold}"}},
        "splits": {split: {"by_row": rows | {"language": languages or "s" * len(gold)}}},
    }


def write_parquet(path, rows):
    pq.write_table(pa.Table.from_pylist(rows), path)
    return path


def read_csv(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def flags(backbone, data, output, extra=""):
    common = "--max_length 48 --precision float32 --disable_tqdm True"
    where = ["--model_name_or_path", str(backbone), "--output_dir", str(output), *(["--data", str(data)] * bool(data))]
    return [*where, *common.split(), *extra.split()]


def parse(*args):
    from codedetect.training.parsing import parse_run

    return parse_run(flags(*args))


def train(*args):
    from codedetect.training import run

    return run.train(parse(*args))


def make_trainer(*args):
    from codedetect.training import assembly

    parsed = parse(*args)
    splits = assembly.load_splits(parsed)
    return assembly.make_trainer(parsed, splits, *assembly.build_model(parsed, splits))


def build(run):
    from codedetect.training import building

    return building.build(run.training, run.task.labels)


def relabelled(source, folder, labels):
    config = json.loads((shutil.copytree(source, folder) / "config.json").read_text())
    names = {"id2label": dict(enumerate(labels)), "label2id": {name: n for n, name in enumerate(labels)}}
    (folder / "config.json").write_text(json.dumps(config | names))
    return folder


def build_wheel(folder):
    """From a copy of the project, which stays in `folder / "source"`."""
    source = folder / "source"
    shutil.copytree(ROOT / "codedetect", source / "codedetect", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("setup.cfg", "pyproject.toml", "requirements.txt", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    python("-c", "from setuptools import build_meta; build_meta.build_wheel('..')", cwd=source)
    return next(folder.glob("*.whl"))


def python(*args, env=None, check=True, cwd=None):
    """Run Python in another process, which can import these helpers."""
    environment = os.environ | {"PYTHONPATH": str(ROOT / "tests")} | (env or {})
    done = subprocess.run(
        [sys.executable, *map(str, args)], env=environment, capture_output=True, text=True, timeout=300, cwd=cwd
    )
    assert not check or done.returncode == 0, done.stdout[-2000:] + done.stderr[-4000:]
    return done
