import json
import math

import numpy as np
import pyarrow.parquet as pq
import pytest
import torch
from gradients import LOSSES, ONE_STEP, OUR_LOSS, first_gradients
from helpers import ROOT, make_trainer, python, read_csv
from safetensors.torch import load_file
from sklearn.utils.class_weight import compute_class_weight
from torch.nn import functional as F

from codedetect import Detector
from codedetect.training.augment import augment
from codedetect.training.losses import class_weights, cross_entropy, symmetric_kl
from codedetect.training.trainers.differential_rate import one_cycle


def test_losses_by_hand():
    p, q = torch.tensor([[0.8, 0.2]]).log(), torch.tensor([[0.5, 0.5]]).log().requires_grad_()
    assert cross_entropy(p, torch.tensor([0]), 0.1).item() == pytest.approx(
        -0.95 * math.log(0.8) - 0.05 * math.log(0.2)
    )
    kl = symmetric_kl(p, q)
    assert kl.item() == pytest.approx((0.3 * math.log(0.8 / 0.5) - 0.3 * math.log(0.2 / 0.5)) / 2)
    # With detached targets, q is pulled by KL(p ‖ q) alone: (q - p) / 2.
    assert torch.autograd.grad(kl.sum(), q)[0][0].tolist() == pytest.approx([-0.15, 0.15])


def test_class_weights():
    expected = compute_class_weight("balanced", classes=np.arange(3), y=[0] * 7 + [1] * 2 + [2])
    assert class_weights(np.array([7, 2, 1]), "balanced") == pytest.approx(expected)
    assert class_weights(np.array([6, 0, 3]), "balanced").tolist() == [0.5, 0, 1]


def test_one_cycle_warms_up_linearly_and_then_follows_pytorchs():
    optimizer = torch.optim.SGD([torch.zeros(1, requires_grad=True)], 1)
    reference = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1, 100, pct_start=0.11, cycle_momentum=False)
    for step in range(99):
        expected = reference.get_last_lr()[0] if step >= 10 else 0.04 + 0.096 * step
        assert one_cycle(step, 10, 100) == pytest.approx(expected)
        optimizer.step()
        reference.step()


def test_augmenting(backbone, data, tmp_path):
    trainer = make_trainer(backbone, data, tmp_path)
    rows, tokenizer = trainer.prepare_train_dataset().__getitems__(range(96)), trainer.processing_class
    masked, mixed = [], []
    for step in range(10):
        changed = augment(rows, trainer.classifier, trainer.args, step)
        for row in range(96):
            before, after = (np.split(r["input_ids"][row], np.cumsum(r["lengths"][row])[:-1]) for r in (rows, changed))
            assert (after[0][[0, -1]] == [0, 2]).all() and np.array_equal(before[1], after[1])
            assert set(after[0][after[0] != before[0]]) <= {tokenizer.mask_token_id}
            assert any(np.array_equal(after[2], view) for view in (before[0], before[2]))
            masked += (after[0] != before[0])[1:-1].tolist()
            if not np.array_equal(before[0], before[2]):
                mixed.append(np.array_equal(after[2], before[2]))
    assert np.mean(masked) == pytest.approx(0.15, abs=0.01)
    assert np.mean(mixed) == pytest.approx(0.4, abs=0.06)


def plain_step(trainer):
    """The papers' step on 16 rows: every view padded through the stock encoder, and PyTorch's own losses."""
    args, model = trainer.args, trainer.model
    rows = augment(trainer.prepare_train_dataset().__getitems__(range(16)), trainer.classifier, args, 0)
    views = [
        torch.tensor(ids).long().split(n.tolist()) for ids, n in zip(rows["input_ids"], rows["lengths"], strict=True)
    ]
    logits = []
    for view in zip(*views, strict=True):
        ids = torch.nn.utils.rnn.pad_sequence(list(view), batch_first=True, padding_value=1)
        logits.append(model.head(model.encoder(ids, attention_mask=ids != 1).last_hidden_state[:, 0]))
    labels = torch.tensor(rows["labels"])
    weight = torch.tensor([0.75, 1.5]) if args.class_weights == "balanced" else torch.ones(2)
    if args.label_smoothing_factor:
        losses = F.cross_entropy(logits[0], labels, label_smoothing=0.1, reduction="none")
        loss = (losses * weight[labels]).sum() / weight[labels].sum()
    else:
        loss = F.cross_entropy(logits[0], labels, weight)
    for factor, other in zip((0.5, 0.25), logits[1:], strict=False):
        for source, target in ((logits[0], other), (other, logits[0])):
            loss = loss + factor / 2 * F.kl_div(
                source.log_softmax(1), target.softmax(1).detach(), reduction="batchmean"
            )
    parameters = dict(model.named_parameters())
    return loss.item(), dict(zip(parameters, torch.autograd.grad(loss, list(parameters.values())), strict=True))


@pytest.fixture(scope="module")
def two_processes(tmp_path_factory, steady_backbone, data, trained):
    output = tmp_path_factory.mktemp("two")
    done = python(ROOT / "tests" / "gradients.py", steady_backbone, data, output, trained)
    assert done.stdout.count("Wrote 25 predictions") == 1
    assert done.stderr.count("precision: float32; processes: 2; batch: 32 rows a step (2 × 16)\n") == 1
    return output


@pytest.mark.parametrize("name", LOSSES)
def test_every_way_to_cut_a_step_gives_the_plain_gradient(steady_backbone, data, tmp_path, two_processes, name):
    def trainer(cut):
        return make_trainer(steady_backbone, data, tmp_path, f"{LOSSES[name]} {ONE_STEP} {cut}")

    loss, expected = plain_step(trainer(""))
    assert expected["encoder.embeddings.word_embeddings.weight"].abs().max() > 1e-4
    found = [(torch.load(two_processes / f"{name}.pt"), json.loads((two_processes / f"{name}.json").read_text()))]
    for cut in (
        "",
        "--per_device_train_batch_size 4 --gradient_accumulation_steps 4",
        "--max_step_tokens 100",
        "--gradient_checkpointing True",
    ):
        found.append((first_gradients(one := trainer(cut)), one.state.log_history[0]))
    for gradients, log in found:
        torch.testing.assert_close(gradients, expected, atol=1e-6, rtol=1e-3)
        terms = log["loss_classification"] + log.get("loss_kl_delexicalised", 0) / 2 + log.get("loss_kl_mixed", 0) / 4
        assert [log["loss"], terms] == pytest.approx([loss, loss], rel=1e-5)


def test_our_own_loss_does_not_depend_on_the_cut_either(steady_backbone, data, tmp_path, two_processes):
    whole = first_gradients(make_trainer(steady_backbone, data, tmp_path, f"{OUR_LOSS} {ONE_STEP}"))
    torch.testing.assert_close(torch.load(two_processes / "ours.pt"), whole, atol=1e-6, rtol=1e-3)


def test_two_processes_take_the_recipes_step(steady_backbone, data, tmp_path, two_processes):
    _, expected = plain_step(make_trainer(steady_backbone, data, tmp_path, f"--recipe multiview {ONE_STEP}"))
    torch.testing.assert_close(torch.load(two_processes / "by default.pt"), expected, atol=1e-6, rtol=1e-3)
    train = json.loads((two_processes / "frozen" / "results.json").read_text())["train"]
    assert (train["batch_size"], train["steps"]) == (32, 3)


@pytest.mark.parametrize("name", ["random", "balanced"])
def test_two_processes_resume_within_a_later_epoch(two_processes, name):
    whole, resumed = (load_file(two_processes / folder / "model.safetensors") for folder in (name, f"{name}-resumed"))
    torch.testing.assert_close(resumed, whole, atol=1e-7, rtol=0)


def test_two_processes_predict_each_row_once_in_order(two_processes, data, trained):
    rows = pq.read_table(data / "Task_A" / "test.parquet").to_pydict()
    written = read_csv(two_processes / "two.csv")
    assert len(written) == 25 and [int(row["ID"]) for row in written] == rows["ID"]
    expected = Detector.from_pretrained(trained).predict_proba(rows["code"])[:, 1]
    assert [float(row["p_machine"]) for row in written] == pytest.approx(expected, abs=1e-4)


def test_a_whole_run_in_two_processes(two_processes, data):
    results = json.loads((two_processes / "frozen" / "results.json").read_text())
    assert results["hardware"]["processes"] == 2
    rows = pq.read_table(data / "Task_A" / "validation.parquet").to_pydict()
    predicted = Detector.from_pretrained(two_processes / "frozen").predict_proba(rows["code"])
    loss = -np.log(predicted[np.arange(33), rows["label"]]).mean()
    assert results["splits"]["validation"]["loss"] == pytest.approx(loss, abs=1e-5)
    assert len(read_csv(two_processes / "frozen" / "submission.csv")) == 25
