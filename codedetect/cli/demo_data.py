"""The demonstration's data: model-written functions against old ones from Python's standard library."""

import ast
import csv
import random
import sysconfig
import textwrap
from importlib.resources import files
from pathlib import Path

# Modules written long before code generators, and little changed since.
_OLD_MODULES = ("calendar", "cmd", "colorsys", "difflib", "ftplib", "getopt", "imaplib", "poplib", "pstats", "quopri")


def _human_functions() -> list[str]:
    functions = []
    for module in _OLD_MODULES:
        source = Path(sysconfig.get_path("stdlib"), f"{module}.py").read_text(encoding="utf-8")
        lines = source.split("\n")
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.FunctionDef) and node.end_lineno and 4 <= node.end_lineno - node.lineno <= 12:
                functions.append(textwrap.dedent("\n".join(lines[node.lineno - 1 : node.end_lineno])))
    return functions


def write_sample(folder: Path) -> None:
    """Balanced train, validation and test files, in which no function is repeated."""
    machine = files(__package__).joinpath("demo_functions.txt").read_text(encoding="utf-8").strip().split("\n\n")
    rng = random.Random(0)
    rng.shuffle(machine)
    pairs = list(zip(rng.sample(sorted(set(_human_functions())), len(machine)), machine, strict=True))
    folder.mkdir(parents=True, exist_ok=True)
    for name, part in (("train", pairs[:28]), ("validation", pairs[28:38]), ("test", pairs[38:])):
        with (folder / f"{name}.csv").open("w", encoding="utf-8", newline="") as file:
            rows = [(code, label) for pair in part for label, code in enumerate(pair)]
            csv.writer(file).writerows([("code", "label"), *rows])
