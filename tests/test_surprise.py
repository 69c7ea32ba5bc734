import numpy as np
import pytest
import torch
from helpers import make_rows, parse, train
from safetensors.torch import load_file
from sklearn.linear_model import LogisticRegression
from transformers import AutoModelForCausalLM, AutoTokenizer, pipeline

from codedetect import Detector
from codedetect.errors import InputError
from codedetect.models import pooling

SNIPPETS = [row["code"] for row in make_rows(96)]
FLAGS = "--recipe surprise --min_steps 30 --max_length 400"


@pytest.fixture(scope="module")
def run(tmp_path_factory, language_model, data):
    train(language_model, data, folder := tmp_path_factory.mktemp("surprise"), FLAGS)
    return folder


def log_odds(folder):
    return np.log(Detector.from_pretrained(folder).predict_proba(SNIPPETS)) @ [-1, 1]


def test_it_is_robust_plus_a_regression_on_the_stock_models_loss(run, language_model, data, tmp_path, monkeypatch):
    monkeypatch.setattr(pooling, "_VOCABULARY_PART", 150)
    model, tokenizer = (
        AutoModelForCausalLM.from_pretrained(language_model),
        AutoTokenizer.from_pretrained(language_model),
    )
    tokens = [tokenizer(code, return_tensors="pt").input_ids[:, :-1] for code in SNIPPETS]
    losses = [[model(ids, labels=ids).loss.item()] for ids in tokens]
    alone = LogisticRegression(class_weight="balanced").fit(losses, [row["label"] for row in make_rows(96)])
    train("none", data, tmp_path, "--recipe robust --min_steps 30")
    assert abs(alone.coef_.item()) > 0.1
    assert log_odds(run) == pytest.approx(log_odds(tmp_path) + alone.decision_function(losses), abs=2e-3)


def test_the_pipeline_agrees(run):
    snippets = ["", "x", *SNIPPETS[:4]]
    piped = [row["score"] for row in pipeline("text-classification", str(run))(snippets, batch_size=3)]
    assert piped == pytest.approx([x.score for x in Detector.from_pretrained(run).predict(snippets)], abs=1e-5)


def test_further_training_keeps_the_fitted_weight(run, data, tmp_path):
    train(run, data, tmp_path, "--max_train_samples 20 --max_steps 2 --max_length 400")
    before, after = (load_file(folder / "model.safetensors") for folder in (run, tmp_path))
    assert [name for name in before if not torch.equal(before[name], after[name])] == ["style.bias", "style.weight"]


def test_more_classes_than_two(language_model, data, tmp_path):
    assert train(language_model, data, tmp_path, f"{FLAGS} --task c")["splits"]["validation"]["accuracy"] > 0.6
    assert load_file(tmp_path / "model.safetensors")["head.0.weight"].all()


def test_what_cannot_work_is_refused(backbone, language_model, data, tmp_path):
    with pytest.raises(InputError, match="needs a causal language model"):
        train(backbone, data, tmp_path, FLAGS)
    for flag in ("--trainable_layers 1", "--style none", "--delexicalise", "--lora_rank 2"):
        with pytest.raises(InputError, match="start from --recipe surprise"):
            parse(language_model, data, tmp_path, f"{FLAGS} {flag}")
    for flag in ("--learning_rate 1", "--head mlp"):
        with pytest.raises(InputError, match="no effect"):
            parse(language_model, data, tmp_path, f"{FLAGS} {flag}")
