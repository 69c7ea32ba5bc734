import json

import numpy as np
import pytest
from helpers import python
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sk

from codedetect.cli import main
from codedetect.data.scoring import score_files
from codedetect.errors import InputError
from codedetect.metrics import classification_metrics
from codedetect.training.evaluation import DetectionMetric

GOLD = "ID,label,language\n007,0,C\n8,1,C\n9,1,[red]Go\n10,0,[red]Go\n"


def files(tmp_path, predictions, gold=GOLD):
    (tmp_path / "predictions.csv").write_text(predictions)
    (tmp_path / "gold.csv").write_text(gold)
    return str(tmp_path / "predictions.csv"), str(tmp_path / "gold.csv")


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=1))
def test_metrics_equal_scikit_learn(pairs):
    gold, predicted = np.array(pairs).T
    ours = classification_metrics(gold, predicted, "abcde")
    assert ours["macro_f1"] == pytest.approx(sk.f1_score(gold, predicted, average="macro"))
    assert ours["weighted_f1"] == pytest.approx(sk.f1_score(gold, predicted, average="weighted"))
    assert ours["accuracy"] == pytest.approx(np.mean(gold == predicted))
    assert ours["confusion"] == sk.confusion_matrix(gold, predicted, labels=range(5)).tolist()


@pytest.mark.parametrize("classes", [2, 3])
def test_the_evaluate_metric_gives_scikit_learns_auc(classes):
    rng = np.random.default_rng(0)
    gold, scores = rng.integers(classes, size=60), rng.dirichlet(np.ones(classes), 60)
    expected = sk.roc_auc_score(gold, scores[:, 1] if classes == 2 else scores, multi_class="ovr")
    assert DetectionMetric("abc"[:classes]).compute(predictions=scores, references=gold)["auc"] == pytest.approx(
        expected
    )


def test_the_interval_matches_resampling_rows():
    rng = np.random.default_rng(0)
    gold = rng.integers(2, size=300)
    predicted = np.where(rng.random(300) < 0.8, gold, 1 - gold)
    draws = [sk.f1_score(gold[rows], predicted[rows], average="macro") for rows in rng.integers(300, size=(500, 300))]
    ours = classification_metrics(gold, predicted, "ab")["macro_f1_interval"]
    assert ours == pytest.approx(np.percentile(draws, [2.5, 97.5]), abs=0.01)


def test_collapse_is_reported_and_mere_imbalance_is_not():
    gold = np.array([0] * 88 + [1] * 12)
    assert "99.0% of rows are predicted a" in classification_metrics(gold, np.arange(100) // 99, "ab")["collapse"]
    assert classification_metrics(gold, gold, "ab")["collapse"] is None


def test_score_joins_on_ids_and_reads_label_names(tmp_path, capsys):
    paths = files(tmp_path, "id;Label\n10;human\n9;Human\n8;machine\n007;0\n")
    main(["score", *paths, "--json"])
    scores = json.loads(capsys.readouterr().out)
    assert scores["macro_f1"] == pytest.approx((4 / 5 + 2 / 3) / 2)
    assert scores["per_language"]["C"]["macro_f1"] == 1
    main(["score", *paths])
    assert "[red]Go" in capsys.readouterr().out


@pytest.mark.parametrize("header", ["ID,label", "ID,prediction", "id,label"])
def test_score_reads_each_submission_header(tmp_path, header):
    assert score_files(*files(tmp_path, f"{header}\n007,0\n8,1\n9,1\n10,1\n"))["accuracy"] == 0.75


def test_labels_beside_the_predictions_are_not_scored_in_their_place(tmp_path):
    with pytest.raises(InputError, match="label and a prediction column"):
        score_files(*files(tmp_path, "ID,label,prediction\n007,0,0\n8,1,0\n9,1,0\n10,0,0\n"))


def test_ids_under_another_name_are_not_joined_by_position(tmp_path):
    paths = files(tmp_path, "id,label\n0,0\n1,0\n2,1\n", "row,problem_id,label\n2,5,1\n1,5,0\n0,6,0\n")
    with pytest.raises(InputError, match="--id_column row"):
        score_files(*paths)
    assert score_files(*paths, columns={"id": "row"})["accuracy"] == 1
    assert score_files(*files(tmp_path, "id,label\n0,1\n1,0\n", ",problem_id,label\n0,5,1\n1,6,0\n"))["accuracy"] == 1


def test_gold_labels_are_checked_against_their_generators(tmp_path):
    paths = files(tmp_path, "id,label\n0,0\n1,1\n", "generator,label\nHuman,1\nGPT-4o,0\n")
    with pytest.raises(InputError, match="contradicts the generator"):
        score_files(*paths)
    assert [score_files(*paths, labels_from=name)["accuracy"] for name in ("generator", "label")] == [1, 0]


def test_gold_without_ids_counts_from_zero(tmp_path):
    scores = score_files(*files(tmp_path, "id,label\n1,qwen\n0,0\n", "label\nhuman\nQwen\n"))
    assert (scores["task"], scores["macro_f1"]) == ("b", 1)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("007,0\n8,1\n9,1", "1 missing IDs, such as '10'"),
        ("007,0\n8,1\n9,1\n10,0\n11,0", "1 extra IDs, such as '11'"),
        ("007,0\n8,1\n9,1\n10,0\n9,0", "1 repeated IDs, such as '9'"),
        ("007,0\n8,1\n9,2\n10,robot", "unknown labels, such as '2', 'robot'"),
        ("7,0\n8,1\n9,1\n10,0", "missing IDs, such as '007', and 1 extra"),
    ],
)
def test_score_refuses(tmp_path, rows, cause):
    with pytest.raises(InputError, match=cause):
        score_files(*files(tmp_path, f"id,label\n{rows}"))


def test_help_and_score_do_not_import_torch(tmp_path):
    for arguments in (["--help"], ["score", *files(tmp_path, GOLD)]):
        imports = python("-X", "importtime", "-m", "codedetect", *arguments).stderr
        assert "codedetect.cli" in imports
        assert " torch\n" not in imports
