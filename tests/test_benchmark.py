import json

from helpers import ROOT, python


def entries(backbone, data, *arguments):
    shared = ["--data", data, "--model_name_or_path", backbone, "--max_length", "32"]
    printed = python(ROOT / "run_scripts" / "benchmark.py", *shared, *arguments).stdout
    return [json.loads(line) for line in printed.splitlines() if line.startswith("{")][1:]


def test_ratios(backbone, data):
    first, again = entries(backbone, data, "--only", "frozen", "--rows", "32")
    assert (first["work"], again["work"]) == ("frozen training", "frozen again")
    assert first["plain"] > 0 and 0 < first["ceiling_share"] < 1 and again["ceiling_share"] is None


def test_scaling(backbone, data):
    stages = entries(backbone, data, "--scaling", "150")
    assert [stage["rows"] for stage in stages] == [150] * 5
