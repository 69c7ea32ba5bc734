from itertools import pairwise

import numpy as np
import pyarrow.parquet as pq
import pytest
from helpers import GENERATORS, make_rows, write_parquet
from repos import write

from codedetect.data import stand_ins
from codedetect.data.arguments import DataArguments
from codedetect.data.layouts import find_files
from codedetect.data.sampling import fold_numbers, sample
from codedetect.data.sources import find_sources
from codedetect.data.splits import load_split
from codedetect.errors import InputError
from codedetect.tasks import TASKS


def labels_of(tmp_path, rows, task="a", split="train", **options):
    args = DataArguments(train_file=str(write_parquet(tmp_path / "rows.parquet", rows)), **options)
    return load_split(split, find_sources(TASKS[task], args)["train"], TASKS[task], args).labels.tolist()


def names(files):
    return {split: path.name for split, path in files.items()}


def test_kaggle_layout(data):
    expected = {
        "train": "train.parquet",
        "validation": "validation.parquet",
        "test": "test_sample.parquet",
        "submission": "test.parquet",
    }
    assert names(find_files("a", data, {})) == names(find_files("a", data / "Task_A", {})) == expected
    assert find_files("b", data, {})["train"].parent.name == "Task_B"
    assert set(find_files("a", data, {"test": "mine.csv"})) == {"train", "validation", "test"}


@pytest.mark.parametrize(
    ("folders", "expected"),
    [
        (["competitions/sem-eval-2026-task-13-subtask-a/Task_A", "competitions/x-subtask-b/Task_B"], 0),
        (["datasets/me/other", "datasets/me/copy/SemEval-2026-Task13/task_a"], 1),
        (["datasets/me/semeval-2026-task-13", ".trash/old"], 0),
        (["datasets/me/subtask-a-and-b/Task_B", "datasets/me/mine"], 1),
        (["competitions/sem-eval-2026-task-13-subtask-b"], None),
    ],
)
def test_the_data_is_found_below_kaggles_input(tmp_path, folders, expected):
    write(tmp_path, {f"{folder}/train.parquet": "" for folder in folders})
    (tmp_path / "loop").symlink_to(tmp_path)
    found = find_files("a", tmp_path, {})
    assert found == ({} if expected is None else {"train": tmp_path / folders[expected] / "train.parquet"})


def test_two_copies_of_the_data_are_not_chosen_between(tmp_path):
    write(tmp_path, {"one/Task_A/train.csv": "", "two/Task_A/train.csv": ""})
    with pytest.raises(InputError, match=r"one/Task_A, .*two/Task_A.*--data"):
        find_files("a", tmp_path, {})


def test_another_subtasks_folder_is_refused(data):
    with pytest.raises(InputError, match="Subtask A's data, and this run is for Subtask B"):
        find_files("b", data / "Task_A", {})


def test_hub_layout(tmp_path):
    (tmp_path / "task_a").mkdir()
    expected = {
        "train": "task_a_training_set_1.parquet",
        "validation": "task_a_validation_set.parquet",
        "test": "task_a_test_set_sample.parquet",
    }
    for name in expected.values():
        (tmp_path / "task_a" / name).touch()
    assert names(find_files("a", tmp_path, {})) == expected
    (tmp_path / "task_a" / "train.csv").touch()
    with pytest.raises(InputError, match="--train_file"):
        find_files("a", tmp_path, {})


def test_inverted_labels_stop_the_run_until_a_flag_resolves_them(tmp_path):
    rows = make_rows(6)
    truth = [row["label"] for row in rows]
    inverted = [row | {"label": 1 - row["label"]} for row in rows]
    with pytest.raises(InputError, match=r"contradicts the generator in 6 of 6 rows.*--labels_from generator"):
        labels_of(tmp_path, inverted)
    assert labels_of(tmp_path, inverted, labels_from="generator") == truth
    assert labels_of(tmp_path, inverted, labels_from="label") == [1 - label for label in truth]


def test_subtask_b_labels(tmp_path):
    rows = make_rows(33, classes=11)
    truth = [row["label"] for row in rows]
    assert labels_of(tmp_path, rows, "b") == labels_of(tmp_path, rows, "b", labels_from="generator") == truth
    with pytest.raises(InputError, match=r"unknown label.*Subtask A takes 0 to 1"):
        labels_of(tmp_path, rows, "a")
    with pytest.raises(InputError, match=r"label 1 for Qwen"):
        labels_of(tmp_path, [row | {"label": min(row["label"], 1)} for row in rows], "b")


def test_label_names_and_blanks(tmp_path):
    rows = [{"code": "x", "label": label} for label in (" Human", "MACHINE", "AI", "1.0", "0.000e+00")]
    assert labels_of(tmp_path, rows) == [0, 1, 1, 1, 0]
    assert labels_of(tmp_path, [{"code": "x", "label": ""}], split="test") == [-1]
    for split in ("train", "test"):
        with pytest.raises(InputError, match="1 of 6 rows have a missing or unknown label"):
            labels_of(tmp_path, [*rows, {"code": "x", "label": ""}], split=split)


def test_sampling():
    labels = np.arange(2000) % 2
    assert set(sample(labels, 50, None, 1)) < set(sample(labels, 100, None, 1))
    assert sample(labels, 50, None, 1).max() > 1000
    assert np.bincount(labels[sample(labels, None, 0.8, 1)]).tolist() == [1000, 250]
    assert np.bincount(labels[sample(labels, 500, 0.8, 1)]).tolist() == [400, 100]


@pytest.mark.parametrize("seed", range(20))
def test_every_class_outlasts_sampling_and_thinning(seed):
    labels = np.random.default_rng(seed).permutation(np.repeat(range(6), [1000, 900, 90, 5, 2, 1]))
    for share in (None, 0.884, 0.9999):
        samples = [sample(labels, limit, share, seed) for limit in (6, 40, 400, None)]
        assert all(set(labels[rows]) == set(range(6)) for rows in samples)
        assert all(set(smaller) <= set(larger) for smaller, larger in pairwise(samples))
    assert np.mean(labels[sample(labels, 400, 0.884, seed)] == 0) == pytest.approx(0.884, abs=0.011)


def test_a_sample_that_has_every_class_is_a_plain_random_one():
    assert set(sample(np.arange(2000) % 3, 50, None, 1)) == set(np.random.default_rng(1).permutation(2000)[:50])


def test_the_stand_in_splits(tmp_path):
    rows = [row | {"code": f"{n}", "label": int(row["label"] == 0)} for n, row in enumerate(make_rows(330, 0, 11))]
    trial = write_parquet(tmp_path / "trial.parquet", [*rows, rows[1] | {"code": "?", "generator": "gemini"}])
    others = [row | {"code": f"{300 + n}"} for n, row in enumerate(make_rows(90, 1, 4))]
    files = [str(trial), str(write_parquet(tmp_path / "c.parquet", others))]
    for _ in range(2):
        stand_ins.main([*files, "--output_dir", str(tmp_path / "out")])

    def made(name):
        return {row["code"]: row["label"] for row in pq.read_table(tmp_path / "out" / f"{name}.parquet").to_pylist()}

    families = {row["code"]: GENERATORS.index(row["generator"]) for row in rows}
    assert made("task_b/train") | made("task_b/validation") == families
    assert made("task_a/train") | made("task_a/validation") == {x: min(n, 1) for x, n in families.items()} | {"?": 1}
    assert (len(made("task_b/train")), len(made("task_b/validation"))) == (264, 66)
    assert made("task_a/ood_dev") == {row["code"]: row["label"] for row in others[30:] if row["label"] < 2}
    with pytest.raises(InputError, match="give the trial file first"):
        stand_ins.main([*files[::-1], "--output_dir", str(tmp_path / "out")])
    write_parquet(tmp_path / "out" / "task_a" / "train.parquet", rows)
    with pytest.raises(InputError, match="holds other rows"):
        stand_ins.main([*files, "--output_dir", str(tmp_path / "out")])


def test_folds_share_out_every_class():
    labels = np.repeat([0, 1, 2], [52, 11, 5])
    folds = fold_numbers(labels, 5, 1)
    assert all(np.ptp(np.bincount(folds[labels == label], minlength=5)) <= 1 for label in range(3))
    assert not np.array_equal(folds, fold_numbers(labels, 5, 2))


@pytest.mark.parametrize("options", [{"fold": 2}, {"hold_out_language": "java"}])
def test_held_out_rows_are_never_trained_on(data, options):
    args = DataArguments(data=str(data), **options)
    sources = find_sources(TASKS["a"], args)
    train, held = (load_split(name, sources[name], TASKS["a"], args) for name in ("train", "validation"))
    assert sorted(map(int, train.rows["id"][:] + held.rows["id"][:])) == list(range(96))
    assert len(held.rows) == 19 if "fold" in options else set(held.languages) == {"Java"} - set(train.languages)
