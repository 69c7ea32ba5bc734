import math

import numpy as np
import pytest
import torch
from helpers import make_rows, make_trainer, read_csv, train, write_parquet
from safetensors.torch import load_file

from codedetect import DetectionTrainer, Detector
from codedetect.cli import main
from codedetect.errors import InputError
from codedetect.training.losses import class_weights, cross_entropy, supervised_contrastive
from codedetect.training.sampling import BalancedDraws
from codedetect.training.statistics import balancing_weights


def test_focal_loss_by_hand():
    logits = torch.tensor([[0.8, 0.2], [0.8, 0.2]]).log()
    expected = [-(0.2**2) * math.log(0.8), -(0.8**2) * math.log(0.2)]
    assert cross_entropy(logits, torch.tensor([0, 1]), focal_gamma=2).tolist() == pytest.approx(expected, rel=1e-5)
    sure = torch.tensor([[99.0, 0.0]], requires_grad=True)
    assert torch.autograd.grad(cross_entropy(sure, torch.tensor([0]), focal_gamma=0.5), sure)[0].isfinite().all()


def test_weights_by_hand():
    assert class_weights(np.array([16, 4, 0]), "sqrt").tolist() == [6 / 12, 6 / 6, 0]
    assert class_weights(np.array([2, 1]), "effective") == pytest.approx([2.999 / 2 / 1.999, 2.999 / 2])


def test_contrastive_loss_by_hand():
    features = torch.tensor([[2.0, 0.0], [0.6, 0.8], [0.0, 3.0]])  # cosines: 0.6, 0 and 0.8
    expected = [math.log(1 + math.exp((0 - 0.6) / 0.5)), math.log(1 + math.exp((0.8 - 0.6) / 0.5)), 0]
    assert supervised_contrastive(features, torch.tensor([0, 0, 1]), 0.5).tolist() == pytest.approx(expected)


def test_logit_adjustment_by_hand(backbone, data, tmp_path):
    trainer = make_trainer(backbone, data, tmp_path, "--recipe baseline --logit_adjustment 1")
    losses = trainer.classification_loss(torch.zeros(2, 2), torch.tensor([0, 1]))
    assert losses.tolist() == pytest.approx([-math.log(2 / 3), -math.log(1 / 3)])


@pytest.mark.parametrize(
    ("extra", "human"),
    [
        ("", 2 / 3),
        ("--class_weights balanced", 1 / 2),
        ("--class_weights sqrt", 2**0.5 / (2**0.5 + 1)),
        ("--logit_adjustment 1", 1 / 2),
        ("--balanced_sampling", 1 / 2),
    ],
)
def test_without_evidence_a_model_predicts_its_stored_prior(backbone, tmp_path, extra, human):
    rows = write_parquet(tmp_path / "same.parquet", [{"code": "x", "label": int(n % 3 == 0)} for n in range(300)])
    settings = "--recipe robust --balance none --per_device_train_batch_size 300 --num_train_epochs 150"
    train(backbone, None, tmp_path / "run", f"--train_file {rows} {settings} {extra}")
    detector = Detector.from_pretrained(tmp_path / "run")
    assert detector.backend.classifier.model.config.class_prior[0] == pytest.approx(human)
    assert detector.predict_proba(["x"])[0, 0] == pytest.approx(human, abs=0.015)
    assert detector.predict_proba(["x"], {"human": 0.1})[0, 0] == pytest.approx(0.1, abs=0.01)


def test_a_class_mix_through_the_command(trained, tmp_path):
    rows = make_rows(3)
    arguments = [
        "predict",
        str(write_parquet(tmp_path / "in.parquet", rows)),
        "--model",
        str(trained),
        "--probabilities",
    ]
    main([*arguments, "-o", str(tmp_path / "out.csv"), "--class_mix", "Human=0.2,machine=0.8"])
    scaled = Detector.from_pretrained(trained).predict_proba([row["code"] for row in rows]) * [0.2 * 3 / 2, 0.8 * 3]
    assert [float(row["p_human"]) for row in read_csv(tmp_path / "out.csv")] == pytest.approx(
        scaled[:, 0] / scaled.sum(1)
    )
    for mix in ({"robot": 0.5}, {"human": 49}, {"human": 0.2, "machine": 0.2}, {"human": float("nan")}):
        with pytest.raises(InputError, match="class mix"):
            Detector.from_pretrained(trained).predict(["x"], mix)


def test_balanced_sampling():
    labels = np.repeat([0, 1, 3], [5800, 180, 20])
    sampler = BalancedDraws(range(6000), labels, 1)
    first = list(sampler)
    assert np.bincount(labels[first]) / 6000 == pytest.approx([1 / 3, 1 / 3, 0, 1 / 3], abs=0.02)
    assert first == list(sampler)
    sampler.set_epoch(1)
    assert first != list(sampler)


def test_balancing_gives_each_label_the_same_weight_in_each_language():
    labels, languages = np.repeat([0, 1, 0, 1], [300, 100, 50, 50]), ["C"] * 400 + ["Go"] * 100
    assert np.add.reduceat(balancing_weights(labels, languages), [0, 300, 400, 450]) == pytest.approx([125] * 4)


def test_all_the_settings_together_resume_exactly(backbone, data, tmp_path, monkeypatch):
    extra = "--recipe weighted --class_weights effective --focal_gamma 2 --logit_adjustment 0.5 --balanced_sampling"
    extra += " --contrastive_weight 0.1 --lora_rank 2 --style all --ngrams 2 --save_steps 2 --learning_rate 1e-2"
    whole = train(backbone, data, tmp_path / "whole", extra)
    assert whole["train"]["loss_contrastive"] > 0
    save = DetectionTrainer._save_checkpoint
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(DetectionTrainer, "_save_checkpoint", lambda t, *a: 1 / (6 - t.state.global_step) and save(t, *a))
        train(backbone, data, tmp_path / "cut", extra)
    train(backbone, data, tmp_path / "cut", extra)
    torch.testing.assert_close(
        *(load_file(tmp_path / n / "model.safetensors") for n in ("whole", "cut")), atol=0, rtol=0
    )
