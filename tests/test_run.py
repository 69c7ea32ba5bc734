import json
import math
import signal

import pyarrow.parquet as pq
import pytest
import torch
from helpers import ROOT, flags, make_rows, make_trainer, python, read_csv, train, write_parquet
from safetensors.torch import load_file
from sklearn.metrics import f1_score

from codedetect import Detector
from codedetect.cli import main
from codedetect.errors import InputError
from codedetect.recipes import RECIPES
from codedetect.runtime.classifiers import OwnClassifier
from codedetect.training import run
from codedetect.training.parsing import parse_run
from codedetect.training.trainers import feeding


def weights(output):
    return load_file(output / "model.safetensors")


def test_a_run_learns_and_reports(trained, data):
    results = json.loads((trained / "results.json").read_text())
    assert (results["format"], results["recipe"], results["train"]["samples"]) == (2, "multiview", 96 * 6)
    assert results["splits"]["validation"]["macro_f1"] > 0.9
    sample = pq.read_table(data / "Task_A" / "test_sample.parquet").to_pydict()
    predicted = [prediction.label_id for prediction in Detector.from_pretrained(trained).predict(sample["code"])]
    assert results["splits"]["test"]["macro_f1"] == pytest.approx(f1_score(sample["label"], predicted, average="macro"))
    assert [row["ID"] for row in read_csv(trained / "submission.csv")] == [str(7 * n + 3) for n in range(25)]
    assert str(data) not in json.dumps(results)
    assert not list(trained.glob("*.bin"))


@pytest.mark.parametrize("recipe", ["frozen", "partial", "baseline", "unweighted", "weighted"])
def test_each_recipe_moves_the_weights_that_it_should(backbone, data, tmp_path, recipe):
    results = train(backbone, data, tmp_path, f"--recipe {recipe}")
    stored = torch.load(backbone / "pytorch_model.bin")
    moved = [
        not torch.equal(weights(tmp_path)[f"encoder.{name}.weight"], stored[f"roberta.{name}.weight"])
        for name in ("embeddings.word_embeddings", "encoder.layer.0.output.dense", "encoder.layer.1.output.dense")
    ]
    assert moved == {"frozen": [False] * 3, "partial": [False, False, True]}.get(recipe, [True] * 3)
    assert len(results["splits"]["validation"]["per_class"]) == (11 if RECIPES[recipe].task == "b" else 2)


def test_flags_combine_on_any_backbone(other_backbone, data, tmp_path):
    extra = "--task b --recipe multiview --class_weights balanced --head residual --trainable_layers 1 --one_cycle"
    results = train(other_backbone, data, tmp_path, f"{extra} --head_learning_rate 1e-3 --warmup_steps 1")
    peak = results["train"]["history"][1]
    assert (peak["learning_rate_encoder"], peak["learning_rate_head"]) == (2e-5, 1e-3)
    assert peak["loss_kl_mixed"] >= 0
    assert len(Detector.from_pretrained(tmp_path).predict([""])[0].probabilities) == 11


def test_recipes_are_the_papers_and_flags_override_them():
    a, b = parse_run([], "a"), parse_run([], "b")
    assert (a.training.model_name_or_path, a.training.get_warmup_steps(31_250)) == ("microsoft/unixcoder-base", 470)
    assert (b.training.model_name_or_path, b.training.get_warmup_steps(46_875)) == ("microsoft/codebert-base", 500)
    assert a.training.get_warmup_steps(1000) == math.ceil(15.04)
    changed = parse_run(["--prefix", "False", "--delexicalise", "False", "--warmup_steps", "7", "--bf16", "False"], "a")
    assert (changed.training.prefix, changed.training.views) == (False, ("original", "mixed"))
    assert (changed.training.get_warmup_steps(1000), changed.training.mixed_precision) == (7, "no")
    assert not parse_run(["--recipe", "frozen", "--lr_scheduler_type", "constant"]).training.one_cycle


@pytest.mark.parametrize(
    "extra",
    [
        *("--hub_token secret", "--token_dropout 2", "--no_such_flag 1", "--recipe other", "--fsdp full_shard"),
        *("--batch_size 8 --per_device_train_batch_size 8", "--batch_size 9 --gradient_accumulation_steps 2"),
        *(
            "--precision float32 --bf16",
            "--bf16 --recipe robust",
            "--precision fp16",
            "--precision bf16 --recipe robust",
        ),
    ],
)
def test_bad_flags(extra):
    with pytest.raises(InputError, match=extra.split()[0]):
        parse_run(extra.split())


@pytest.mark.parametrize(
    ("extra", "per_device", "step"),
    [
        ("", 16, 16),
        ("--per_device_train_batch_size 4 --gradient_accumulation_steps 2", 4, 8),
        ("--gradient_accumulation_steps 4", 16, 64),
        ("--batch_size 16 --gradient_accumulation_steps 4", 4, 16),
    ],
)
def test_the_batch_flags(extra, per_device, step):
    args = parse_run(extra.split()).training
    assert (args.per_device_train_batch_size, args.step_batch_size) == (per_device, step)


def test_metadata_and_the_test_split_never_affect_training(backbone, tmp_path):
    rows = make_rows(32)
    bare = write_parquet(tmp_path / "bare.parquet", [{"code": row["code"], "label": row["label"]} for row in rows])
    full = write_parquet(tmp_path / "full.parquet", rows)
    test = write_parquet(tmp_path / "t.parquet", [{"code": "", "label": 0}, {"code": "x = 1\n" * 80_000, "label": 1}])
    assert train(backbone, None, tmp_path / "bare", f"--train_file {bare}")["splits"] == {}
    train(backbone, None, tmp_path / "full", f"--train_file {full} --test_file {test}")
    torch.testing.assert_close(weights(tmp_path / "bare"), weights(tmp_path / "full"), atol=0, rtol=0)
    assert [row["ID"] for row in read_csv(tmp_path / "full" / "submission.csv")] == ["0", "1"]


KILL_WHILE_SAVING = """
import os, signal, sys, transformers
from codedetect.cli import main
save = transformers.Trainer._save_rng_state
def die(self, folder):
    if self.state.global_step == 10:
        os.kill(os.getpid(), signal.SIGKILL)
    save(self, folder)
transformers.Trainer._save_rng_state = die
main(["train", *sys.argv[1:]])
"""


def test_a_run_killed_while_saving_resumes_to_the_same_weights(backbone, data, tmp_path, capsys):
    extra = "--num_train_epochs 2 --one_cycle --head mlp --save_steps 2 --save_total_limit 1 --logging_steps 3"
    whole = train(backbone, data, tmp_path / "whole", extra)
    killed = python("-c", KILL_WHILE_SAVING, *flags(backbone, data, tmp_path / "cut", extra), check=False)
    assert killed.returncode == -signal.SIGKILL and (tmp_path / "cut" / "checkpoint-10").exists()
    with pytest.raises(InputError, match="unfinished run with another learning_rate"):
        train(backbone, data, tmp_path / "cut", f"{extra} --learning_rate 1")
    resumed = train(backbone, data, tmp_path / "cut", extra)
    assert f"Resuming from {tmp_path / 'cut' / 'checkpoint-8'}" in capsys.readouterr().out
    torch.testing.assert_close(weights(tmp_path / "cut"), weights(tmp_path / "whole"), atol=0, rtol=0)
    for name in ("samples", "loss_classification", "macro_f1"):
        assert resumed["train"][name] == pytest.approx(whole["train"][name])


def test_a_run_stopped_in_evaluation_does_not_train_again(backbone, data, tmp_path, monkeypatch):
    whole = train(backbone, data, tmp_path / "whole")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(run, "write_submission", lambda *_, **__: 1 / 0)
        train(backbone, data, tmp_path / "cut")
    monkeypatch.setattr(run.DetectionTrainer, "train", None)
    assert train(backbone, data, tmp_path / "cut")["splits"] == whole["splits"]


def test_a_run_stopped_after_its_last_checkpoint_takes_no_further_step(backbone, data, tmp_path, monkeypatch):
    extra = "--max_steps 4 --save_steps 4"
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(run.RunFolder, "mark_trained", lambda *_: 1 / 0)
        train(backbone, data, tmp_path, extra)
    assert train(backbone, data, tmp_path, extra)["train"]["samples"] == 4 * 16


def test_nothing_is_overwritten_silently(backbone, data, tmp_path):
    (tmp_path / "config.json").write_text("mine")
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match=r"config\.json"):
        train(backbone, data, tmp_path)
    train(backbone, data, tmp_path, "--recipe frozen --overwrite_output_dir")
    with pytest.raises(InputError, match=r"finished run.*--overwrite_output_dir"):
        train(backbone, data, tmp_path)
    with pytest.raises(InputError, match="--max_length"):
        train(backbone, data, tmp_path, "--overwrite_output_dir --max_length 9999")
    assert (tmp_path / "results.json").exists() and (tmp_path / "notes.txt").exists()


def test_early_stopping_reloads_the_best_checkpoint(backbone, data, tmp_path):
    results = train(backbone, data, tmp_path, "--eval_steps 1 --early_stopping_patience 1 --learning_rate 0.5")
    losses = [entry["eval_loss"] for entry in results["train"]["history"] if "eval_loss" in entry]
    assert results["train"]["steps"] < 6
    assert results["splits"]["validation"]["loss"] == pytest.approx(min(losses))


def test_frozen_features_are_cached_by_all_that_affects_them(backbone, steady_backbone, data, tmp_path, monkeypatch):
    monkeypatch.setenv("CODEDETECT_CACHE", str(tmp_path / "cache"))
    calls, embed = [], OwnClassifier.features
    monkeypatch.setattr(OwnClassifier, "features", lambda *args: calls.append(1) or embed(*args))

    def runs_encoder(extra, model=backbone):
        calls.clear()
        make_trainer(model, data, tmp_path, f"--recipe frozen {extra}").get_train_dataloader()
        return bool(calls)

    assert runs_encoder("")
    assert not runs_encoder("--head residual --seed 1 --learning_rate 1e-2")
    changes = ["--max_length 32", "--pooling mean", "--prefix", "--encoder_layers 1", "--precision bf16"]
    assert all(runs_encoder(change) for change in [*changes, "--truncation first_last", "--max_train_samples 50"])
    assert runs_encoder("", steady_backbone)


def test_training_on_cached_features_equals_running_the_encoder(backbone, data, tmp_path, monkeypatch):
    extra = "--recipe multiview --trainable_layers 0 --token_dropout 0 --learning_rate 1e-2"
    train(backbone, data, tmp_path / "cached", extra)
    monkeypatch.setattr(feeding, "cache_features", lambda tokens, *_: tokens)
    train(backbone, data, tmp_path / "direct", extra)
    torch.testing.assert_close(weights(tmp_path / "cached"), weights(tmp_path / "direct"), atol=1e-4, rtol=0)


def test_unreachable_defaults_name_their_flags(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit, match=r"SemEval-2026-Task13.*--data.*unixcoder-base.*--model_name_or_path"):
        main(["train"])
    assert not list(tmp_path.iterdir())


def test_the_script_under_accelerate(backbone, data, tmp_path):
    script = ROOT / "run_scripts" / "subtask_b.py"
    python("-m", "accelerate.commands.launch", "--num_processes", "1", script, *flags(backbone, data, tmp_path))
    assert json.loads((tmp_path / "results.json").read_text())["recipe"] == "weighted"


def test_the_demo_runs_twice(backbone, tmp_path, capsys):
    for _ in range(2):
        main(["demo", "--output_dir", str(tmp_path), "--model_name_or_path", str(backbone), "--max_steps", "2"])
    assert "demonstration" in capsys.readouterr().out
    assert len(read_csv(tmp_path / "submission.csv")) == 20
