import json
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from helpers import make_rows, write_parquet
from sklearn.metrics import f1_score, precision_score

from codedetect.cli import main as codedetect
from codedetect.errors import InputError
from codedetect.metrics import STATISTICS
from codedetect.reports import command, sweep
from codedetect.reports.errata import errata
from codedetect.reports.estimates import Estimate, Term, combine, of_class
from codedetect.reports.experiments import EXPERIMENTS, FACTORS, flags_of
from codedetect.reports.findings import omega_factors, verdict
from codedetect.training.parsing import parse_run
from codedetect.training.projection import project

HOSTILE = r"<script>alert(1)</script> | $x_1$ \input{a} 100% [#] 日本"


def fake_run(gold, predicted, languages=None):
    rows = {"gold": gold, "predicted": predicted}
    rows = {name: " ".join(map(str, labels)) for name, labels in rows.items()}
    split = {"by_row": rows | {"language": languages or "s" * len(gold)}}
    return {"format": 2, "labels": range(11), "data": {"test": {"fingerprint": "same"}}, "splits": {"test": split}}


def test_estimates_equal_scikit_learn():
    rng = np.random.default_rng(0)
    gold, *guesses = rng.integers(11, size=(3, 400))
    runs = [fake_run(gold, predicted, "su" * 200) for predicted in guesses]
    scores = [f1_score(gold, predicted, average="macro") for predicted in guesses]
    both = combine([Term(runs, "test")])
    assert (both.value, both.spread) == pytest.approx((np.mean(scores), np.std(scores, ddof=1)))
    unseen = combine([Term(runs[:1], "test", languages="u")], STATISTICS["weighted_f1"])
    assert unseen.value == pytest.approx(f1_score(gold[1::2], guesses[0][1::2], average="weighted"))
    precision = combine([Term(runs[:1], "test")], of_class("precision", 10))
    assert precision.value == pytest.approx(precision_score(gold, guesses[0], average=None)[10])
    assert combine([Term([], "test")]) is combine([Term(runs, "validation")]) is None


def test_differences_are_paired():
    gold = np.arange(400) % 2
    worse, better = (np.where(np.arange(400) < wrong, 1 - gold, gold) for wrong in (120, 108))
    difference = combine([Term([fake_run(gold, better)], "test"), Term([fake_run(gold, worse)], "test", -1)])
    assert difference.value == pytest.approx(0.03)
    assert verdict(difference) == "held"  # though each run's own interval is ±0.045
    assert [verdict(Estimate(0, bounds)) for bounds in ([-1, 1], [-2, -1])] == ["within noise", "failed"]


def test_each_factors_effect_is_its_own():
    gold = np.arange(100) % 2
    results = {
        name: [fake_run(gold, np.where(np.arange(100) < 30 - 20 * layers + 4 * (head == "residual"), 1 - gold, gold))]
        for (layers, head, _), name in FACTORS.items()
    }
    assert [row[2][:6] for row in omega_factors(results).rows[-3:]] == ["+0.200", "-0.040", "+0.000"]


def test_errata_arithmetic():
    text = " ".join(row[1] for row in errata({}).rows)
    assert all(figure in text for figure in ("= 0.800", "= 0.085", "= 0.830", "496,000", "31,250"))


def test_plans_share_runs_and_follow_settings_and_data(backbone, data, tmp_path):
    def folders(**flags):
        user = {"data": str(data), "model_name_or_path": str(backbone)} | flags
        return {job.experiment: job.folder for job in sweep.plan("small", user, [42], tmp_path)}

    first = folders()
    assert len(set(first.values())) == len(EXPERIMENTS)
    assert folders(logging_steps=3, data=str(shutil.copytree(data, tmp_path / "moved"))) == first
    assert not set(folders(weight_decay=0).values()) & set(first.values())
    changed = folders(test_file=str(write_parquet(tmp_path / "other.parquet", make_rows(5))))
    assert changed["frozen"] != first["frozen"] and changed["weighted"] == first["weighted"]


def test_a_sweep_from_0_2_is_reused_if_it_took_the_papers_step(backbone, data, tmp_path):
    def folder(**flags):
        user = {"data": str(data), "model_name_or_path": str(backbone)} | flags
        return next(job.folder for job in sweep.plan("small", user, [42], tmp_path) if job.experiment == "frozen")

    older = folder(per_device_train_batch_size=32)
    older.mkdir(parents=True)
    for processes in (1, 2):
        (older / "results.json").write_text(json.dumps({"format": 1, "hardware": {"processes": processes}}))
        assert (folder() == older) == (processes == 1)


def test_a_sweeps_flags_mean_what_they_do_in_one_run():
    def parsed(experiment, **user):
        flags = flags_of(EXPERIMENTS[experiment], "small", user)
        return parse_run(sweep.Job(experiment, flags, Path(), 1).arguments).training

    assert parsed("frozen").batch_size == 32 and parsed("frozen", per_device_train_batch_size=4).step_batch_size == 4
    assert [parsed(name, precision="bf16").resolved_precision for name in ("frozen", "robust")] == ["bf16", "float32"]


def test_a_dry_run_needs_no_data_and_writes_nothing(tmp_path, capsys):
    command.main(["--dry_run", "--only", "ucsc_table_5", "--seeds", "1", "2", "--output_dir", str(tmp_path / "out")])
    assert "4 runs, of which 4 are to run" in capsys.readouterr().out
    assert not (tmp_path / "out").exists()
    with pytest.raises(InputError, match="no table"):
        command.main(["--only", "table_99"])


def test_the_papers_data_is_enough_for_a_sweep(backbone, tmp_path, capsys):
    for task in "ab":
        (tmp_path / f"task_{task}").mkdir()
        write_parquet(tmp_path / f"task_{task}" / "train.parquet", [{"code": "x", "label": n % 2} for n in range(9)])
    command.main(["--dry_run", "--data", str(tmp_path), "--model_name_or_path", str(backbone)])
    printed = capsys.readouterr().out
    assert "longtail" in printed and "windows" not in printed and "Before they can" not in printed


def test_a_run_is_launched_through_accelerate_once(backbone, data, tmp_path, monkeypatch):
    flags = f"--scale small --only ucsc_table_2 --data {data} --model_name_or_path {backbone} --output_dir {tmp_path}"
    command.main(flags.split())
    monkeypatch.setattr(sweep.Job, "launch", None)
    command.main(flags.split())
    [results] = tmp_path.glob("runs/*/results.json")
    assert json.loads(results.read_text())["data"]["train"]["labels"]["human"] == 64
    tables = (tmp_path / "tables.md").read_text()
    assert "| human | 442,000 | 88.4% | 88.9% (64) | +0.5 |" in tables
    assert "| frozen | train loss | 0.280 | not run |" in tables


@pytest.fixture(scope="module")
def report(tmp_path_factory, backbone, data):
    """The whole sweep, in this process, with one run failing the first time."""
    output, launched = tmp_path_factory.mktemp("tables"), []
    rows = [row | {"code": HOSTILE, "language": HOSTILE} for row in make_rows(6)] + make_rows(9)
    test_file = write_parquet(
        output / "test_100%.parquet", [row | {"ID": f"{HOSTILE}{n}"} for n, row in enumerate(rows)]
    )

    def launch(job):
        launched.append(job.experiment)
        flags = job.arguments
        if launched.count("partial") == 1 and job.experiment == "partial":
            job.folder.mkdir(parents=True)
            (job.folder / "log.txt").write_text("error: out of luck\n")
            return False
        project(parse_run(flags)) if EXPERIMENTS[job.experiment].is_projection else codedetect(["train", *flags])
        return True

    flags = f"--scale small --data {data} --test_file {test_file} --model_name_or_path {backbone} --max_length 64"
    flags += " --min_steps 0"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sweep.Job, "launch", launch)
        with pytest.raises(InputError, match=f"1 of {len(EXPERIMENTS)} runs failed"):
            command.main([*flags.split(), "--output_dir", str(output)])
        command.main([*flags.split(), "--output_dir", str(output)])
    assert sorted(launched) == sorted([*EXPERIMENTS, "partial"])
    return output


def test_every_table_is_filled_from_the_results(report):
    tables = (report / "tables.md").read_text()
    assert "not run" not in tables
    ours = json.loads(next(report.glob("runs/frozen-seed*/results.json")).read_text())["splits"]["validation"]
    assert f"| frozen | validation | 0.9216 | {ours['macro_f1']:.3f} |" in tables
    assert "2 layers, 64 tokens; train 96 rows" in tables and "reported, unconfirmed" in tables
    assert "| batch_size | 16 | 16 | 32 | 32 |" in tables and "; batch 32." in tables
    assert len(list(report.glob("figures/*.png"))) == 5


def test_the_datas_text_stays_text(report):
    page = (report / "report.html").read_text()
    assert "<pre><code>&lt;script&gt;" in page and "<script" not in page
    assert not re.search(r'(src|href)="(?!data:|#)', page)
    assert r"\<script\>alert(1)\</script\> \| \$x_1\$" in (report / "tables.md").read_text()
    assert r"\$x\_1\$ \textbackslash{}input\{a\} 100\%" in (report / "tables.tex").read_text()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_compiles(report):
    subprocess.run(["pdflatex", "-halt-on-error", "tables.tex"], cwd=report, check=True, capture_output=True, input=b"")
    assert (report / "tables.pdf").stat().st_size > 10_000
