import json

import pyarrow.parquet as pq
import pytest
import torch
from helpers import ROOT, python, read_csv
from safetensors.torch import load_file
from transformers import AutoConfig, AutoModel, AutoTokenizer

from codedetect import Detector
from codedetect.recipes import PAPER_RECIPES, RECIPES

CASES = [*RECIPES, "every-loss", "accumulated", "encoder-windows", "stock"]


@pytest.fixture(scope="module")
def output(tmp_path_factory, backbone, language_model, data):
    folder = tmp_path_factory.mktemp("pretend")
    python(ROOT / "tests" / "on_pretend_accelerator.py", backbone, language_model, data, folder)
    return folder


@pytest.fixture(scope="module")
def report(output):
    return json.loads((output / "report.json").read_text())


def test_it_notices_waits_and_misplaced_tensors(report):
    assert report["itself"]["waits"] == 4 and "same device" in report["itself"]["mixing"]


def test_the_gpus_pass_proves_itself(report):
    assert report["attention"] == "BinnedAttention"


@pytest.mark.parametrize("case", CASES)
def test_only_a_step_that_logs_or_saves_waits(report, case):
    assert report[case]["device"].endswith("(pretend)")
    waits = report[case]["waits"]
    if case == "stock":  # a stock model's own forward asks whether its batch has any padding
        waits = {step: [wait for wait in found if "masking_utils.py" not in wait] for step, found in waits.items()}
    assert waits["3"] and [waits[step] for step in "124"] == [[], [], []]


@pytest.mark.parametrize("case", CASES)
def test_it_resumes_and_predicts_as_the_cpu_does(output, report, data, case):
    whole, resumed = (load_file(output / case / name / "model.safetensors") for name in ("whole", "resumed"))
    torch.testing.assert_close(resumed, whole, atol=0, rtol=0)
    assert report[case]["detector"] == "pretend"
    snippets = pq.read_table(data / "Task_A" / "test.parquet")["code"].to_pylist()
    on_the_cpu = Detector.from_pretrained(output / case / "whole").predict_proba(snippets)[:, 0]
    written = [float(row["p_human"]) for row in read_csv(output / case / "whole" / "p.csv")]
    assert written == pytest.approx(on_the_cpu, abs=1e-5)


def test_a_step_sends_no_more_operations_than_the_stock_models(backbone, data, tmp_path):
    config = AutoConfig.from_pretrained(backbone, num_hidden_layers=12)
    (
        AutoModel.from_config(config).save_pretrained(tmp_path),
        AutoTokenizer.from_pretrained(backbone).save_pretrained(tmp_path),
    )
    flags = ["--model_name_or_path", tmp_path, "--data", data, "--output_dir", tmp_path / "out"]
    counts = json.loads(python(ROOT / "tests" / "counting_operations.py", *flags).stdout.splitlines()[-1])
    assert [name for name, count in counts.items() if 0 < count["ours"] <= count["stock"]] == list(PAPER_RECIPES)
