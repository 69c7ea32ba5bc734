import csv
import json

import numpy as np
import pytest
from helpers import make_rows, write_parquet
from judging import command, outside
from judging.parts import Part, cells, overall, score_parts
from repos import Repo
from sklearn.metrics import f1_score

from codedetect import Detector
from codedetect.errors import InputError


def test_functions_are_cut_out_with_their_comments():
    java = "class A {\n    /**\n     * Adds.\n     */\n    int add(int a)\n    {\n        if (a) {\n            b();\n"
    java += "        }\n\n        return a;\n    }\n    int field;\n}\n"
    assert outside.functions_in(java) == [
        "/**\n * Adds.\n */\nint add(int a)\n{\n    if (a) {\n        b();\n    }\n\n    return a;\n}"
    ]
    python = "x = 1\n@cache\ndef f(\n    a,\n):\n    def g():\n        pass\ny = 2\n"
    assert outside.functions_in(python) == [python[6:-6]]


def test_no_owner_is_in_both_looks():
    with outside.LISTING.open(newline="") as file:
        sources = list(csv.DictReader(file))
    first, last = (
        {x["repository"].split("/")[0] for x in sources if x["look"] == look} for look in ("development", "last")
    )
    assert first and last and not first & last


def test_each_family_counts_once_in_the_mean():
    gold = np.arange(100) % 2

    def design(codes, left_out):
        return np.where(np.arange(100) < int(codes[0]), 1 - gold, gold)

    parts = [Part("many", gold, {str(n): [str(n)]}) for n in (10, 20, 60)] + [Part("", gold, {"x": ["0"], "y": ["20"]})]
    mean, worst = overall(score_parts(parts, [design, design]))
    assert (mean.draws[0, 0], worst.draws[0, 0]) == pytest.approx(((0.7 + 1 + 0.8) / 3, 0.4))
    assert cells(mean)[2:4] == ["0.833", "+0.000 (+0.000 to +0.000)"]


def test_the_suite_scores_each_look_and_trains_on_neither(tmp_path, capsys):
    rows = [row for row in make_rows(90, 7) if len(row["code"]) > 100 or not row["label"]]
    rows = [
        row | {"code": row["code"] + "\n\ty+=1" * 20 * (n % 5 == 0 or not row["label"])} for n, row in enumerate(rows)
    ]
    looks, listing = {"development": rows[::2], "last": rows[1::2]}, ["look,label,repository,commit,paths,unit"]
    for look, own in looks.items():
        repo = Repo(tmp_path / "clones" / look / "code")
        repo.commit("2020-01-01", {f"{row['label']}/{n}.py": f"\n{row['code']}\n" for n, row in enumerate(own)})
        listing += [f"{look},{name},{look}/code,HEAD,{n}/.*,file" for n, name in enumerate(("human", "machine"))]
    (tmp_path / "sources.csv").write_text("\n".join(listing))
    (tmp_path / "task_a").mkdir()
    for name, count in (("train", 60), ("ood_dev", 20)):
        write_parquet(tmp_path / "task_a" / f"{name}.parquet", make_rows(count))
    (tmp_path / "mine.yaml").write_text("recipe: robust\nmin_steps: 10")
    words = f"{tmp_path}/mine.yaml --data {tmp_path} --clones {tmp_path}/clones --sources {tmp_path}/sources.csv"
    for look, name in (("development", "outside: Python"), ("last", "the last look")):
        command.main([*words.split(), "--output_dir", str(tmp_path / "out"), *["--last_look"] * (look == "last")])
        table = {line.split(" | ")[0][2:]: line.split(" | ")[1] for line in capsys.readouterr().out.splitlines()[2:]}
        predicted = Detector.from_pretrained(tmp_path / "out/mine/whole").predict_proba(x["code"] for x in looks[look])
        expected = f1_score([row["label"] for row in looks[look]], predicted.argmax(1), average="macro")
        assert table[name].startswith(f"{expected:.3f}") and len(table) == (1 if look == "last" else 8)
    trained = {
        path.parent.name: json.loads(path.read_text())["data"] for path in tmp_path.glob("out/mine/*/results.json")
    }
    assert trained["whole"]["train"]["rows"] == 60 and set(trained["without-Java"]["train"]["languages"]) == {
        "Python",
        "C++",
    }


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("robust robust.yaml", "the same name"),
        ("robust typo.yaml", "stlye"),
        ("robust measure.yaml", "did you mean blank_share"),
        ("longtail", "is for Subtask B"),
        ("robust", "lacks AArnott/Nerdbank.Streams, .*spf13/cobra"),
    ],
)
def test_mistakes_are_refused_before_any_training(tmp_path, monkeypatch, words, message):
    monkeypatch.chdir(tmp_path)
    for name, more in {"robust": "", "typo": "stlye: all", "measure": "style: edges, blank_shar"}.items():
        (tmp_path / f"{name}.yaml").write_text(f"recipe: robust\n{more}")
    with pytest.raises(InputError, match=message):
        command.main([*words.split(), "--data", ".", "--clones", "."])
    assert not (tmp_path / "runs").exists()
