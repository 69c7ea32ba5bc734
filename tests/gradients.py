"""One optimiser step's gradient, in this process or (run as a script) in two."""

import json
import sys
from pathlib import Path

import pytest
import torch
from accelerate import debug_launcher
from helpers import make_trainer, train
from transformers import TrainerCallback

from codedetect.cli import main
from codedetect.errors import InputError

LOSSES = {
    "plain": "--recipe baseline",
    "weighted": "--recipe baseline --class_weights balanced",
    "multiview": "--recipe multiview",
    "weighted multiview": "--recipe multiview --class_weights balanced",
}
OUR_LOSS = (
    "--recipe baseline --class_weights sqrt --focal_gamma 2 --logit_adjustment 1 --balance language --style all "
    "--ngrams 2 --windows 3"
)
ONE_STEP = "--max_steps 1 --max_grad_norm 0 --train_sampling_strategy sequential"


class Recorder(TrainerCallback):
    def on_pre_optimizer_step(self, args, state, control, model, **kwargs):
        self.gradients = {name: p.grad.clone() for name, p in model.named_parameters() if p.requires_grad}


def first_gradients(trainer):
    trainer.add_callback(recorder := Recorder())
    trainer.train()
    return recorder.gradients


def in_two_processes(backbone, data, output, checkpoint):
    test_file = data / "Task_A" / "test.parquet"
    main(["predict", str(test_file), "--model", str(checkpoint), "-o", str(output / "two.csv"), "--probabilities"])
    for name, loss in (LOSSES | {"ours": OUR_LOSS}).items():
        cut = "--per_device_train_batch_size 4 --gradient_accumulation_steps 2 --max_step_tokens 150"
        trainer = make_trainer(backbone, data, output / "step", f"{loss} {ONE_STEP} {cut}")
        assert trainer.args.world_size == 2
        gradients = first_gradients(trainer)
        if trainer.is_world_process_zero():
            torch.save(gradients, output / f"{name}.pt")
            (output / f"{name}.json").write_text(json.dumps(trainer.state.log_history[0]))
    train(backbone, data, output / "frozen", "--recipe frozen --save_minutes 0")
    for name, sampling in (("random", ""), ("balanced", "--balanced_sampling")):
        extra = f"--num_train_epochs 2 {sampling}"
        train(backbone, data, output / name, f"{extra} --save_steps 8")
        train(
            backbone, data, output / f"{name}-resumed", f"{extra} --resume_from_checkpoint {output / name}/checkpoint-8"
        )
    trainer = make_trainer(backbone, data, output / "step", f"--recipe multiview {ONE_STEP}")
    gradients = first_gradients(trainer)
    if trainer.is_world_process_zero():
        torch.save(gradients, output / "by default.pt")
    assert make_trainer(backbone, data, output, "--per_device_train_batch_size 16").args.step_batch_size == 32
    with pytest.raises(InputError, match=r"15 rows cannot be divided among 2 processes.*--batch_size 16"):
        make_trainer(backbone, data, output, "--batch_size 15")


if __name__ == "__main__":
    debug_launcher(in_two_processes, tuple(map(Path, sys.argv[1:])))
