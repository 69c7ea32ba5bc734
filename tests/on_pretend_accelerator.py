"""Each recipe's whole life on the pretend accelerator. Writes what it saw to `report.json`."""

import json
import sys
from pathlib import Path

import pretend_accelerator
import torch

pretend_accelerator.install()

from helpers import train  # noqa: E402
from transformers import TrainerCallback, trainer  # noqa: E402

from codedetect import Detector  # noqa: E402
from codedetect.cli import main  # noqa: E402
from codedetect.recipes import RECIPES  # noqa: E402
from codedetect.runtime.verifying import verified_attention  # noqa: E402

CASES = {name: f"--recipe {name}" for name in RECIPES} | {
    "every-loss": "--recipe weighted --focal_gamma 2 --logit_adjustment 1 --contrastive_weight 0.1 --balanced_sampling",
    "accumulated": "--recipe multiview --gradient_accumulation_steps 2 --max_step_tokens 200",
    "stock": "--recipe baseline --head stock --delexicalise --token_dropout 0.1 --class_weights balanced",
    "encoder-windows": "--recipe windows --encoder_layers 1 --trainable_layers 1",
}
STEPS = "--batch_size 8 --max_steps 5 --save_steps 3 --logging_steps 3 --max_eval_samples 8"
WAITS_BY_STEP = {}


class Marks(TrainerCallback):
    """A step lasts until the next one begins, so that logging, saving and fetching rows count towards it."""

    def on_step_begin(self, args, state, control, **kwargs):
        WAITS_BY_STEP[state.global_step] = pretend_accelerator.WAITS[:]
        pretend_accelerator.WAITS.clear()


def faults_that_it_must_notice():
    values = torch.arange(4.0).to("pretend")
    pretend_accelerator.WAITS.clear()
    values.sum().item(), values[values > 1], values.unique(), values.cpu(), values * 2
    try:
        values + torch.ones(4)
    except RuntimeError as error:
        return {"waits": len(pretend_accelerator.WAITS), "mixing": str(error)}


if __name__ == "__main__":
    encoder, language_model, data, output = map(Path, sys.argv[1:])
    trainer.DEFAULT_CALLBACKS.append(Marks)
    report = {"itself": faults_that_it_must_notice()}
    report["attention"] = verified_attention(torch.device("pretend", 0), None, 2, 32).__name__  # which waits, once
    for name, flags in CASES.items():
        backbone, flags = (language_model, flags) if name == "surprise" else (encoder, f"{flags} --learning_rate 1e-3")
        whole, resumed = output / name / "whole", output / name / "resumed"
        results = train(backbone, data, whole, f"{flags} {STEPS}")
        report[name] = {"device": results["hardware"]["device"], "waits": dict(WAITS_BY_STEP)}
        train(backbone, data, resumed, f"{flags} {STEPS} --resume_from_checkpoint {whole}/checkpoint-3")
        rows = data / "Task_A" / "test.parquet"
        main(["predict", str(rows), "--model", str(whole), "-o", str(whole / "p.csv"), "--probabilities"])
        report[name]["detector"] = Detector.from_pretrained(whole).backend.classifier.model.device.type
    (output / "report.json").write_text(json.dumps(report))
