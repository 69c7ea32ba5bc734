"""Our model's ordinary forward pass: its hidden states, its ONNX export, and the code that a checkpoint carries."""

import re

import onnxruntime
import pytest
import torch
from helpers import build, make_rows, parse

CODES = [row["code"] for row in make_rows(5, 3)]


def test_hidden_states_are_the_encoders(steady_backbone, tmp_path):
    model, tokenizer = build(parse(steady_backbone, None, tmp_path, "--recipe baseline"))
    inputs = tokenizer(CODES[:1], return_tensors="pt")
    expected = model.encoder(inputs["input_ids"], output_hidden_states=True).hidden_states
    assert len(expected) == 3
    torch.testing.assert_close(model(**inputs, output_hidden_states=True).hidden_states, expected)


@pytest.mark.parametrize(
    "flags", ["--recipe baseline", "--recipe multiview --style all --ngrams 2", "--recipe windows"]
)
def test_onnx_gives_the_same_logits_on_other_shapes(backbone, tmp_path, flags):
    model, tokenizer = build(parse(backbone, None, tmp_path, flags))
    for scorer in filter(None, (model.style, model.ngrams)):
        torch.nn.init.normal_(scorer.weight, std=0.1)
    example = dict(tokenizer(["x = 1\ny = 2", "print(x)"], padding=True, return_tensors="pt"))
    shapes = {name: {0: "rows"} if name == "style" else {0: "rows", 1: "tokens"} for name in example}
    torch.onnx.export(model.eval(), kwargs=example, f=tmp_path / "m.onnx", dynamic_shapes=shapes, dynamo=True)

    inputs = tokenizer(CODES, padding=True, return_tensors="pt")
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    logits = session.run(None, {x.name: inputs[x.name].numpy() for x in session.get_inputs()})[0]
    torch.testing.assert_close(torch.tensor(logits), model(**inputs).logits, atol=1e-4, rtol=1e-4)
    assert logits.std(0).min() > 1e-4


def test_a_checkpoint_carries_no_fast_path_and_no_private_operator(trained):
    files = {path.name: path.read_text(encoding="utf-8") for path in trained.glob("*.py")}
    assert "modeling.py" in files and not {"attention.py", "encoders.py", "dropout.py"} & set(files)
    assert not [name for name, text in files.items() if re.search(r"torch\.(ops|_)|\baten\b", text)]
