"""The trainers as a library, against the stock Trainer and against losses computed by hand."""

import re

import numpy as np
import pytest
import torch
from datasets import ClassLabel
from fake_hub import TOKEN, FakeHub
from gradients import first_gradients
from helpers import ROOT, make_rows, python
from library import OBJECTIVES, QUIET, ROWS, make, objective, stock_model, texts, tokens
from sklearn.metrics import f1_score
from torch.nn import functional as F
from transformers import AutoModel, AutoTokenizer, Trainer, TrainerCallback, TrainingArguments

from codedetect import (
    ClassWeightTrainer,
    ConsistencyTrainer,
    DetectionArguments,
    DetectionTrainer,
    Detector,
    DifferentialRateTrainer,
)
from codedetect.errors import InputError

KINDS = [ClassWeightTrainer, ConsistencyTrainer, DifferentialRateTrainer, DetectionTrainer]
LABELS = torch.tensor([row["label"] for row in ROWS])
BALANCED = len(ROWS) / (2 * LABELS.bincount())
TRAJECTORY = {"num_train_epochs": 2, "weight_decay": 0.1, "warmup_steps": 2, "logging_steps": 1, "adam_epsilon": 1e-4}


def logits_of(model, backbone, rows, view=str):
    tokenizer = AutoTokenizer.from_pretrained(backbone)
    return model(**tokenizer([view(row["code"]) for row in rows], padding=True, return_tensors="pt")).logits


def stock_trainer(backbone, output, settings, model=None, **kwargs):
    args, tokenizer = TrainingArguments(str(output), **QUIET | settings), AutoTokenizer.from_pretrained(backbone)
    model = model or stock_model(backbone)
    return Trainer(model, args, train_dataset=tokens(backbone), processing_class=tokenizer, **kwargs)


def kl(target, other):
    return (target * (target / other).log()).sum(1).mean()


def losses(trainer):
    return [log["loss"] for log in trainer.state.log_history if "loss" in log]


@pytest.fixture(scope="module")
def stock(steady_backbone, tmp_path_factory):
    trainer = stock_trainer(steady_backbone, tmp_path_factory.mktemp("stock"), TRAJECTORY)
    trainer.train()
    return trainer


@pytest.fixture(scope="module")
def two_processes(steady_backbone, tmp_path_factory):
    python(ROOT / "tests" / "library.py", steady_backbone, output := tmp_path_factory.mktemp("two"))
    return torch.load(output / "found.pt")


@pytest.mark.parametrize("is_text", [True, False])
@pytest.mark.parametrize("kind", KINDS)
def test_with_no_setting_each_takes_the_stock_trainers_steps(steady_backbone, tmp_path, stock, kind, is_text):
    dataset = texts() if is_text else tokens(steady_backbone)
    trainer = make(kind, steady_backbone, tmp_path, TRAJECTORY, train_dataset=dataset)
    trainer.train()
    assert len(losses(stock)) == 8 and losses(trainer) == pytest.approx(losses(stock), abs=1e-4)
    torch.testing.assert_close(trainer.model.state_dict(), stock.model.state_dict(), atol=1e-5, rtol=0)


def test_plain_training_arguments_and_accumulation_take_them_too(steady_backbone, tmp_path, stock):
    cut = {"per_device_train_batch_size": 2, "gradient_accumulation_steps": 4}
    args = TrainingArguments(str(tmp_path), **QUIET | TRAJECTORY | cut)
    trainer = ClassWeightTrainer(stock_model(steady_backbone), args, train_dataset=texts())
    trainer.train()
    torch.testing.assert_close(trainer.model.state_dict(), stock.model.state_dict(), atol=1e-5, rtol=0)


def test_the_heads_rate_gives_the_steps_of_two_parameter_groups(steady_backbone, tmp_path):
    model = stock_model(steady_backbone)
    groups = [{"params": model.roberta.parameters()}, {"params": model.classifier.parameters(), "lr": 1e-2}]
    optimizer = torch.optim.AdamW(groups, 1e-3, eps=1e-4, weight_decay=0)
    stock_trainer(steady_backbone, tmp_path, {"max_steps": 4}, model, optimizers=(optimizer, None)).train()
    settings = {"max_steps": 4, "head_learning_rate": 1e-2, "adam_epsilon": 1e-4}
    (trainer := make(DifferentialRateTrainer, steady_backbone, tmp_path, settings)).train()
    torch.testing.assert_close(trainer.model.state_dict(), model.state_dict(), atol=1e-5, rtol=0)


@pytest.mark.parametrize("name", OBJECTIVES)
def test_each_objective_has_the_gradient_computed_by_hand(steady_backbone, tmp_path, two_processes, name):
    model, rows, labels = stock_model(steady_backbone), ROWS[:16], LABELS[:16]
    logits = logits_of(model, steady_backbone, rows)
    p, q = logits.softmax(1), logits_of(model, steady_backbone, rows, str.upper).softmax(1)
    smoothed = F.cross_entropy(logits, labels, label_smoothing=0.1, reduction="none")
    {
        "weights": (BALANCED[labels] * smoothed).sum() / BALANCED[labels].sum(),
        "view": F.cross_entropy(logits, labels) + 3 * (kl(p.detach(), q) + kl(q.detach(), p)) / 2,
        "term": F.cross_entropy(logits, labels) + logits.square().sum(1).mean(),
    }[name].backward()
    expected = {key: weight.grad for key, weight in model.named_parameters()}
    found = [first_gradients(objective(name, steady_backbone, tmp_path, *cut)) for cut in ((16, 1), (4, 4))]
    for gradients in (*found, two_processes[name]):
        torch.testing.assert_close(gradients, expected, atol=1e-6, rtol=1e-3)


@pytest.mark.parametrize("form", ["texts", "tokens"])
def test_predictions_keep_their_order_and_the_loss_its_weights(steady_backbone, tmp_path, two_processes, form):
    rows, labels = ROWS[:19], LABELS[:19]
    expected = logits_of(stock_model(steady_backbone), steady_backbone, rows).detach()
    dataset = texts(rows) if form == "texts" else tokens(steady_backbone, rows)
    settings = {"class_weights": "balanced", "train_sampling_strategy": "group_by_length"}
    trainer = make(DetectionTrainer, steady_backbone, tmp_path, settings)
    output = trainer.predict(dataset)
    assert output.label_ids.tolist() == labels.tolist()
    assert output.metrics["test_macro_f1"] == pytest.approx(f1_score(labels, expected.argmax(1), average="macro"))
    for logits, loss in ((torch.tensor(output.predictions), output.metrics["test_loss"]), two_processes[form]):
        torch.testing.assert_close(logits, expected, atol=1e-5, rtol=0)
        assert loss == pytest.approx(F.cross_entropy(expected, labels, BALANCED).item(), abs=1e-5)
    unlabelled = trainer.predict(dataset.remove_columns("label"))
    assert unlabelled.label_ids is None and np.allclose(unlabelled.predictions, expected, atol=1e-5)


def test_callbacks_and_compute_metrics_see_what_the_stock_trainer_shows_them(steady_backbone, tmp_path):
    class Listener(TrainerCallback):
        def on_evaluate(self, args, state, control, metrics, **kwargs):
            heard.append((state.global_step, metrics.get("eval_near_loss", 0), metrics.get("eval_far_total", 0)))

    settings = {"eval_strategy": "steps", "eval_steps": 2, "max_steps": 4, "adam_epsilon": 1e-4}
    kwargs = {"compute_metrics": lambda x: {"total": x.predictions[:, 0] @ x.label_ids}, "callbacks": [Listener]}
    heard, parts = [], {"near": ROWS[:9], "far": make_rows(11, 1)}
    tokenized = {name: tokens(steady_backbone, rows) for name, rows in parts.items()}
    stock_trainer(steady_backbone, tmp_path, settings, eval_dataset=tokenized, **kwargs).train()
    plain = {name: texts(rows) for name, rows in parts.items()}
    make(DetectionTrainer, steady_backbone, tmp_path, settings, eval_dataset=plain, **kwargs).train()
    assert len(heard) == 8 and np.allclose(heard[:4], heard[4:], atol=1e-4)


@pytest.mark.parametrize("by_name", [True, False])
def test_resuming_reaches_the_same_weights(backbone, tmp_path, by_name):
    class Stop(TrainerCallback):
        def on_save(self, args, state, control, **kwargs):
            control.should_training_stop = True

    def trainer(folder, **kwargs):
        settings = {"num_train_epochs": 2, "save_steps": 5, "class_weights": "sqrt", "delexicalise": True}
        settings |= {"token_dropout": 0.1, "head_learning_rate": 1e-2, "one_cycle": True, "max_length": 48}
        model = str(backbone) if by_name else stock_model(backbone)
        return make(DetectionTrainer, backbone, tmp_path / folder, settings, model=model, **kwargs)

    (whole := trainer("whole")).train()
    assert trainer("cut", callbacks=[Stop]).train().global_step == 5
    (resumed := trainer("cut")).train(resume_from_checkpoint=True)
    torch.testing.assert_close(resumed.model.state_dict(), whole.model.state_dict(), atol=1e-7, rtol=0)


def test_a_search_tries_our_settings_on_fresh_models(steady_backbone, tmp_path):
    import optuna

    def trainer(settings):
        kwargs = {"model_init": lambda: stock_model(steady_backbone), "eval_dataset": texts()}
        return make(DetectionTrainer, steady_backbone, tmp_path, {"max_steps": 4} | settings, **kwargs)

    grid = {"head_learning_rate": [1e-6, 1e-2], "class_weights": ["balanced"]}
    best = trainer({}).hyperparameter_search(
        lambda trial: {name: trial.suggest_categorical(name, values) for name, values in grid.items()},
        n_trials=2,
        backend="optuna",
        sampler=optuna.samplers.GridSampler(grid),
    )
    alone = {}
    for rate in grid["head_learning_rate"]:
        (one := trainer({"head_learning_rate": rate, "class_weights": "balanced"})).train()
        alone[rate] = one.evaluate()["eval_loss"]
    assert best.hyperparameters["head_learning_rate"] == min(alone, key=alone.get)
    assert best.objective == pytest.approx(min(alone.values()), abs=1e-6) != max(alone.values())


def test_a_stock_model_is_saved_as_one_and_predicts_as_in_training(backbone, tmp_path):
    trainer = make(ConsistencyTrainer, backbone, tmp_path, {"delexicalise": True, "max_length": 16, "max_steps": 2})
    trainer.train()
    trainer.save_model()
    assert not [*tmp_path.glob("*.py"), *tmp_path.glob("*.bin")]
    expected = torch.tensor(trainer.predict(texts()).predictions).softmax(1).numpy()
    codes = [row["code"] for row in ROWS]
    assert Detector.from_pretrained(tmp_path).predict_proba(codes) == pytest.approx(expected, abs=1e-5)
    inputs = AutoTokenizer.from_pretrained(tmp_path)(codes, truncation=True, padding=True, return_tensors="pt")
    assert stock_model(tmp_path)(**inputs).logits.softmax(1).detach().numpy() == pytest.approx(expected, abs=1e-5)


def test_other_architectures_train_and_predict_as_their_own_forward(other_backbone, tmp_path):
    settings = {"delexicalise": True, "head_learning_rate": 1e-2, "class_weights": "balanced", "max_steps": 2}
    trainer = make(DetectionTrainer, other_backbone, tmp_path, settings)
    before = trainer.predict(texts()).predictions
    trainer.train()
    after = logits_of(trainer.model.eval(), other_backbone, ROWS).detach().numpy()
    assert trainer.predict(texts()).predictions == pytest.approx(after, abs=1e-4) != before


def test_a_push_sends_only_the_model_and_its_card(backbone, tmp_path):
    script = f"""
from library import *
settings = {{"max_steps": 2, "save_steps": 1, "push_to_hub": True, "hub_model_id": "me/study"}}
trainer = make(DetectionTrainer, {str(backbone)!r}, {str(tmp_path / "out")!r}, settings)
trainer.train()
Path(trainer.args.output_dir, "data.csv").write_text("private")
trainer.push_to_hub()
"""
    with FakeHub() as hub:
        python("-c", script, env=hub.environment(tmp_path / "home"))
        hub.shutdown()
    files = hub.files["me/study"]
    assert set(files) == {"README.md", "config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"}
    for secret in (TOKEN, str(tmp_path.parent)):
        assert not any(secret.encode() in content for content in files.values())


@pytest.mark.parametrize(
    ("kind", "settings", "message"),
    [
        (ClassWeightTrainer, {"delexicalise": True}, "does not implement delexicalise"),
        (ConsistencyTrainer, {"head_learning_rate": 1e-3}, "does not implement head_learning_rate"),
        (DifferentialRateTrainer, {"class_weights": "balanced"}, "does not implement class_weights"),
        (DetectionTrainer, {"prefix": True}, "prefix.*Pass the model's name"),
        (DetectionTrainer, {"ngrams": 2}, "ngrams.*Pass the model's name"),
        (DetectionTrainer, {"windows": 2}, "windows.*Pass the model's name"),
    ],
)
def test_a_setting_that_would_have_no_effect_is_refused(backbone, tmp_path, kind, settings, message):
    with pytest.raises(InputError, match=message):
        make(kind, backbone, tmp_path, settings)


def test_data_that_cannot_serve_is_refused(backbone, tmp_path):
    for dataset, settings, message in (
        (tokens(backbone), {"delexicalise": True}, "`code` column"),
        (texts().rename_column("code", "text"), {}, "needs a `code` column"),
        (texts().remove_columns("label"), {}, "needs a `label` column"),
        (texts(make_rows(9, classes=4)), {}, "labels that the model lacks"),
    ):
        with pytest.raises(InputError, match=message):
            make(DetectionTrainer, backbone, tmp_path, settings, train_dataset=dataset).train()


def test_a_recipe_can_be_overridden():
    args = DetectionArguments.from_recipe("multiview", output_dir="out", learning_rate=1e-5)
    assert (args.learning_rate, args.kl_weight, args.step_batch_size, args.delexicalise) == (1e-5, 0.5, 16, True)


def test_no_private_method_of_the_stock_trainer_is_overridden():
    ours = {name for kind in DetectionTrainer.__mro__ if kind not in Trainer.__mro__ for name in vars(kind)}
    assert not [name for name in ours & set(vars(Trainer)) if re.match(r"_[a-z]", name)]


NAMED = [row | {"label": ["tutor", "model"][row["label"]]} for row in ROWS]


def class_labelled(dataset):
    """Its numbers are the other way round from the sorted names'."""
    return dataset.cast_column("label", ClassLabel(names=["tutor", "model"]))


def test_every_form_of_the_labels_means_the_same_classes(steady_backbone, tmp_path):
    def trained(dataset):
        model = stock_model(steady_backbone, id2label={0: "model", 1: "tutor"})
        trainer = make(
            ClassWeightTrainer, steady_backbone, tmp_path, {"max_steps": 2}, model=model, train_dataset=dataset
        )
        loss = trainer.train().training_loss
        assert trainer.predict(dataset).label_ids.tolist() == (1 - LABELS).tolist()
        return loss

    forms = [
        texts(NAMED),
        class_labelled(texts()),
        tokens(steady_backbone, NAMED),
        class_labelled(tokens(steady_backbone)),
    ]
    expected = trained(texts([row | {"label": 1 - row["label"]} for row in ROWS]))
    assert [trained(form) for form in forms] == pytest.approx([expected] * 4, abs=1e-5)


def test_a_saved_model_keeps_its_head_whatever_form_the_labels_take(backbone, tmp_path):
    first = make(DetectionTrainer, backbone, tmp_path, model=str(backbone), train_dataset=class_labelled(texts()))
    first.train()
    (tmp_path / "results.json").write_text("{}")
    first.save_model()
    assert not (tmp_path / "results.json").exists() and (tmp_path / "results.earlier.json").exists()
    expected, args = first.evaluate(texts())["eval_loss"], DetectionArguments(str(tmp_path / "next"), **QUIET)
    again = [DetectionTrainer(str(tmp_path), args, train_dataset=rows) for rows in (texts(NAMED), texts(), None)]
    for trainer in (*again, DetectionTrainer(stock_model(tmp_path), args)):
        assert trainer.evaluate(texts(NAMED))["eval_loss"] == pytest.approx(expected, abs=1e-6)


def test_a_search_may_change_the_length(steady_backbone, tmp_path):
    trainer = make(DetectionTrainer, steady_backbone, tmp_path)
    for length in (8, 16):
        trainer.args.max_length = length
        assert max(map(len, trainer.prepare_dataset(texts()).inputs[:]["input_ids"])) == length


def test_views_accept_only_the_texts_own_tokens(backbone, tmp_path):
    both = tokens(backbone).add_column("code", [row["code"] for row in ROWS])
    settings = {"delexicalise": True, "max_steps": 1}
    assert make(ConsistencyTrainer, backbone, tmp_path, settings, train_dataset=both).train().global_step == 1
    with pytest.raises(InputError, match="not that text's"):
        make(ConsistencyTrainer, backbone, tmp_path, settings | {"max_length": 8}, train_dataset=both).train()


def test_common_slips_are_named(backbone, tmp_path):
    with pytest.raises(InputError, match="AutoModelForSequenceClassification"):
        make(DetectionTrainer, backbone, tmp_path, model=AutoModel.from_pretrained(backbone))
    with pytest.raises(InputError, match="from_dict"):
        make(DetectionTrainer, backbone, tmp_path).predict(["x = 1"])
