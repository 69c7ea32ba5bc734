"""Old work goes only once the new is whole, and damage is named."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from helpers import make_trainer, train
from repos import write
from safetensors.torch import load_file, save_file

from codedetect import Detector
from codedetect.cli import main
from codedetect.errors import InputError
from codedetect.training import run
from codedetect.training.trainers.detection import DetectionTrainer

OLD = "--recipe baseline --max_steps 4 --save_steps 2"
NEW = "--recipe baseline --max_steps 6 --save_minutes 0 --overwrite_output_dir"


class KilledError(Exception):
    pass


@pytest.fixture(scope="module")
def finished(tmp_path_factory, backbone, data):
    train(backbone, data, folder := tmp_path_factory.mktemp("finished"), OLD)
    return write(folder, {"notes.txt": "mine"})


@pytest.fixture
def old(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "run")


@pytest.fixture
def killed(backbone, data, monkeypatch):
    def train_until(step, folder, extra):
        def training_step(self, *args):
            if self.state.global_step == step:
                raise KilledError
            return stock(self, *args)

        stock = DetectionTrainer.training_step
        with monkeypatch.context() as patch, pytest.raises(KilledError):
            patch.setattr(DetectionTrainer, "training_step", training_step)
            train(backbone, data, folder, extra)

    return train_until


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and "replacement-" not in str(path))
    return {path.relative_to(folder): path.read_bytes() for path in files}


def folders(run_folder):
    return sorted(path.name for path in run_folder.iterdir() if path.is_dir())


def test_a_killed_replacement_spares_the_old_run_and_continues(old, backbone, data, tmp_path, killed, capsys):
    before = contents(old)
    killed(3, old, f"{NEW} --seed 1")
    killed(3, old, NEW)
    assert contents(old) == before
    assert train(backbone, data, old, NEW)["train"]["steps"] == 6
    assert "checkpoint-3\n" in capsys.readouterr().out
    train(backbone, data, tmp_path / "unbroken", NEW)
    assert (old / "model.safetensors").read_bytes() == (tmp_path / "unbroken" / "model.safetensors").read_bytes()
    assert set(contents(old)) == {*contents(tmp_path / "unbroken"), Path("notes.txt")} and not folders(old)


def test_overwriting_an_empty_folder_continues_too(backbone, data, tmp_path, killed, capsys):
    killed(3, tmp_path, NEW)
    train(backbone, data, tmp_path, NEW)
    assert f"Resuming from {tmp_path / 'checkpoint-3'}" in capsys.readouterr().out


@pytest.mark.parametrize("moves", [0, 1, 6, 15])
def test_a_kill_while_the_runs_change_places_loses_neither(old, backbone, data, monkeypatch, moves):
    def replace(source, target):
        if "replacement-ready" in f"{source}{target}" and next(left, None) is None:
            raise KilledError
        return stock(source, target)

    stock, left = Path.replace, iter(range(1, moves + 1))
    with monkeypatch.context() as patch, pytest.raises(KilledError):
        patch.setattr(Path, "replace", replace)
        train(backbone, data, old, NEW)
    with pytest.raises(InputError, match="a finished run"):
        train(backbone, data, old, OLD)
    assert json.loads((old / "results.json").read_text())["train"]["steps"] == 6
    assert Detector.from_pretrained(old).predict(["x"]) and not folders(old)


def test_a_named_checkpoint_is_spared_and_later_progress_is_used(old, backbone, data, killed, capsys):
    extra = f"{NEW} --resume_from_checkpoint {old}/checkpoint-2"
    killed(5, old, extra)
    train(backbone, data, old, extra)
    assert "checkpoint-5\n" in capsys.readouterr().out and folders(old) == ["checkpoint-2"]


@pytest.mark.parametrize(
    ("extra", "kept"),
    [
        ("--save_steps 4", [8, 12]),
        ("--save_steps 4 --save_total_limit 3", [4, 8, 12]),
        ("--save_steps 4 --save_only_model", [8, 12]),
        ("--save_strategy epoch", [6, 12]),
    ],
)
def test_timed_saves_evict_none_that_were_asked_for(backbone, data, tmp_path, extra, kept):
    train(backbone, data, tmp_path, f"--recipe baseline --num_train_epochs 2 --save_minutes 0 {extra}")
    assert folders(tmp_path) == sorted(f"checkpoint-{step}" for step in kept)


def test_the_weights_are_as_readable_as_the_other_files(finished):
    assert len({path.stat().st_mode for path in finished.rglob("*") if path.is_file()}) == 1


def damage(path, how):
    data = path.read_bytes()
    middle = len(data) // 2
    if how == "missing":
        return path.unlink()
    path.write_bytes(
        {"cut": data[:middle], "other": b"[]", "overwritten": data[:middle] + b"x" * 999 + data[middle + 999 :]}[how]
    )


@pytest.mark.parametrize(
    ("name", "how"),
    [
        *((name, how) for name in ("optimizer.pt", "scheduler.pt", "rng_state.pth") for how in ("missing", "cut")),
        *((name, how) for name in ("trainer_state.json", "progress.json") for how in ("cut", "other")),
        ("model.safetensors", "cut"),
        ("optimizer.pt", "overwritten"),
    ],
)
def test_a_damaged_checkpoint_is_named_before_tokenizing(old, backbone, data, tmp_path, monkeypatch, name, how):
    monkeypatch.setattr(run, "make_trainer", None)
    damage(old / "checkpoint-2" / name, how)
    with pytest.raises(InputError, match=f"checkpoint-2.*{name}"):
        train(backbone, data, tmp_path / "next", f"{OLD} --resume_from_checkpoint {old}/checkpoint-2")


def test_damage_in_an_unfinished_run_is_named(backbone, data, tmp_path, killed):
    killed(3, tmp_path, OLD)
    damage(tmp_path / "checkpoint-2" / "optimizer.pt", "missing")
    with pytest.raises(InputError, match=r"checkpoint-2 has no optimizer\.pt"):
        train(backbone, data, tmp_path, OLD)
    for how in ("cut", "other"):
        damage(tmp_path / "run.json", how)
        with pytest.raises(InputError, match=r"run\.json is damaged.*--overwrite_output_dir"):
            train(backbone, data, tmp_path, OLD)
    assert train(backbone, data, tmp_path, NEW)["train"]["steps"] == 6


def test_another_models_checkpoint_is_refused(old, backbone, data, tmp_path):
    with pytest.raises(InputError, match="another kind of model"):
        train(backbone, data, tmp_path / "next", f"{OLD} --head mlp --resume_from_checkpoint {old}/checkpoint-2")


@pytest.mark.parametrize("name", ["model.safetensors", "tokenizer.json", "config.json", "results.json", "heads.py"])
def test_push_names_a_damaged_file_before_it_asks_the_hub(old, name):
    (old / name).write_bytes((old / name).read_bytes()[:40])
    with pytest.raises(SystemExit, match=f"{name} is damaged"):
        main(["push", str(old), "me/model"])


def test_push_refuses_weights_that_cannot_predict(old):
    weights = load_file(old / "model.safetensors")
    for changed, cause in (
        ({"head.0.bias": torch.full([2], torch.nan)}, "not finite"),
        ({"head.0.bias": torch.ones(3)}, "cannot load"),
    ):
        save_file(weights | changed, old / "model.safetensors")
        with pytest.raises(SystemExit, match=cause):
            main(["push", str(old), "me/model"])


@pytest.mark.parametrize("how", ["cut", "overwritten", "missing"])
def test_a_damaged_cache_is_made_again(backbone, data, tmp_path, monkeypatch, how):
    def features():
        rows = make_trainer(backbone, data, tmp_path, "--recipe frozen").prepare_train_dataset().__getitems__(range(96))
        return rows["features"].tolist(), rows["labels"].tolist()

    monkeypatch.setenv("CODEDETECT_CACHE", str(tmp_path / "cache"))
    expected = features()
    entries = {path: path.read_bytes() for path in tmp_path.rglob("*.arrow")}
    assert {path.relative_to(tmp_path).parts[1] for path in entries} == {"rows", "tokens", "features"}
    for path in entries:
        damage(path, how)
    assert features() == expected and {path: path.read_bytes() for path in entries} == entries


@pytest.mark.parametrize(
    "command",
    [
        *("predict a.csv --model bundled -o loop.csv", "predict loop.csv --model bundled", "score loop.csv a.csv"),
        *("predict a.csv --model loop", "scan -o loop.json", "scan loop --diff HEAD", "calibrate . -o loop.json"),
        *("train --output_dir loop", "train --data loop --recipe robust", "demo --output_dir loop/below"),
    ],
)
def test_a_link_to_itself_is_named(tmp_path, monkeypatch, command):
    monkeypatch.chdir(write(tmp_path, {"a.csv": "code,label\nx,0\n"}))
    for name in ("loop", "loop.csv", "loop.json"):
        Path(name).symlink_to(name)
    with pytest.raises(SystemExit, match="leads back to itself"):
        main(command.split())
