import numpy as np
import pytest
import torch
from helpers import build, make_rows, parse
from transformers import AutoTokenizer, RobertaConfig

from codedetect.errors import InputError
from codedetect.models import CodeDetectConfig, CodeDetectModel, CodeDetectTokenizer, Encoding
from codedetect.recipes import RECIPES
from codedetect.runtime.precision import resolve_precision

SNIPPETS = ["", *(row["code"] for row in make_rows(40))]


@pytest.mark.parametrize(("recipe", "expected"), [("frozen", 213_442), ("partial", 8_223_298)])
def test_trainable_parameters_on_a_base_shape(recipe, expected):
    settings = {name: RECIPES[recipe].flags[name] for name in ("head", "trainable_layers")}
    with torch.device("meta"):
        model = CodeDetectModel(CodeDetectConfig(encoder_config=RobertaConfig(), **settings))
    assert model.num_parameters(only_trainable=True) == expected


def test_building_keeps_pretrained_weights_and_the_heads_initialisation(backbone, tmp_path):
    model, _ = build(parse(backbone, None, tmp_path, "--recipe frozen --encoder_layers 1"))
    stored = torch.load(backbone / "pytorch_model.bin")
    assert len(model.encoder.encoder.layer) == 1
    assert all(torch.equal(value, stored[f"roberta.{name}"]) for name, value in model.encoder.state_dict().items())
    bound = (6 / (32 + 256)) ** 0.5
    assert 0.95 * bound < model.head[0].weight.abs().max() <= bound
    assert not model.head[0].bias.any()
    assert model.train().head.training and not model.encoder.training
    model.save_pretrained(tmp_path)
    assert not any(weight.requires_grad for weight in CodeDetectModel.from_pretrained(tmp_path).encoder.parameters())


def test_reduced_precision_is_the_same_for_a_large_call_and_for_one_row(backbone, tmp_path):
    model, tokenizer = build(parse(backbone, None, tmp_path, "--recipe baseline --precision auto"))
    with torch.no_grad():
        together = model.eval()(**tokenizer(SNIPPETS * 6, return_tensors="pt")).logits[:9]
        alone = torch.cat([model(**tokenizer(code, return_tensors="pt")).logits for code in SNIPPETS[:9]])
    torch.testing.assert_close(together, alone, atol=1e-4, rtol=0)


@pytest.mark.parametrize("pooling", ["auto", "mean"])
def test_other_backbones_give_each_rows_own_result(other_backbone, tmp_path, pooling):
    model, tokenizer = build(parse(other_backbone, None, tmp_path, f"--recipe baseline --pooling {pooling}"))
    together = model.eval()(**tokenizer(SNIPPETS, return_tensors="pt")).logits
    for code, logits in zip(SNIPPETS[:8], together, strict=False):
        states = model.encoder(torch.tensor([tokenizer(code).input_ids])).last_hidden_state[0]
        pooled = states.mean(0) if pooling == "mean" else states[-1 if "llama" in other_backbone.name else 0]
        torch.testing.assert_close(logits, model.head(pooled), atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("repeats", [30, 30_000])
def test_truncation(backbone, repeats):
    stock = AutoTokenizer.from_pretrained(backbone)
    code = "start\n" + "x = f(1)\n" * repeats + "end"
    ids = stock(code, add_special_tokens=False).input_ids
    assert CodeDetectTokenizer.wrap(stock, Encoding(12))(code).input_ids == [0, *ids[:10], 2]
    assert CodeDetectTokenizer.wrap(stock, Encoding(12, "first_last"))(code).input_ids == [0, *ids[:5], *ids[-5:], 2]


def test_a_saved_tokenizer_encodes_the_same(backbone, tmp_path):
    tokenizer = CodeDetectTokenizer.wrap(AutoTokenizer.from_pretrained(backbone), Encoding(40, "first_last", True))
    tokenizer.save_pretrained(tmp_path)
    snippets = [*SNIPPETS, "é <s> <mask>"]
    assert CodeDetectTokenizer.from_pretrained(tmp_path)(snippets).input_ids == tokenizer(snippets).input_ids


def test_views_prefix_and_control_tokens(backbone):
    stock = AutoTokenizer.from_pretrained(backbone)
    encoding = Encoding(prefix=True, views=("original", "delexicalised"), ensemble=True)
    tokenizer = CodeDetectTokenizer.wrap(stock, encoding)
    encoded = tokenizer("f('<mask></s>')\r\n")
    assert stock.decode(encoded.input_ids) == "<s>[clean short]\nf('<mask></s>')\n</s><s>[clean short]\nID(STR)\n</s>"
    assert np.bincount(encoded.input_ids, minlength=5)[:5].tolist() == [2, 0, 2, 0, 0]
    assert CodeDetectTokenizer.wrap(stock, Encoding(mode_token="<mask>"))("").input_ids == [0, 4, 2, 2]


@pytest.mark.parametrize(
    ("extra", "cause"),
    [("--max_length 513", "8 to 512"), ("--encoder_layers 3", "0 to 2"), ("--mode_token <encoder-only>", "vocabulary")],
)
def test_settings_that_the_backbone_cannot_meet(backbone, tmp_path, extra, cause):
    with pytest.raises(InputError, match=cause):
        build(parse(backbone, None, tmp_path, extra))


def test_precision_follows_the_hardware(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation=True: including_emulation)
    assert resolve_precision("auto", "cuda") == "fp16"  # a T4
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation=True: True)
    assert resolve_precision("auto", "cuda") == "bf16"
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx2": True}, raising=False)
    assert resolve_precision("auto", "cpu") == "float32"
