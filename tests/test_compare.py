import json
import shutil

import pandas as pd
import pytest
from helpers import ROOT, flags, make_rows, train, write_parquet

from codedetect.cli import main

QUICK = "--recipe baseline --max_steps 2"


@pytest.fixture(scope="module")
def weak(tmp_path_factory, backbone, data):
    main(["train", *flags(backbone, data, folder := tmp_path_factory.mktemp("weak"), f"{QUICK} --seeds 1 2")])
    return folder


@pytest.fixture
def compare(capsys):
    def run(*words):
        capsys.readouterr()
        main(["compare", *map(str, words)])
        printed = capsys.readouterr().out
        return json.loads(printed) if "--json" in words else [line.split() for line in printed.splitlines()]

    return run


def score(folder, split):
    return json.loads((folder / "results.json").read_text())["splits"][split]["macro_f1"]


@pytest.mark.parametrize("split", ["validation", "test"])
def test_each_run_is_set_against_the_first(trained, weak, compare, split):
    names = [str(weak / "seed-1"), str(trained / "results.json"), str(weak), str(weak / "seed-1")]
    ours = compare(*names, "--json", *["--split", "test"] * (split == "test"))
    first, good, second = (score(x, split) for x in (weak / "seed-1", trained, weak / "seed-2"))
    scores = [first, good, (first + second) / 2, first]
    assert ours["runs"] == [{"name": name, "macro_f1": pytest.approx(x)} for name, x in zip(names, scores, strict=True)]
    bounds = [difference.pop("interval") for difference in ours["differences"]]
    assert ours["differences"] == [
        {"name": name, "against": names[0], "macro_f1": pytest.approx(x - first)}
        for name, x in zip(names[1:], scores[1:], strict=True)
    ]
    assert 0 < bounds[0][0] < good - first < bounds[0][1] and bounds[2] == [0, 0]


def test_only_the_settings_that_differ_are_listed(trained, weak, compare):
    assert [line for line in compare(weak / "seed-1", weak / "seed-2") if len(line) == 3][-1:] == [["seed", "1", "2"]]
    lines = compare(weak, trained)
    assert all(
        x in lines
        for x in (["recipe", "baseline", "multiview"], ["kl_weight", "unused", "0.5"], ["seed", "1,", "2", "42"])
    )
    assert not any("weight_decay" in line for line in lines)
    assert [line[-1] for line in compare(trained, weak / "seed-1") if line and line[-1] in ("better", "worse")] == [
        "worse"
    ]


def test_a_runs_interval_is_its_own_and_exported_seeds_count_as_one(trained, weak, tmp_path, compare):
    for seed in (1, 2):
        shutil.copytree(weak / f"seed-{seed}", tmp_path / f"weak-seed{seed}")
    low, high = json.loads((weak / "summary.json").read_text())["splits"]["validation"]["overall"]["interval"]
    [line] = [line for line in compare(trained, tmp_path / "weak") if line[:1] == [str(tmp_path / "weak")]]
    assert line[4:7] == [f"({low:.3f}", "to", f"{high:.3f})"]


def test_rows_are_known_by_their_content(trained, backbone, data, tmp_path, compare):
    def run(name, rows):
        pd.DataFrame(rows).to_csv(file := tmp_path / f"{name}.csv", index=False)
        train(backbone, data, tmp_path / name, f"{QUICK} --validation_file {file} --do_predict False")
        return tmp_path / name

    rows = make_rows(33, 1)
    assert len(compare(trained, run("same", rows), "--json")["runs"]) == 2
    with pytest.raises(
        SystemExit, match=r"scored on different rows \(33 rows of validation.parquet; 33 rows of edited.csv"
    ):
        compare(trained, run("edited", [rows[0] | {"code": "x"}, *rows[1:]]))
    with pytest.raises(SystemExit, match="not scored on a test split: pass --split validation"):
        compare(trained, tmp_path / "same", "--split", "test")


def test_other_labels_and_unfinished_or_damaged_runs_are_refused(trained, backbone, tmp_path, compare):
    file = write_parquet(tmp_path / "rows.parquet", make_rows(9, classes=3))
    train(backbone, None, tmp_path / "own", f"{QUICK} --task custom --train_file {file} --validation_file {file}")
    results = json.loads((trained / "results.json").read_text())
    for name, change in {"damaged": {"splits": {"validation": {}}}, "later": {"format": 99}}.items():
        (tmp_path / f"{name}.json").write_text(json.dumps(results | change))
    messages = {"own": "has the labels", ".": "not a finished run", "absent": "does not exist"}
    for name, message in (messages | {"damaged.json": "is damaged", "later.json": "later release"}).items():
        with pytest.raises(SystemExit, match=message):
            compare(trained, tmp_path / name)


def test_results_of_earlier_formats_compare(compare, tmp_path):
    for name in ("format_1", "format_2"):
        stored = ROOT / "tests" / "stored" / name
        other = shutil.copy(stored / "results.json", tmp_path)
        assert compare(stored, other, "--json")["runs"][1]["macro_f1"] == pytest.approx(score(stored, "validation"))
        assert ["No", "setting", "differs."] in compare(stored, other)
