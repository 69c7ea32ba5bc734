"""`--seeds`, `--fold all`, and the ensembles that they leave."""

import json
import shutil

import numpy as np
import pytest
from helpers import flags, make_rows, python, read_csv, relabelled, train, write_parquet
from safetensors.numpy import load_file
from sklearn.metrics import f1_score

from codedetect import Detector
from codedetect.cli import main
from codedetect.errors import InputError
from codedetect.training import sweeping

SNIPPETS = [row["code"] for row in make_rows(12, 5)]
QUICK = "--recipe baseline --learning_rate 2e-3"


def sweep(*args):
    main(["train", *flags(*args)])


def read(path):
    return json.loads(path.read_text())


def stamps(folder):
    return {path.parent.name: path.stat().st_mtime_ns for path in folder.glob("*/results.json")}


@pytest.fixture(scope="module")
def seeds(tmp_path_factory, backbone, data):
    sweep(backbone, data, folder := tmp_path_factory.mktemp("seeds"), f"{QUICK} --seeds 1 2 10")
    return folder


@pytest.fixture
def copied(seeds, tmp_path):
    return shutil.copytree(seeds, tmp_path / "out")


def test_each_seed_is_the_run_that_it_would_be_alone(seeds, backbone, data, tmp_path):
    train(backbone, data, tmp_path, f"{QUICK} --seed 10")
    alone, *members = (load_file(x / "model.safetensors") for x in (tmp_path, seeds / "seed-10", seeds / "seed-2"))
    assert [all(np.array_equal(alone[name], weights[name]) for name in alone) for weights in members] == [True, False]


def test_the_summary_has_the_mean_and_the_deviation(seeds):
    summary = read(seeds / "summary.json")
    assert summary["runs"] == ["seed-1", "seed-2", "seed-10"]
    for split, metric in (("validation", "macro_f1"), ("test", "auc")):
        values = [read(seeds / name / "results.json")["splits"][split][metric] for name in summary["runs"]]
        expected = {"mean": pytest.approx(np.mean(values)), "std": pytest.approx(np.std(values, ddof=1))}
        assert summary["splits"][split][metric] == expected | {"values": values}


def stop_at(monkeypatch, seed):
    def interrupted(run, train=sweeping.train):
        if run.training.seed == seed:
            raise KeyboardInterrupt
        train(run)

    monkeypatch.setattr(sweeping, "train", interrupted)
    return pytest.raises(SystemExit, match="130")


def test_a_sweep_resumes_and_can_be_added_to(backbone, data, tmp_path, monkeypatch):
    with stop_at(monkeypatch, 2):
        sweep(backbone, data, tmp_path, f"{QUICK} --seeds 1 2")
    with pytest.raises(InputError, match="unfinished sweep"):
        Detector.from_pretrained(tmp_path)
    monkeypatch.undo()
    before = stamps(tmp_path)
    for more in ("1 2", "0"):
        sweep(backbone, data, tmp_path, f"{QUICK} --seeds {more}")
    assert list(before) == ["seed-1"] and before.items() < stamps(tmp_path).items()
    assert read(tmp_path / "summary.json")["runs"] == ["seed-0", "seed-1", "seed-2"]


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ("--seeds 7 --weight_decay 0", "another weight_decay"),
        ("--seeds 7 1 --max_train_samples 50", "train split"),
        ("--seeds 7 --mode_token <mask>", "another mode_token"),
        ("--fold all", "another choice of --seeds and --fold"),
        ("--overwrite_output_dir", "holds the runs of --seeds"),
        ("--seeds 1 --seed 1", "not both"),
        ("--seeds 1 x", "whole numbers"),
        ("--fold some", "a fold's number, or all"),
    ],
)
def test_a_sweep_never_mixes_settings(copied, backbone, data, extra, message):
    before = sorted(copied.rglob("*"))
    with pytest.raises(SystemExit, match=message):
        sweep(backbone, data, copied, f"{QUICK} {extra}")
    assert sorted(copied.rglob("*")) == before


def test_a_sweep_replaces_neither_a_run_nor_a_users_summary(trained, backbone, data, tmp_path):
    with pytest.raises(SystemExit, match="holds a single run"):
        sweep(backbone, data, trained, "--seeds 1 2 --overwrite_output_dir")
    (tmp_path / "summary.json").write_text('{"mine": 1}')
    with pytest.raises(SystemExit, match="not what codedetect wrote"):
        sweep(backbone, data, tmp_path, "--seeds 1 2 --overwrite_output_dir")
    assert read(tmp_path / "summary.json") == {"mine": 1}


@pytest.mark.parametrize("change", ["", "--weight_decay 0"])
def test_overwriting_resumes_too(copied, backbone, data, monkeypatch, change):
    command, old = f"{QUICK} --seeds 1 2 --overwrite_output_dir {change}", stamps(copied)
    with stop_at(monkeypatch, 2):
        sweep(backbone, data, copied, command)
    monkeypatch.undo()
    between = stamps(copied)
    sweep(backbone, data, copied, command)
    new = stamps(copied)
    assert old["seed-1"] != between["seed-1"] == new["seed-1"] and old["seed-2"] == between["seed-2"] != new["seed-2"]
    assert new["seed-10"] == old["seed-10"] and len(Detector.from_pretrained(copied).backend.members) == 2


def test_out_of_fold_rows_come_from_the_models_that_never_saw_them(backbone, tmp_path, capsys):
    rows = [row | {"label": ["NA", "b,c"][row["label"]], "id": f"00{n}"} for n, row in enumerate(make_rows(30))]
    file, out = write_parquet(tmp_path / "rows.parquet", rows), tmp_path / "out"
    (tmp_path / "run.yaml").write_text("recipe: baseline\nseeds: [3, 4]\nfold: all\nfolds: 2\nlearning_rate: 2.0e-3\n")
    sweep(backbone, None, out, f"--config {tmp_path / 'run.yaml'} --task custom --train_file {file}")
    saved = read_csv(out / "out_of_fold.csv")
    assert [(row["ID"], int(row["row"])) for row in saved] == [(row["id"], n) for n, row in enumerate(rows)]
    folds, codes = np.array([int(row["fold"]) for row in saved]), [row["code"] for row in rows]
    assert read(out / "seed-3-fold-0" / "results.json")["data"]["train"]["rows"] == np.sum(folds == 1) == 15
    answers = [
        np.array([Detector.from_pretrained(out / f"seed-{seed}-fold-{x}").predict_proba(codes) for x in (0, 1)])[
            folds, range(30)
        ]
        for seed in (3, 4)
    ]
    mean = np.mean(answers, 0)
    assert [[float(row["p_NA"]), float(row["p_b,c"])] for row in saved] == pytest.approx(mean, abs=1e-5)
    assert [row["label"] for row in saved] == [["NA", "b,c"][best] for best in mean.argmax(1)]
    scores = [f1_score([row["label"] != "NA" for row in rows], x.argmax(1), average="macro") for x in answers]
    assert read(out / "summary.json")["splits"]["validation"]["overall"]["macro_f1"] == pytest.approx(np.mean(scores))
    capsys.readouterr()
    main(["score", str(out / "out_of_fold.csv"), str(file), "--json"])
    assert json.loads(capsys.readouterr().out)["rows"] == 30


def test_two_processes_make_a_sweep_and_evaluate_it(backbone, data, tmp_path):
    out, file = tmp_path / "out", data / "Task_A" / "validation.parquet"
    commands = [["train", *flags(backbone, data, out, f"{QUICK} --fold all --folds 2")]] * 2
    commands.append(["evaluate", str(file), "--model", str(out), "-o", str(tmp_path / "page.html")])
    (tmp_path / "script.py").write_text(f"from codedetect.cli import main\nfor words in {commands}: main(words)")
    printed = python(
        "-m", "torch.distributed.run", "--standalone", "--nproc_per_node", 2, tmp_path / "script.py"
    ).stdout
    assert printed.count("2 of 2 runs had finished") == printed.count("Errors and calibration") == 1
    assert [int(row["row"]) for row in read_csv(out / "out_of_fold.csv")] == list(range(96))
    saved = [float(row["p_machine"]) for row in read_csv(tmp_path / "page.probabilities.csv")]
    expected = Detector.from_pretrained(out).predict_proba([row["code"] for row in make_rows(33, 1)])
    assert saved == pytest.approx(expected[:, 1], abs=1e-5)


@pytest.mark.parametrize("mix", [None, {"human": 0.9}])
def test_an_ensemble_is_the_mean_of_its_members(seeds, trained, mix):
    members = [*(seeds / f"seed-{seed}" for seed in (1, 2, 10)), trained, "bundled"]
    each = [Detector.from_pretrained(name).predict_proba(SNIPPETS, mix) for name in members]
    ensemble = Detector.from_pretrained([seeds, str(trained), "bundled"])
    ensemble.backend.rows_per_chunk = 5
    assert ensemble.predict_proba(iter(SNIPPETS), mix) == pytest.approx(np.mean(each, 0), abs=1e-5)


def test_predict_and_scan_take_ensembles(seeds, trained, tmp_path):
    file, output = write_parquet(tmp_path / "rows.parquet", [{"code": x} for x in SNIPPETS]), tmp_path / "out.csv"
    members = [seeds / "seed-1", trained]
    main(["predict", str(file), *(f"--model={x}" for x in members), "--probabilities", "-o", str(output)])
    expected = np.mean([Detector.from_pretrained(x).predict_proba(SNIPPETS)[:, 1] for x in members], 0)
    assert [float(row["p_machine"]) for row in read_csv(output)] == pytest.approx(expected, abs=1e-5)
    assert [x.score for x in Detector.from_pretrained(members).read_files(SNIPPETS)] == pytest.approx(
        expected, abs=1e-5
    )


def test_an_ensembles_labels_are_matched_by_name(trained, tmp_path):
    swapped = relabelled(trained, tmp_path / "swapped", ["machine", "human"])
    assert Detector.from_pretrained([trained, swapped]).predict_proba(SNIPPETS) == pytest.approx(np.full((12, 2), 0.5))
    first, second = (Detector.from_pretrained(x).predict_proba(SNIPPETS, {"human": 0.9}) for x in (trained, swapped))
    both = Detector.from_pretrained([trained, swapped]).predict_proba(SNIPPETS, {"human": 0.9})
    assert both == pytest.approx((first + second[:, ::-1]) / 2)
    with pytest.raises(InputError, match=r"need the same labels.*'human', 'machine'.*'cat', 'dog'"):
        Detector.from_pretrained([trained, relabelled(trained, tmp_path / "other", ["cat", "dog"])])


def test_what_needs_one_run_says_so(seeds, copied, data, tmp_path):
    with pytest.raises(SystemExit, match=r"several runs.*seed-1"):
        main(["push", str(seeds), "someone/model"])
    with pytest.raises(SystemExit, match=r"several runs.*seed-1"):
        sweep(seeds, data, tmp_path / "further", "")
    shutil.rmtree(copied / "seed-2")
    with pytest.raises(InputError, match="seed-2 has no results"):
        Detector.from_pretrained(copied)
