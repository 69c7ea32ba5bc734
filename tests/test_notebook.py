"""`docs/kaggle.ipynb`, run by IPython with stand-ins for Kaggle's folders, secrets, client, uv and two GPUs."""

import json
import os
import re
import shutil
import sys
from pathlib import Path

from fake_hub import TOKEN, FakeHub
from helpers import ROOT, build_wheel, python, read_csv
from repos import write

RUN_CELLS = """
import json, sys
from IPython.core.interactiveshell import InteractiveShell
shell = InteractiveShell.instance()
for cell in json.loads(sys.argv[1]):
    shell.run_cell(cell).raise_error()
"""
TWO_PROCESSES = """
compute_environment: LOCAL_MACHINE
distributed_type: MULTI_GPU
num_processes: 2
mixed_precision: 'no'
use_cpu: false
main_process_ip: 127.0.0.1
main_process_port: 0
"""


def test_the_kaggle_notebook(backbone, data, tmp_path):
    shutil.copytree(data / "Task_A", tmp_path / "input/competitions/sem-eval-2026-task-13-subtask-a/Task_A")
    stand_ins = {
        "home/accelerate/default_config.yaml": TWO_PROCESSES,
        "kaggle_secrets.py": f"class UserSecretsClient:\n    def get_secret(self, name):\n        return {TOKEN!r}\n",
        "bin/kaggle": '#!/bin/sh\ncp "$6" submitted.csv\n',
        "bin/uv": '#!/bin/sh\nfor last; do :; done\n[ "$1" = venv ] || python -m pip install "$last"\n',
        "site/uv-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: uv\nVersion: 1\n",
    }
    for program in (write(tmp_path, stand_ins) / "bin").iterdir():
        program.chmod(0o755)
    notebook = json.loads((ROOT / "docs/kaggle.ipynb").read_text(encoding="utf-8"))
    code = ["".join(cell["source"]) for cell in notebook["cells"] if cell["cell_type"] == "code"]
    settings, *cells = (re.sub("/kaggle/|/tmp/", f"{tmp_path}/", cell) for cell in code)
    settings += f"\nSOURCE = {str(build_wheel(tmp_path))!r}\nFLAGS += ' --model_name_or_path {backbone}'"
    cells = [cell.replace("device-check", "device-check --precision float32 --batch_size 2") for cell in cells]
    with FakeHub() as hub:
        environment = hub.environment(tmp_path / "home", token="") | {
            "PATH": os.pathsep.join([str(tmp_path / "bin"), str(Path(sys.executable).parent), os.environ["PATH"]]),
            **{"PIP_DRY_RUN": "1", "PIP_NO_INDEX": "1", "PIP_REPORT": "installed.json"},
            **{
                "PYTHONPATH": str(tmp_path / "site"),
                "IPYTHONDIR": str(tmp_path / "ipython"),
                "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
            },
        }
        python("-c", RUN_CELLS, json.dumps([settings, *cells]), env=environment, cwd=tmp_path)
        hub.shutdown()

    assert (tmp_path / "runs/device_check/submission.csv").exists()
    installed = json.loads((tmp_path / "installed.json").read_text())["install"]
    assert {package["metadata"]["name"] for package in installed} <= {"codedetect"}
    run = tmp_path / "working/subtask_a"
    results = json.loads((run / "results.json").read_text())
    assert (results["hardware"]["processes"], results["train"]["batch_size"]) == (2, 16)
    submitted = read_csv(tmp_path / "submitted.csv")
    assert list(submitted[0]) == ["ID", "label"] and len(submitted) == 25
    assert hub.private["me/code-detector"]
    assert hub.files["me/code-detector"]["model.safetensors"] == (run / "model.safetensors").read_bytes()
