"""The Python examples of the manual, run on a tiny backbone."""

import re

import pytest
from datasets import Dataset
from helpers import ROOT, make_rows

from codedetect import Detector

AUTHORS = ["student", "tutor", "model"]


def run_examples(page, backbone, names):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)
    exec("\n".join(blocks).replace('"microsoft/unixcoder-base"', repr(str(backbone))), names)
    return names


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_readmes_example(backbone):
    splits = {name: Dataset.from_list(make_rows(16)) for name in ("train", "validation")}
    trainer = run_examples("README.md", backbone, splits)["trainer"]
    assert trainer.state.global_step == 6 and Detector.from_pretrained("out").predict_proba(["x"]).shape == (1, 2)


def test_your_own_study(backbone, tmp_path):
    rows = [{"code": row["code"], "label": AUTHORS[row["label"]]} for row in make_rows(30, classes=3)]
    Dataset.from_list(rows).to_csv("snippets.csv")
    names = run_examples("docs/study.md", backbone, {})
    for run in ("own", "flat"):
        assert list(Detector.from_pretrained(f"runs/{run}").labels) == sorted(AUTHORS)
    log = names["cautious"].state.log_history[0]
    assert log["loss"] == pytest.approx(log["loss_classification"] + 0.1 * log["loss_confidence"], abs=1e-3)
    assert log["loss_confidence"] < 0 < names["flat"].state.log_history[0]["loss_kl_flat"]
    assert not list(tmp_path.glob("runs/flat/*.py"))
