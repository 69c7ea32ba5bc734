import json
import os
import time

import pytest
import torch
from helpers import ROOT, python

from benchmarking import ratios
from codedetect.device_check.measuring import PeakMemory


def entries(backbone, data, *arguments):
    shared = ["--data", data, "--model_name_or_path", backbone, "--max_length", "32"]
    printed = python(ROOT / "run_scripts" / "benchmark.py", *shared, *arguments).stdout
    return [json.loads(line) for line in printed.splitlines() if line.startswith("{")][1:]


def test_ratios(backbone, data):
    first, again = entries(backbone, data, "--only", "frozen", "--rows", "32")
    assert (first["work"], again["work"]) == ("frozen training", "frozen again")
    assert first["plain"] > 0 and 0 < first["ceiling_share"] < 1 and again["ceiling_share"] is None


def test_scaling(backbone, data):
    stages = entries(backbone, data, "--scaling", "150")
    assert [stage["rows"] for stage in stages] == [150] * 5


def test_the_rivals_see_one_gpu(monkeypatch, tmp_path):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2,3")
    monkeypatch.setenv("CODEDETECT_CACHE", "restored afterwards")
    seen = []
    monkeypatch.setattr(ratios, "_measure", lambda *_: seen.append(os.environ["CUDA_VISIBLE_DEVICES"]) or {"rate": 1})
    assert list(ratios.measure_ratios([], [], 1, 1, tmp_path)) == [] and seen == ["2"]


def test_peak_memory_outlasts_the_allocation():
    with PeakMemory(torch.device("cpu")) as idle:
        pass
    with PeakMemory(torch.device("cpu")) as busy:
        block = torch.ones(100_000_000)
        time.sleep(0.3)
        del block
    assert busy.gigabytes - idle.gigabytes == pytest.approx(0.4, abs=0.05)
