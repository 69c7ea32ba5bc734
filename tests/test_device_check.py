"""The device check passes where all is well, and fails on each kind of fault that it is there to find."""

import numpy as np
import pyarrow.parquet as pq
import pytest
from helpers import build, read_csv
from transformers import Trainer

from codedetect.data.submission import SubmissionWriter
from codedetect.device_check import command
from codedetect.device_check.stand_ins import TOKENS_PER_LINE, Size, write_backbone, write_rows
from codedetect.errors import InputError
from codedetect.recipes import PAPER_RECIPES
from codedetect.runtime import packed
from codedetect.training.parsing import parse_run

TINY = Size(layers=2, width=32, vocabulary=400, tokens=32, steps=1)


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CODEDETECT_CACHE", str(tmp_path / "cache"))


def test_it_passes_and_leaves_only_a_submission(tmp_path, capsys):
    command.main(["--output_dir", str(tmp_path), "--precision", "float32"], TINY)
    lines = [line.split() for line in capsys.readouterr().out.splitlines() if line.strip()]
    assert {line[0] for line in lines if line[-1] == "ok"} == {"float32", "bf16"}
    assert {line[0] for line in lines if "×" in "".join(line[4:5])} == set(PAPER_RECIPES)
    assert [path.name for path in tmp_path.iterdir()] == ["submission.csv"]
    assert len(read_csv(tmp_path / "submission.csv")) == 101


def test_it_names_each_fault(tmp_path, monkeypatch):
    write = SubmissionWriter.write
    monkeypatch.setattr(command, "PAPER_RECIPES", ["baseline"])
    monkeypatch.setattr(packed, "add_dropped", lambda residual, update, dropout: residual + 1.1 * update)
    monkeypatch.setattr(Trainer, "_load_optimizer_and_scheduler", lambda *_: None)
    monkeypatch.setattr(SubmissionWriter, "write", lambda self, ids, chances: write(self, ids[::-1], chances))
    with pytest.raises(InputError, match=r"failed: .*gradients in float32.*resuming, the submission"):
        command.main(["--output_dir", str(tmp_path), "--precision", "float32"], TINY)


def test_its_rows_have_the_assumed_length(tmp_path):
    write_backbone(tmp_path, Size(layers=1, width=8, vocabulary=1000, tokens=512, steps=1))
    write_rows(tmp_path / "rows.parquet", 8, range(30, 31), "seed", labelled=True)
    _, tokenizer = build(parse_run(["--model_name_or_path", str(tmp_path), "--recipe", "baseline"]))
    rows = tokenizer.encode_snippets(pq.read_table(tmp_path / "rows.parquet")["code"].to_pylist())
    assert np.mean(rows["lengths"]) / 30 == pytest.approx(TOKENS_PER_LINE, abs=1)
