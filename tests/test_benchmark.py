import json
import os
import time

import pytest
import torch
from helpers import parse
from repos import tidy, write

from benchmarking import command, figures, processes, scaling
from codedetect.device_check.measuring import PeakMemory
from codedetect.device_check.speed import OurTraining, race
from codedetect.device_check.stock import StockTraining, Tuning, compiled, fastest
from codedetect.training.assembly import load_splits


@pytest.fixture
def entries(backbone, data, capsys, monkeypatch):
    def run(*arguments):
        shared = ["--data", data, "--model_name_or_path", backbone, "--max_length", "32", "--precision", "float32"]
        command.main(list(map(str, [*shared, "--rounds", "1", *arguments])))
        found = [json.loads(line) for line in capsys.readouterr().out.splitlines() if line.startswith("{")]
        return [entry for entry in found if "versions" not in entry]

    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1,3")
    monkeypatch.setenv("CODEDETECT_CACHE", "restored afterwards")
    for module in (command, scaling):
        monkeypatch.setattr(module, "in_fresh_process", processes._entries)
    return run


def test_each_kind_of_work_meets_its_rivals(entries):
    frozen, users, predicting, _ = entries("--only", "frozen", "stock", "predict", "--rows", "16")
    assert frozen["work"] == "training frozen" and frozen["share of the ceiling"].endswith("%")
    assert all(
        "×" in entry["against stock"] and "batches of" in entry["stock's best"] for entry in (frozen, users, predicting)
    )
    assert "×" in predicting["against a stock checkpoint"]
    assert os.environ["CUDA_VISIBLE_DEVICES"] == "-1"  # the rivals see the first GPU alone


def test_one_row_is_enough_and_a_recipe_flag_is_refused(entries, capsys):
    assert [entry["work"] for entry in entries("--only", "multiview", "--rows", "1")] == ["training multiview"]
    with pytest.raises(SystemExit):
        entries("--recipe=partial")
    assert "--only" in capsys.readouterr().err.splitlines()[-1]


def test_scaling_and_scanning(entries, tmp_path):
    assert [stage["rows"] for stage in entries("--scaling", "150")] == [150] * 7
    [scanned] = entries("--scan", write(tmp_path, {"a.py": tidy(1), "b.py": tidy(2), "c.txt": "text"}))
    assert scanned["files scored"] == 2


def test_a_fresh_process_returns_its_entries():
    assert processes.in_fresh_process(range, 3) == [0, 1, 2]


@pytest.mark.parametrize("tuning", [Tuning(16), Tuning(2, "eager", is_stacked=False)])
def test_the_rival_takes_our_step_in_our_precision_in_every_round(steady_backbone, data, tmp_path, tuning):
    """It leaves out what costs nothing, so that is turned off here."""
    flags = "--mixed_probability 0 --token_dropout 0 --label_smoothing_factor 0 --kl_weight 1 --warmup_steps 0"
    run = parse(steady_backbone, data, tmp_path, f"{flags} --learning_rate 1e-3 --precision float32")
    rows, contenders = load_splits(run)["train"].rows.take(16), {}
    for kind in (OurTraining, StockTraining):
        torch.manual_seed(0)
        contenders[kind] = kind(run)
    contenders[StockTraining].model.tune(tuning)
    race(contenders, [rows, rows])
    ours, stock = (contender.model.head[0].weight for contender in contenders.values())
    torch.testing.assert_close(ours, stock, atol=1e-4, rtol=0)

    reduced, seen = StockTraining(parse(steady_backbone, data, tmp_path, "--recipe baseline --precision bf16")), []
    reduced.model.encoder.register_forward_hook(lambda *_: seen.append(torch.is_autocast_enabled("cpu")))
    race({"stock": reduced}, [rows.take(1)] * 2)
    assert seen == [True, True]


def test_the_search_keeps_what_helps():
    def seconds(tuning):
        return abs(tuning.micro_batch - 4) + 1 + (tuning.attention == "sdpa") + (not tuning.is_stacked)

    changes = [{"attention": "eager"}, {"is_stacked": False}]
    assert fastest(Tuning(1), seconds, [1, 2, 4, 8, 16], changes) == Tuning(4, "eager")


@pytest.mark.parametrize(("with_graphs", "mode"), [(True, "reduce-overhead"), (False, "default")])
def test_compiling_is_judged_once_it_is_warm(with_graphs, mode):
    times = {None: [5, 5, 5], "default": [90, 4, 4], "reduce-overhead": [90, 9, 3]}
    best = compiled(Tuning(8), lambda tuning: times[tuning.compile_mode].pop(0), with_graphs)
    assert best == Tuning(8, compile_mode=mode)


def test_ratios_are_taken_round_by_round():
    entry = figures.against_rivals("work", 8, {"stock": [2, 12, 6], "ours": [1, 4, 4], "ceiling": [0.5, 1, 3]})
    assert list(entry.values()) == ["work", "2.00 (2.00 to 8.00)", "2.00× (1.50 to 3.00)", "50% (25% to 75%)"]


def test_peak_memory_outlasts_the_allocation():
    with PeakMemory(torch.device("cpu")) as idle:
        pass
    with PeakMemory(torch.device("cpu")) as busy:
        block = torch.ones(100_000_000)
        time.sleep(0.3)
        del block
    assert busy.gigabytes - idle.gigabytes == pytest.approx(0.4, abs=0.05)
