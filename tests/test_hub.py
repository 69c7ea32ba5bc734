import json
import re
import shlex
import shutil

import pytest
from fake_hub import TOKEN, FakeHub
from helpers import flags, python, read_csv, train
from huggingface_hub import ModelCard

from codedetect import Detector
from codedetect.errors import InputError
from codedetect.hub.card import model_card


@pytest.fixture
def hub():
    with FakeHub() as server:
        yield server
        server.shutdown()


def command(hub, home, *args, token=TOKEN, check=True):
    return python("-m", "codedetect", *args, env=hub.environment(home, token), check=check)


def test_push_download_and_predict_the_same(hub, trained, data, tmp_path):
    folder = shutil.copytree(trained, tmp_path / "run")
    for stray in ("notes.py", "optimizer.pt", "data.csv"):
        (folder / stray).write_text("stray")
    command(hub, tmp_path / "home", "push", folder, "me/detector", "--private")

    files = hub.files["me/detector"]
    assert hub.private["me/detector"] and files["model.safetensors"] in hub.large.values()
    expected = {"README.md", "config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"}
    assert set(files) == expected | {path.name for path in trained.glob("*.py")}
    for secret in (TOKEN, str(tmp_path.parent), "Compute the result"):
        assert not any(secret.encode() in content for content in files.values())

    card = ModelCard(files["README.md"].decode())
    measured = json.loads((trained / "results.json").read_text())["splits"]
    listed = {r.dataset_split: r.metric_value for r in card.data.eval_results if r.metric_type == "macro_f1"}
    assert listed == {split: metrics["macro_f1"] for split, metrics in measured.items()}
    assert "not proof of authorship" in card.text

    environment = hub.environment(tmp_path / "reader")
    local = Detector.from_pretrained(trained).predict(["def add(a, b):\n    return a + b\n"])[0]
    examples = re.findall(r"```python\n(.*?)```", card.text, re.DOTALL)
    assert len(examples) == 2
    for example in examples:
        score = re.search(r"score'?[:=] ?([\d.]+)", python("-c", example, env=environment).stdout)[1]
        assert float(score) == pytest.approx(local.score, abs=1e-5)

    test_file = data / "Task_A" / "test.parquet"
    command(hub, tmp_path / "reader", "predict", test_file, "--model", "me/detector", "-o", tmp_path / "out.csv")
    assert read_csv(tmp_path / "out.csv") == read_csv(trained / "submission.csv")


@pytest.mark.parametrize("name", ["test (1).csv", "données 100%.parquet", "me/data-set.v2"])
def test_the_cards_data_set_type_is_one_that_the_hub_accepts(trained, tmp_path, name):
    folder = shutil.copytree(trained, tmp_path / "run")
    (folder / "results.json").write_text((trained / "results.json").read_text().replace("test_sample.parquet", name))
    last = ModelCard(model_card(folder, "me/model")).data.eval_results[-1]
    assert last.dataset_name == name and re.fullmatch(r"([\w.-]+/)?[\w.-]+", last.dataset_type, re.ASCII)
    assert "/" not in name or last.dataset_type == name


def test_a_failed_upload_keeps_the_run_and_says_how_to_retry(hub, backbone, data, tmp_path):
    hub.refuse_commits = True
    arguments = flags(backbone, data, tmp_path / "my run", "--push_to_hub --hub_model_id detector --save_steps 2")
    failed = command(hub, tmp_path, "train", *arguments, check=False)
    assert failed.returncode == 1 and "Traceback" not in failed.stderr
    assert (tmp_path / "my run" / "results.json").exists() and not hub.files["me/detector"]
    hub.refuse_commits = False
    command(hub, tmp_path, *shlex.split(failed.stderr.split("retry with: codedetect")[1]))
    assert hub.files["me/detector"]["model.safetensors"] == (tmp_path / "my run" / "model.safetensors").read_bytes()


def test_a_private_push_never_goes_to_a_public_repository(hub, trained, tmp_path):
    hub.files["me/open"], hub.private["me/open"] = {}, False
    assert "is public" in command(hub, tmp_path, "push", trained, "me/open", "--private", check=False).stderr
    assert "401" in command(hub, tmp_path, "push", trained, "me/open", token="wrong", check=False).stderr
    assert not hub.files["me/open"]


def test_a_missing_token_is_found_before_training(backbone, data, tmp_path):
    with pytest.raises(InputError, match="HF_TOKEN"):
        train(backbone, data, tmp_path / "run", "--push_to_hub")
    assert not (tmp_path / "run").exists()


def test_the_defaults_come_from_the_hub_and_then_from_its_cache(hub, backbone, data, tmp_path):
    splits = {"train": "train", "validation": "validation", "test": "test_sample"}
    files, configs = {}, []
    for task in "AB":
        files |= {
            f"{task}_{name}.parquet": (data / f"Task_{task}" / f"{name}.parquet").read_bytes()
            for name in splits.values()
        }
        paths = [{"split": split, "path": f"{task}_{name}.parquet"} for split, name in splits.items()]
        configs.append({"config_name": task, "data_files": paths})
    hub.files["DaniilOr/SemEval-2026-Task13"] = files | {
        "README.md": f"---\nconfigs: {json.dumps(configs)}\n---\n".encode()
    }
    hub.files["microsoft/codebert-base"] = {path.name: path.read_bytes() for path in backbone.iterdir()}

    for name in ("online", "cached"):
        command(hub, tmp_path / "home", "train", "--task", "b", "--max_steps", "1", "--output_dir", tmp_path / name)
        results = json.loads((tmp_path / name / "results.json").read_text())
        assert results["backbone"]["name"] == "microsoft/codebert-base"
        assert (results["data"]["train"]["labels"]["qwen"], results["splits"]["test"]["rows"]) == (4, 21)
        hub.files.clear()
