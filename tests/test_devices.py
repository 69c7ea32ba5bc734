"""What GPUs, Macs and Windows need, as far as a CPU can show it by faking them."""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import psutil
import pytest
import torch
from helpers import build, make_rows, make_trainer, parse, python, train, write_parquet
from repos import tidy, write
from transformers import PreTrainedModel, pipeline

from codedetect import Detector
from codedetect.cli import main
from codedetect.errors import InputError
from codedetect.runtime import attention, encoders, grouping
from codedetect.runtime.devices import choose_device_type
from codedetect.training import checkpoints
from codedetect.training.parsing import parse_run
from codedetect.training.results import describe_training

SNIPPETS = [row["code"] for row in make_rows(6)]


@pytest.fixture
def nvidia_smi(monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    answer = SimpleNamespace(stdout="GPU 0: Tesla T4 (UUID: GPU-1)\nGPU 1: Tesla T4 (UUID: GPU-2)\n", stderr="")
    monkeypatch.setattr(subprocess, "run", lambda *args, **kwargs: answer)
    return answer


def test_a_gpu_that_a_cpu_build_cannot_use_stops_every_command(nvidia_smi, monkeypatch, trained, data, tmp_path):
    monkeypatch.setattr(torch.version, "cuda", None)
    predict = ["predict", str(data / "Task_A" / "test.parquet"), "--model", str(trained), "-o", str(tmp_path / "o.csv")]
    for command in (["train"], predict, ["scan", str(tmp_path), "--model", str(trained)]):
        with pytest.raises(SystemExit, match=r"without CUDA.*Tesla T4\. To use the CPU"):
            main(command)
    assert parse_run(["--use_cpu"]).training.device.type == "cpu"
    assert Detector.from_pretrained(trained, "cpu").predict(["x"])
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    assert choose_device_type() == "cpu"


def test_the_drivers_fault_is_named(nvidia_smi, monkeypatch):
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch.cuda, "init", Mock(side_effect=RuntimeError("The NVIDIA driver is too old.\nMore")))
    with pytest.raises(InputError, match=r"driver is too old \(Tesla T4, torch for CUDA 13.0\)"):
        choose_device_type()
    nvidia_smi.stdout = "Failed to initialize NVML: Driver/library version mismatch"
    with pytest.raises(InputError, match="different versions"):
        choose_device_type()
    nvidia_smi.stdout = "No devices found."
    assert choose_device_type() == "cpu"


@pytest.mark.parametrize(
    ("capability", "usable"), [((6, 0), False), ((7, 0), False), ((7, 5), True), ((8, 9), True), ((13, 0), True)]
)
def test_a_gpu_needs_kernels_in_this_build(monkeypatch, capability, usable):
    architectures = ["sm_75", "sm_80", "sm_86", "sm_90a", "sm_120", "compute_120"]
    fakes = {"is_available": True, "device_count": 1, "get_device_capability": capability}
    for name, value in (fakes | {"get_arch_list": architectures, "get_device_name": "Tesla P100"}).items():
        monkeypatch.setattr(torch.cuda, name, Mock(return_value=value))
    monkeypatch.setattr(torch, "ones", Mock())
    if usable:
        assert choose_device_type() == "cuda"
        torch.ones.side_effect = RuntimeError("CUDA error: all CUDA-capable devices are busy")
    with pytest.raises(InputError, match="are busy" if usable else r"no kernels for the Tesla P100.*T4"):
        choose_device_type()


def test_commands_first_say_what_they_run_with(backbone, data, tmp_path, capsys):
    write(tmp_path, {"a.py": tidy(1)})
    train(backbone, data, tmp_path / "run", "--max_steps 1 --gradient_accumulation_steps 2")
    assert capsys.readouterr().err.split("\n")[0].endswith("processes: 1; batch: 32 rows a step (2 × 16)")
    rows = write_parquet(tmp_path / "rows.parquet", make_rows(2))
    for command in (["predict", rows, "-o", tmp_path / "o.csv"], ["scan", tmp_path / "a.py", "--format", "json"]):
        main([*map(str, command), "--model", str(tmp_path / "run")])
        printed = capsys.readouterr()
        assert printed.err.split("\n")[0].endswith("(cpu); precision: float32; processes: 1; batch: up to 2048 rows")
    assert json.loads(printed.out)["files"]


@pytest.mark.parametrize("variable", ["ACCELERATE_USE_FSDP", "ACCELERATE_USE_DEEPSPEED"])
def test_sharding_from_the_launcher_is_refused(monkeypatch, variable):
    monkeypatch.setenv(variable, "true")
    with pytest.raises(InputError, match=variable.split("_")[-1]):
        parse_run([])


def test_other_processes_wait_hours_for_the_first():
    assert parse_run([]).training.ddp_timeout >= 3 * 3600


def test_no_kernel_comes_from_the_hub(backbone, trained, tmp_path, monkeypatch):
    asked = []
    monkeypatch.setattr(PreTrainedModel, "set_use_kernels", lambda self, wanted, *_: asked.append(wanted))
    folder = shutil.copytree(backbone, tmp_path / "backbone")
    config = json.loads((folder / "config.json").read_text()) | {"attn_implementation": "kernels-community/flash-attn"}
    (folder / "config.json").write_text(json.dumps(config))
    assert build(parse(folder, None, tmp_path))[0].encoder.config._attn_implementation == "sdpa"
    Detector.from_pretrained(trained)
    pipeline("text-classification", str(trained))
    assert asked == [False] * 3


@pytest.mark.parametrize("has_bf16", [False, True])
@pytest.mark.parametrize("precision", ["auto", "float32", "bf16"])
def test_the_whole_run_uses_the_precision_asked_for(backbone, data, tmp_path, monkeypatch, has_bf16, precision):
    def recording(encoder, tokens, *args):
        used.add(torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else torch.float32)
        return encoders.encode(encoder, tokens, *args)

    used = set()
    monkeypatch.setenv("CODEDETECT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": has_bf16}, raising=False)
    monkeypatch.setattr("codedetect.runtime.classifiers.own.encode", recording)
    expected = precision if precision != "auto" else "bf16" if has_bf16 else "float32"
    for recipe in ("frozen", "partial"):
        results = train(backbone, data, tmp_path / recipe, f"--recipe {recipe} --precision {precision} --max_steps 1")
        assert results["hardware"]["precision"] == expected
    assert used == {torch.bfloat16 if expected == "bf16" else torch.float32}
    assert json.loads((tmp_path / "frozen" / "config.json").read_text())["precision"] != "bf16"


def test_a_model_without_an_encoder_is_float32_and_says_so(data, tmp_path):
    results = train("none", data, tmp_path, "--recipe robust --min_steps 1 --precision auto")
    assert results["hardware"]["precision"] == "float32"
    for name in (tmp_path, None):
        with pytest.raises(InputError, match="float32, not bf16"):
            Detector.from_pretrained(name, precision="bf16")


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_a_pipeline_with_reduced_weights(backbone, data, tmp_path, dtype):
    train(backbone, data, tmp_path, "--recipe windows --encoder_layers 1 --min_steps 5 --precision auto")
    reduced = pipeline("text-classification", str(tmp_path), dtype=dtype)(SNIPPETS)
    expected = [prediction.score for prediction in Detector.from_pretrained(tmp_path).predict(SNIPPETS)]
    assert [row["score"] for row in reduced] == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("kind", ["mps", "cuda"])
def test_only_a_copy_from_pinned_memory_is_asynchronous(monkeypatch, kind):
    monkeypatch.setattr(torch.accelerator, "is_available", lambda: True)
    monkeypatch.setattr(torch, "from_numpy", Mock(return_value=(tensor := Mock())))
    grouping.to_device(np.zeros(1), device := torch.device(kind))
    if kind == "mps":
        tensor.to.assert_called_once_with(device)
    else:
        tensor.pin_memory().to.assert_called_once_with(device, non_blocking=True)


@pytest.mark.parametrize("pooling", ["first", "mean"], ids=["packed", "padded"])
def test_attention_dropout_without_the_fused_kernel(steady_backbone, tmp_path, monkeypatch, pooling):
    """As on MPS. A rate too small to drop anything must give the fused kernel's result."""
    model, tokenizer = build(parse(steady_backbone, None, tmp_path, "--recipe partial"))
    for layer in model.train().encoder.encoder.layer:
        layer.attention.self.dropout.p = 1e-12
    rows = tokenizer.encode_snippets(SNIPPETS)
    tokens, lengths = np.concatenate(rows["input_ids"]), np.concatenate(rows["lengths"]).tolist()
    monkeypatch.setattr(encoders, "SequenceAttention", attention.BinnedAttention)
    fused = encoders.encode(model.encoder, tokens, lengths, pooling)
    assert not attention.has_fused_dropout(torch.device("mps"))
    for module in (attention, encoders):
        monkeypatch.setattr(module, "has_fused_dropout", lambda device: False)
    monkeypatch.setattr(torch.nn.functional, "scaled_dot_product_attention", None)
    torch.testing.assert_close(encoders.encode(model.encoder, tokens, lengths, pooling), fused, atol=1e-5, rtol=0)


def test_no_file_is_renamed_while_open(backbone, data, tmp_path, monkeypatch):
    """Windows refuses that."""

    def replace(source, target):
        renamed.append(target.suffix)
        assert str(source) not in [file.path for file in psutil.Process().open_files()]
        return stock_replace(source, target)

    renamed, stock_replace = [], Path.replace
    monkeypatch.setenv("CODEDETECT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(Path, "replace", replace)
    train(backbone, data, tmp_path, "--recipe frozen")
    assert {".arrow", ".json", ".csv"} <= set(renamed)


def test_several_processes_save_on_time_and_seldom_compare_clocks(monkeypatch):
    now, compared, saved = [0.0], [], []
    monkeypatch.setattr(checkpoints, "time", SimpleNamespace(monotonic=lambda: now[0]))
    clock = checkpoints.SaveClock(1, 0, lambda seconds: compared.append(step) or seconds)
    for step in range(1, 200):
        now[0] += 1
        if clock.is_due(step, waits_anyway=step == 100):
            saved.append(step)
            clock.restart(step, now[0] - clock.started)
    assert (saved, compared) == ([60, 120, 180], [1, 60, 100, 120, 180])


def test_a_skipped_fp16_step_leaves_valid_json(backbone, data, tmp_path):
    trainer = make_trainer(backbone, data, tmp_path, "--max_steps 1")
    trainer.train()
    trainer.state.log_history[0]["grad_norm"] = float("inf")
    assert "loss" in json.loads(json.dumps(describe_training(trainer), allow_nan=False))["history"][0]


SLOW_TO_FREE = """
import time, torch, torch.distributed as distributed
import codedetect.runtime.processes

class Message(torch.Tensor):
    def __del__(self, sleep=time.sleep):  # Gloo's thread is still freeing it when the script ends
        freeing.append(True)
        for _ in range(10):
            sleep(0.005)

freeing = []
distributed.init_process_group("gloo", store=distributed.HashStore(), rank=0, world_size=1)
group = distributed.group.WORLD  # as a model that is wrapped for distributed training holds it
distributed.all_reduce(torch.ones(1 << 22).as_subclass(Message), async_op=True)
while not freeing:
    time.sleep(0.001)
"""


def test_a_process_ends_cleanly_right_after_its_last_message():
    python("-c", SLOW_TO_FREE, env={"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"})
