import json
import math
from collections import Counter

import numpy as np
import pyarrow.parquet as pq
import pytest
import torch
from helpers import build, make_rows, parse, python, train, write_parquet
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file
from sklearn.linear_model import LogisticRegression
from transformers import AutoModel, pipeline

from codedetect import Detector
from codedetect.hub.card import model_card
from codedetect.models import Encoding
from codedetect.runtime.ngrams import count_ngrams
from codedetect.text.style import GROUPS, MEASURES, measure_style
from codedetect.training.lora import merge_adapters

CODE = """def add(first_value,b):
    # Add the two values
    total = first_value + b  # it's "simple"

    return total
"""
LONG = "\n".join(row["code"] for row in make_rows(12))


def test_style_measures_by_hand():
    expected = {
        **{"ends_newline": 1, "starts_white": 0, "blank_share": 1 / 5, "blank_before_return": 1, "tabs": 0},
        **{"four_spaces": 1, "tight_comma": 1, "tight_equals": 0, "comment_lines": 1 / 4, "inline_comments": 1 / 4},
        **{"capitalised": 1 / 2, "captions": math.log(2), "strings": 0, "compound_names": 2 / 7},
    }
    assert measure_style(CODE, list(expected)) == pytest.approx(list(expected.values()))


# One function as a model writes it, in each of the task's languages and in that language's usual layout.
TIDY = {
    "Python": "def main():\n    # Add the numbers\n    total = a + b\n\n    return total\n\n\n"
    "if __name__ == 1:\n    main()",
    "C": "int main(void) {\n    // Add the numbers\n    int total = a + b;\n\n    return total;\n}",
    "C++": "int main() {\n    // Add the numbers\n    auto total = std::plus<int>()(a, b);\n\n    return total;\n}",
    "Java": "static int main(String[] args) {\n    // Add the numbers\n    int total = a + b;\n\n    return total;\n}",
    "C#": "static int Main()\n{\n    // Add the numbers\n    if (a)\n    {\n        b++;\n    }\n    else\n    {\n"
    "        b--;\n    }\n\n    return b;\n}",
    "Go": "func main() int {\n\t// Add the numbers\n\tvar (\n\t\ta     int\n\t\ttotal int\n\t)\n\n\treturn total\n}",
    "JavaScript": "function main() {\n  // Add the numbers\n  const total = a + b;\n\n  return total;\n}",
    "PHP": "<?php\nfunction main($a, $b) {\n    // Add the numbers\n    $total = $a + $b;\n\n    return $total;\n}",
}


@pytest.mark.parametrize("language", TIDY)
def test_portable_measures_mean_the_same_in_every_language(language):
    def measured(code):
        return dict(zip(GROUPS["portable"], measure_style(code, list(GROUPS["portable"])), strict=True))

    tells = 3 if language == "Python" else 2  # a caption, its verb, and the guard on __name__
    expected = {"human_tells": 0, "mixed_spacing": 0, "chosen_tabs": 0, "usual_indent": 1, "caption_share": 1}
    assert measured(TIDY[language]) == expected | {"entry_point": 1, "machine_tells": math.log1p(tells)}
    untidy = measured(TIDY[language].replace("Add the numbers", "TODO why?").replace("    ", "\t") + "\nf(a,b, c)")
    assert (untidy["human_tells"], untidy["mixed_spacing"]) == (math.log1p(2), math.log1p(1))
    assert untidy["chosen_tabs"] == (language not in ("Go", "JavaScript"))


def test_single_measures_can_be_chosen_and_are_kept_in_further_training(data, tmp_path):
    train("none", data, tmp_path / "first", "--recipe robust --style numbers,edges,tabs --min_steps 5")
    train(tmp_path / "first", data, tmp_path / "second", "--surface_learning_rate 0 --max_steps 1")
    first, second = (Detector.from_pretrained(tmp_path / name) for name in ("first", "second"))
    assert second.backend.classifier.encoding.style == (*GROUPS["edges"], "tabs", "numbers")
    assert second.predict_proba([CODE]) == pytest.approx(first.predict_proba([CODE]))


@given(st.lists(st.sampled_from([*"\"'#/*\n\t {};xé\x01", "def ", "//", "/*", "# Sort it"])).map("".join))
def test_style_is_finite_and_only_the_edges_see_outer_white_space(code):
    assert np.isfinite(measure_style(code, list(MEASURES))).all()
    inner = [name for name in MEASURES if name not in GROUPS["edges"]]
    assert measure_style(f"\n {code}\n", inner) == measure_style(code, inner)


@given(st.lists(st.lists(st.integers(0, 3), min_size=1, max_size=12), min_size=1, max_size=5))
def test_ngram_counts_equal_a_plain_loops(rows):
    found, _, counts = count_ngrams(torch.tensor([token for row in rows for token in row]), list(map(len, rows)), 3)
    for number, row in enumerate(rows):
        plain = Counter(tuple(row[at : at + n]) for n in (1, 2, 3) for at in range(len(row) - n + 1))
        assert sorted(counts[found == number].tolist()) == sorted(plain.values())


@given(st.integers(0, 200), st.integers(1, 9), st.integers(1, 30))
def test_windows_hold_every_token_that_fits(tokens, windows, room):
    parts = Encoding(windows=windows).cut(list(range(tokens)), room)
    assert [token for part in parts for token in part] == list(range(min(tokens, windows * room)))
    assert len(parts) <= windows and max(map(len, parts)) <= room


def test_windows_are_averaged_by_length(backbone, tmp_path):
    model, tokenizer = build(parse(backbone, None, tmp_path, "--recipe baseline --windows 64"))
    rows = tokenizer.encode_snippets([LONG])
    windows = torch.tensor(rows["input_ids"][0]).long().split(rows["lengths"][0].tolist())
    assert len(windows) > 3
    states = sum(model.eval().encoder(ids[None]).last_hidden_state[0, 0] * len(ids) for ids in windows)
    logits = model(**tokenizer(["x", LONG], return_tensors="pt")).logits[1]
    torch.testing.assert_close(logits, model.head(states / len(rows["input_ids"][0])), atol=1e-5, rtol=0)


def test_robust_is_a_logistic_regression_and_needs_no_backbone(tmp_path):
    rows = [{"code": row["code"], "label": row["label"] ^ (n % 7 == 0)} for n, row in enumerate(make_rows(120))]
    extra = (
        f"--recipe robust --balance none --min_steps 300 --train_file {write_parquet(tmp_path / 'rows.parquet', rows)}"
    )
    train("none", None, tmp_path / "run", extra)
    detector, snippets = Detector.from_pretrained(tmp_path / "run"), [row["code"] for row in rows]
    style = np.array([measure_style(code, detector.backend.classifier.encoding.style) for code in snippets])
    style = ((style - style.mean(0)) / np.maximum(style.std(0), 1e-6)).clip(-4, 4) / 10
    # Two opposite weight vectors halve the penalty on their difference.
    reference = LogisticRegression(alpha=2.5e-3 * 120 / 2, tol=1e-8).fit(style, [row["label"] for row in rows])
    assert detector.predict_proba(snippets) == pytest.approx(reference.predict_proba(style), abs=2e-3)


@pytest.mark.parametrize("recipe", ["robust", "longtail", "windows", "windows --encoder_layers 1"])
def test_our_recipes_learn_and_load_like_any_other(backbone, data, tmp_path, recipe):
    results = train(backbone, data, tmp_path, f"--recipe {recipe} --min_steps 40")
    assert results["splits"]["validation"]["accuracy"] > 0.9
    assert ("test_stripped" in results["splits"]) == (recipe == "robust")
    detector = Detector.from_pretrained(tmp_path)
    rows = pq.read_table(data / f"Task_{results['task'].upper()}" / "validation.parquet").to_pydict()
    predicted = " ".join(str(prediction.label_id) for prediction in detector.predict(rows["code"]))
    assert predicted == results["splits"]["validation"]["by_row"]["predicted"]
    snippets = ["", LONG, CODE, "x = 1\n" * 80_000]
    piped = [row["score"] for row in pipeline("text-classification", str(tmp_path))(snippets, batch_size=3)]
    assert piped == pytest.approx([prediction.score for prediction in detector.predict(snippets)], abs=1e-5)
    assert "style measures" in model_card(tmp_path, "me/model")


def test_style_and_ngrams_work_as_remote_code(backbone, data, tmp_path):
    train(backbone, data, tmp_path, "--recipe longtail --min_steps 5")
    script = f"""
import json, sys
sys.modules["codedetect"] = None
from transformers import pipeline
print(json.dumps(pipeline("text-classification", sys.argv[1], trust_remote_code=True)({LONG!r})))
"""
    [remote] = json.loads(python("-c", script, tmp_path).stdout)
    assert remote["score"] == pytest.approx(Detector.from_pretrained(tmp_path).predict([LONG])[0].score, abs=1e-6)


def test_lora_trains_few_weights_and_saves_an_ordinary_checkpoint(other_backbone, data, tmp_path):
    results = train(other_backbone, data, tmp_path, "--recipe multiview --lora_rank 2 --learning_rate 1e-2")
    assert results["parameters"]["trainable"] < results["parameters"]["total"] / 8
    saved, start = load_file(tmp_path / "model.safetensors"), AutoModel.from_pretrained(other_backbone).state_dict()
    assert {name for name in saved if name.startswith("encoder.")} == {f"encoder.{name}" for name in start}
    moved = {name for name in start if not torch.equal(start[name], saved[f"encoder.{name}"])}
    assert moved == {name for name in start if name.startswith("layers") and start[name].ndim == 2}
    assert len(Detector.from_pretrained(tmp_path).predict(["", LONG])) == 2


def test_merging_adapters_changes_no_prediction(backbone, tmp_path):
    model, tokenizer = build(parse(backbone, None, tmp_path, "--lora_rank 2"))
    inputs = tokenizer([CODE, LONG], return_tensors="pt")
    untrained = model.eval()(**inputs).logits
    for name, weight in model.named_parameters():
        if "lora_B" in name:
            torch.nn.init.normal_(weight)
    adapted = model(**inputs).logits
    merge_adapters(model)
    assert not torch.allclose(adapted, untrained, atol=1e-3)
    torch.testing.assert_close(model(**inputs).logits, adapted, atol=1e-5, rtol=0)
