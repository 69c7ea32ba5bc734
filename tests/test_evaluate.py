import json
import re
from pathlib import Path

import numpy as np
import pytest
from bs4 import BeautifulSoup
from helpers import make_rows, read_csv, relabelled, write_parquet
from sklearn.calibration import calibration_curve
from sklearn.metrics import accuracy_score, f1_score, roc_auc_score

from codedetect import Detector
from codedetect.cli import main
from codedetect.reports.error_page import calibration_of, confident_errors

HOSTILE = "</pre><script>alert(1)</script> {{ 7 * 7 }} [red] \x1b[2J"


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def rows():
    """Every fifth label is wrong, so that a good model makes errors."""
    made = [row | {"Team": f"t{n % 4}", "code": row["code"] + "\n" * (n % 3)} for n, row in enumerate(make_rows(60, 4))]
    for row in made[::5]:
        row |= {"label": 1 - row["label"], "generator": "GPT-4o" if row["label"] == 0 else "Human"}
    return made


@pytest.fixture
def evaluate(trained, capsys):
    def run(rows, *words, model=trained):
        capsys.readouterr()
        main(["evaluate", str(write_parquet(Path("rows.parquet"), rows)), "--model", str(model), "--json", *words])
        return json.loads(capsys.readouterr().out)

    return run


def test_the_figures_equal_scikit_learns(trained, rows, evaluate):
    ours = evaluate(rows, "--by", "team", "--by", "generator")
    probabilities = Detector.from_pretrained(trained).predict_proba([row["code"] for row in rows])
    gold, predicted = np.array([row["label"] for row in rows]), probabilities.argmax(1)
    assert ours["auc"] == pytest.approx(roc_auc_score(gold, probabilities[:, 1])) and 0.5 < ours["accuracy"] < 1
    lengths = ["1 to 9 lines" if len(row["code"].strip().splitlines()) < 10 else "10 to 19 lines" for row in rows]
    columns = {
        "team": [row["Team"] for row in rows],
        "generator": [row["generator"] for row in rows],
        "length": lengths,
    }
    assert ours["by"] == {
        column: {
            value: {
                "rows": chosen.sum(),
                "accuracy": pytest.approx(accuracy_score(gold[chosen], predicted[chosen])),
                "macro_f1": pytest.approx(f1_score(gold[chosen], predicted[chosen], average="macro")),
            }
            for value in values
            for chosen in [np.array(values) == value]
        }
        for column, values in columns.items()
    }
    saved = read_csv("errors.probabilities.csv")
    assert [[float(row["p_human"]), float(row["p_machine"])] for row in saved] == pytest.approx(probabilities, abs=1e-6)


def test_letter_case_does_not_separate_values(rows, evaluate):
    respelled = [
        row | {"generator": row["generator"].upper()} if n >= 20 and n % 2 else row for n, row in enumerate(rows)
    ]
    assert respelled != rows and evaluate(respelled)["by"] == evaluate(rows)["by"]


def test_it_agrees_with_score_on_its_own_probabilities(rows, evaluate, capsys):
    ours = evaluate(rows, "-o", "deep/page.html")
    main(["score", "deep/page.probabilities.csv", "rows.parquet", "--json"])
    assert list(ours.pop("by")) == ["generator", "language", "length"]
    assert ours | {"auc": None} == json.loads(capsys.readouterr().out)


def test_labels_are_matched_to_the_models_own(trained, rows, evaluate, tmp_path):
    usual, plain = evaluate(rows)["accuracy"], [{"code": row["code"], "label": row["label"]} for row in rows]

    def accuracy(model_labels, file_labels):
        model = relabelled(trained, tmp_path / "".join([*model_labels, *file_labels]), model_labels)
        return evaluate([row | {"label": file_labels[row["label"]]} for row in plain], model=model)["accuracy"]

    assert accuracy(["zebra", "ant"], ["zebra", "ant"]) == accuracy(["LABEL_0", "LABEL_1"], ["Human", "AI"]) == usual
    assert accuracy(["AI", "Human"], "01") == accuracy(["1", "0"], "01") == pytest.approx(1 - usual)
    with pytest.raises(SystemExit, match=r"one that the model lacks \('1', '0'|'0', '1'\).*'cat', 'dog'"):
        accuracy(["cat", "dog"], "01")


def test_another_subtasks_file_needs_its_generators(evaluate):
    rows = make_rows(40, classes=11)
    with pytest.raises(SystemExit, match="pass --labels_from generator"):
        evaluate(rows)
    assert not list(Path().glob("*errors*"))
    assert evaluate(rows, "--labels_from", "generator")["per_class"]["machine"]["rows"] == 14


def test_the_page_shows_the_errors_as_text(trained, rows, capsys):
    for number, row in enumerate(rows):
        row |= {"code": f"{row['code']}\n{HOSTILE}", "id": f"{HOSTILE}\n{number}", HOSTILE: HOSTILE}
    main(["evaluate", str(write_parquet(Path("<b>.parquet"), rows)), "--model", str(trained), "--by", HOSTILE])
    text, printed = Path("errors.html").read_text(), capsys.readouterr().out
    page, saved = BeautifulSoup(text, "html.parser"), read_csv("errors.probabilities.csv")
    wrong = [row["code"] for row, guess in zip(rows, saved, strict=True) if int(guess["label"]) != row["label"]]
    assert sorted(x.text for x in page.select("pre code")) == sorted(
        x.replace("\t", "    ").replace("\x1b", r"\x1b") for x in wrong
    )
    assert wrong and not page.select("script, b") and len(page.select("img")) == 1
    assert "\x1b" not in text + printed and not re.search(r'(src|href)="(?!data:|#)', text)


def test_an_absent_class_is_named_beside_the_figure(trained, capsys):
    humans = [row for row in make_rows(20) if row["label"] == 0]
    main(["evaluate", str(write_parquet(Path("rows.parquet"), humans)), "--model", str(trained)])
    for text in (capsys.readouterr().out.splitlines()[0], Path("errors.html").read_text()):
        assert "no rows for 1 of 2 classes" in text


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--by nothing", "has no such column. It has 'code'"),
        ("-o out.csv", "must end in .html"),
        ("-o mine.html", "this command did not write it"),
        ("-o other.html", "not an earlier submission"),
        ("--label_column verdict", "no 'verdict' column"),
    ],
)
def test_refusals_come_before_any_work(rows, evaluate, words, message):
    for name in ("mine.html", "other.probabilities.csv"):
        Path(name).write_text("my own notes")
    with pytest.raises(SystemExit, match=message):
        evaluate(rows, *words.split(), model="not-a-model")
    assert {path.read_text() for path in (Path("mine.html"), Path("other.probabilities.csv"))} == {"my own notes"}


def test_calibration_equals_scikit_learns():
    rng = np.random.default_rng(0)
    for classes in (2, 5):
        probabilities, gold = rng.dirichlet([0.4] * classes, 500), rng.integers(classes, size=500)
        pair = (gold, probabilities[:, 1]) if classes == 2 else (gold == probabilities.argmax(1), probabilities.max(1))
        ours = calibration_of(gold, probabilities)
        assert np.array([ours.observed, ours.stated]) == pytest.approx(
            np.array(calibration_curve(*pair, n_bins=10, strategy="uniform"))
        )
    assert calibration_of(np.array([0, 1, 1, 1]), np.array([[0, 1.0]] * 2 + [[0.5, 0.5]] * 2)).error == 0.5


def test_the_most_confident_errors_cover_every_label():
    machine = np.concatenate([np.linspace(0.9, 1, 100), [0.4, 0.3, 0.99]])
    chosen = confident_errors(np.repeat([0, 1], [100, 3]), np.stack([1 - machine, machine], 1))
    assert chosen.tolist() == [*range(99, 51, -1), 101, 100]
