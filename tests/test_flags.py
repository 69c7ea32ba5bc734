"""A flag is honoured or refused, never ignored."""

import json
from dataclasses import fields

import pytest
import torch
from helpers import make_trainer, parse, train
from transformers import TrainingArguments

from codedetect.cli import main
from codedetect.errors import InputError
from codedetect.recipes.applicability import UNSUPPORTED
from codedetect.reports import command as tables
from codedetect.runtime.classifiers import OwnClassifier
from codedetect.training.parsing import parse_run

# Stock flags that the stock Trainer, or our own code, acts upon. Some are refused in some runs, as below.
HONOURED = """
    output_dir per_device_train_batch_size num_train_epochs max_steps learning_rate lr_scheduler_type
    lr_scheduler_kwargs warmup_steps optim optim_args weight_decay adam_beta1 adam_beta2 adam_epsilon
    gradient_accumulation_steps max_grad_norm label_smoothing_factor bf16 fp16 tf32 activation_checkpointing
    activation_checkpointing_kwargs gradient_checkpointing gradient_checkpointing_kwargs torch_empty_cache_steps
    logging_strategy logging_steps logging_first_step log_on_each_node logging_nan_inf_filter log_level
    log_level_replica disable_tqdm report_to run_name project trackio_space_id trackio_bucket_id
    trackio_static_space_id eval_strategy eval_steps eval_delay per_device_eval_batch_size eval_on_start
    save_only_model save_strategy save_steps save_on_each_node save_total_limit push_to_hub hub_private_repo
    hub_model_id hub_strategy hub_revision load_best_model_at_end metric_for_best_model greater_is_better
    ignore_data_skip restore_callback_states_from_checkpoint full_determinism seed data_seed use_cpu
    accelerator_config dataloader_drop_last dataloader_num_workers dataloader_pin_memory dataloader_persistent_workers
    dataloader_prefetch_factor dataloader_multiprocessing_context dataloader_in_order train_sampling_strategy
    ddp_find_unused_parameters ddp_bucket_cap_mb ddp_static_graph ddp_backend ddp_timeout debug skip_memory_metrics
    do_eval do_predict remove_unused_columns resume_from_checkpoint local_rank
"""
REFUSED = "hub_token ddp_broadcast_buffers fsdp fsdp_config deepspeed do_train"


def test_every_stock_flag_has_been_considered():
    assert {field.name for field in fields(TrainingArguments)} <= {*HONOURED.split(), *REFUSED.split(), *UNSUPPORTED}


@pytest.mark.parametrize(
    "extra",
    [
        *("--do_train False", "--hub_strategy every_save", "--hub_model_id a/b", "--run_name x", "--report_to no_such"),
        *("--max_step_tokens 99 --contrastive_weight 1", "--metric_for_best_model f2 --load_best_model_at_end"),
        *(
            "--metric_for_best_model auc",
            "--do_eval False --eval_steps 2",
            "--neftune_noise_alpha 5",
            "--bf16_full_eval",
        ),
        *("--train_sampling_strategy group_by_length", "--auto_find_batch_size", "--enable_jit_checkpoint"),
        *("--optim adamw_8bit", "--optim galore_adamw", "--optim_args a=1", "--adam_beta1 0.5 --optim sgd"),
        *("--lr_scheduler_type cosine --one_cycle", '--lr_scheduler_kwargs {"a":1} --lr_scheduler_type cosine'),
        *("--warmup_steps 5 --lr_scheduler_type constant", "--save_steps 5 --save_strategy epoch", "--folds 3"),
        *("--weight_decay 0.1 --recipe robust", "--head mlp --recipe robust", "--kl_weight 1 --recipe baseline"),
        *("--gradient_checkpointing True --recipe frozen", "--trainable_layers 1 --lora_rank 2", "--surface_l2 1"),
        *(
            '--accelerator_config {"dispatch_batches":true}',
            "--train_file a --train_file=b",
            "--eval_accumulation_steps 2",
        ),
    ],
)
def test_a_flag_that_would_do_nothing_is_refused_by_name(extra):
    with pytest.raises(InputError, match=extra.split()[0]):
        parse_run(extra.split())


@pytest.mark.parametrize(
    "extra",
    [
        *("--do_train --do_eval --do_predict --hub_strategy end --report_to none", "--optim adafactor", "--optim sgd"),
        "--load_best_model_at_end --metric_for_best_model macro_f1 --eval_on_start --eval_delay 1",
        *("--lr_scheduler_type constant --warmup_steps 0", "--lr_scheduler_type reduce_lr_on_plateau --eval_steps 1"),
        "--dataloader_num_workers 1 --dataloader_drop_last --skip_memory_metrics False --torch_empty_cache_steps 1",
        *("--debug underflow_overflow", '--accelerator_config {"split_batches":true} --torch_compile False'),
    ],
)
def test_a_flag_that_is_accepted_runs(backbone, data, tmp_path, extra):
    assert train(backbone, data, tmp_path, f"--recipe baseline --max_steps 2 {extra}")["train"]["steps"] == 2


@pytest.mark.parametrize("recipe", ["frozen", "baseline"])
def test_no_pass_is_larger_than_the_evaluation_batch(backbone, data, tmp_path, monkeypatch, recipe):
    sizes, stock = [], OwnClassifier.micro_batches
    monkeypatch.setenv("CODEDETECT_CACHE", str(tmp_path / "cache"))

    def micro_batches(self, rows, tokens):
        sizes.extend([len(next(iter(rows.values())))] * (not torch.is_grad_enabled()))
        return stock(self, rows, tokens)

    monkeypatch.setattr(OwnClassifier, "micro_batches", micro_batches)
    train(backbone, data, tmp_path, f"--recipe {recipe} --max_steps 1 --per_device_eval_batch_size 3")
    assert max(sizes) == 3


def test_splits_can_be_left_out(backbone, data, tmp_path):
    assert list(train(backbone, data, tmp_path / "a", "--max_steps 1 --do_eval False")["splits"]) == ["test"]
    assert list(train(backbone, data, tmp_path / "b", "--max_steps 1 --do_predict False")["splits"]) == ["validation"]
    assert not (tmp_path / "b" / "submission.csv").exists()
    with pytest.raises(InputError, match="--test_file"):
        train(backbone, None, tmp_path / "c", f"--do_predict --train_file {data}/Task_A/train.parquet")


def test_the_learning_rate_of_a_model_without_an_encoder(data, tmp_path):
    results = train("none", data, tmp_path, "--recipe robust --max_steps 1 --learning_rate 0.125")
    assert results["train"]["history"][0]["learning_rate_surface"] == 0.125
    assert json.loads((tmp_path / "results.json").read_text())["settings"]["surface_learning_rate"] == 0.125
    assert parse("none", data, tmp_path, "--recipe robust").training.surface_learning_rate == 0.05


def test_the_data_seed_draws_the_balanced_rows(backbone, data, tmp_path):
    def drawn(extra):
        trainer = make_trainer(backbone, data, tmp_path, f"--balanced_sampling {extra}")
        return next(iter(trainer.get_train_dataloader()))["index"].tolist()

    assert drawn("--data_seed 1") == drawn("--data_seed 1 --seed 2") != drawn("--data_seed 2")


def test_other_commands_refuse_what_they_would_ignore(trained, data, tmp_path, capsys):
    predict = ["predict", str(data / "Task_A" / "test.parquet"), "-o", str(tmp_path / "o.csv"), "--model", str(trained)]
    with pytest.raises(SystemExit, match="2"):
        main(["scan", "--model", "a", "--model=b"])
    assert "--model is given twice" in capsys.readouterr().err
    with pytest.raises(SystemExit, match="--revision is for a model on the Hub"):
        main([*predict, "--revision", "v1"])
    with pytest.raises(SystemExit, match="--fpr needs a threshold"):
        main(["scan", str(tmp_path), "--model", str(trained), "--fpr", "0.1"])
    with pytest.raises(InputError, match="--run_name would have no effect"):
        tables.main(["--dry_run", "--data", str(data), "--run_name", "x"])
