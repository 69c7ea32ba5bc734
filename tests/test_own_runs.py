"""Runs beyond the built-in recipes: own labels, own recipe files, further training and the stock head."""

import json

import pyarrow.parquet as pq
import pytest
import torch
from datasets import ClassLabel, Dataset
from helpers import build, make_rows, parse, read_csv, train, write_parquet
from safetensors.torch import load_file
from sklearn.metrics import f1_score
from transformers import pipeline

from codedetect import Detector
from codedetect.cli import main
from codedetect.errors import InputError
from codedetect.hub.card import model_card
from codedetect.training.parsing import parse_run


def test_own_labels_go_through_training_predicting_scoring_and_the_card(backbone, tmp_path, capsys):
    names = [f"author {letter}" for letter in "tsrqponmlkjihgfedcba"]
    rows = [
        {"code": row["code"], "label": names[number % 20], "tongue": row["language"]}
        for number, row in enumerate(make_rows(80))
    ]
    table, run = write_parquet(tmp_path / "rows.parquet", rows), tmp_path / "run"
    held = write_parquet(tmp_path / "held.parquet", [row | {"code": row["code"] + "\n#"} for row in rows[:40]])
    extra = f"--task custom --train_file {table} --validation_file {held} --language_column tongue --max_steps 2"
    measured = train(backbone, None, run, extra)["splits"]["validation"]
    assert list(Detector.from_pretrained(run).labels) == sorted(names)
    assert measured["by_row"]["gold"].split() == [str(19 - number % 20) for number in range(40)]
    assert set(measured["per_language"]) == {"Python", "C++", "Java"}
    assert "author t" in model_card(run, "me/model")

    main(["predict", str(held), "--model", str(run), "-o", str(tmp_path / "p.csv")])
    predicted = [row["label"] for row in read_csv(tmp_path / "p.csv")]
    assert predicted == [sorted(names)[int(number)] for number in measured["by_row"]["predicted"].split()]
    capsys.readouterr()
    main(["score", str(tmp_path / "p.csv"), str(held), "--json"])
    expected = f1_score(names * 2, predicted, average="macro")
    assert json.loads(capsys.readouterr().out)["macro_f1"] == pytest.approx(expected) == measured["macro_f1"]


def test_flags_override_a_recipe_file_which_overrides_the_recipe(backbone, tmp_path):
    (config := tmp_path / "run.yaml").write_text("recipe: partial\nlearning_rate: 3e-5\nseed: 7  # a comment\n")
    args = parse(backbone, None, tmp_path, f"--config {config} --seed 8").training
    assert (args.learning_rate, args.seed, args.one_cycle) == (3e-5, 8, True)
    for text, message in (("learning_rat: 1\n", "learning_rat"), ("- a\n", "flag: value"), ("a: [\n", "not YAML")):
        config.write_text(text)
        with pytest.raises(InputError, match=message):
            parse(backbone, None, tmp_path, f"--config {config}")


def test_help_shows_the_chosen_recipes_values_and_keeps_the_stock_flags_apart(capsys):
    def shown(*flags):
        with pytest.raises(SystemExit):
            parse_run(list(flags))
        return " ".join(capsys.readouterr().out.split())

    assert "[first_last]" in shown("--help") and "[first_last]" not in shown("--recipe", "partial", "--help")
    assert "--adam_beta1" in shown("--help_all") and "--adam_beta1" not in shown("--help")


@pytest.mark.parametrize("task", ["a", "c"])
def test_a_finished_run_goes_on_with_its_head_if_the_labels_agree(trained, data, tmp_path, task):
    model, tokenizer = build(parse(trained, data, tmp_path, f"--task {task} --recipe multiview"))
    before, weights = load_file(trained / "model.safetensors"), model.state_dict()
    kept = {name for name in before if torch.equal(before[name], weights[name])}
    assert kept >= {name for name in before if name.startswith("encoder.")}
    assert (kept == set(before)) == (task == "a") and tokenizer.encoding.ensemble


def test_further_training_starts_from_the_runs_predictions(trained, data, tmp_path):
    train(trained, data, tmp_path, "--max_steps 1 --learning_rate 1e-12")
    assert read_csv(tmp_path / "submission.csv") == read_csv(trained / "submission.csv")


def test_a_run_of_no_recipe_goes_on_without_one(backbone, data, tmp_path):
    (config := tmp_path / "mine.yaml").write_text("max_steps: 1\n")
    train(backbone, data, tmp_path / "run", f"--config {config}")
    args = parse(tmp_path / "run", data, tmp_path / "further").training
    assert (args.token_dropout, args.label_smoothing_factor, args.delexicalise) == (0, 0, False)


def test_the_stock_head_saves_a_stock_checkpoint(backbone, data, tmp_path):
    with pytest.raises(InputError, match=r"--head stock saves no code.*--prefix False"):
        parse(backbone, data, tmp_path, "--head stock")
    plain = "--head stock --truncation start --prefix False --ensemble False"
    train(backbone, data, first := tmp_path / "first", f"{plain} --trainable_layers 1 --max_steps 3")
    train(first, data, tmp_path := tmp_path / "further", "--max_steps 1")
    assert not list(tmp_path.glob("*.py"))
    codes = pq.read_table(data / "Task_A" / "test.parquet")["code"].to_pylist()
    stock = pipeline("text-classification", str(tmp_path))
    assert type(stock.model).__name__ == "RobertaForSequenceClassification"
    ours = Detector.from_pretrained(tmp_path).predict(codes)
    for theirs, prediction in zip(stock(codes, truncation=True), ours, strict=True):
        assert (theirs["label"], theirs["score"]) == (prediction.label, pytest.approx(prediction.score, abs=1e-5))


def test_a_class_label_column_keeps_its_names(backbone, tmp_path, capsys):
    def saved(name, names):
        rows = Dataset.from_list(make_rows(30)).remove_columns("generator")
        rows.cast_column("label", ClassLabel(names=names)).to_parquet(tmp_path / name)
        return tmp_path / name

    table, run = saved("own.parquet", ["tutor", "model"]), tmp_path / "run"
    assert train(backbone, None, run, f"--task custom --train_file {table} --max_steps 1")["labels"] == (
        "model",
        "tutor",
    )
    (run / "results.json").unlink()
    assert parse(run, None, tmp_path / "next").task.name == "custom"

    truth = [row["label"] for row in make_rows(30)]
    for gold, guesses in (
        (table, [["tutor", "model"][label] for label in truth]),
        (table, truth),
        (saved("flipped.parquet", ["machine", "human"]), [1 - label for label in truth]),
    ):
        write_parquet(tmp_path / "p.parquet", [{"id": n, "label": guess} for n, guess in enumerate(guesses)])
        capsys.readouterr()
        main(["score", str(tmp_path / "p.parquet"), str(gold), "--json"])
        assert json.loads(capsys.readouterr().out)["macro_f1"] == 1
