"""Finding a subtask's files in a folder laid out as on the Hub or on Kaggle."""

import re
from pathlib import Path

from ..errors import InputError, examples
from .formats import READERS

_STEMS = {
    "train": r"train|training_set(_\d+)?",
    "validation": r"validation(_set)?|valid|val|dev",
    "test": r"test_sample|test_set_sample",
    "submission": r"test(_set)?",
}


def _subtask_folder(root: Path, task: str) -> Path:
    for name in (f"sem-eval-2026-task-13-subtask-{task}", f"task_{task}"):
        root = next((child for child in sorted(root.iterdir()) if child.is_dir() and child.name.lower() == name), root)
    return root


def find_files(task: str, folder: str | Path | None, given: dict[str, str | None]) -> dict[str, Path]:
    """Files by split. `test` is scored if it has labels; `submission` is there only if it is another file."""
    files = {split: Path(path).expanduser() for split, path in given.items() if path}
    if folder is None:
        return files
    root = _subtask_folder(Path(folder).expanduser(), task)
    for split, stem in _STEMS.items():
        if given.get("test" if split == "submission" else split):
            continue
        matches = [
            path
            for path in sorted(root.iterdir())
            if path.suffix.lower() in READERS and re.fullmatch(f"(task_{task}_)?({stem})", path.stem.lower())
        ]
        if len(matches) > 1:
            flag = "test" if split == "submission" else split
            names = examples(path.name for path in matches)
            raise InputError(f"{folder} has several {flag} files ({names}): choose one with --{flag}_file")
        if matches:
            files[split] = matches[0]
    if task == "c" and (root / "sample.parquet").exists():  # its labelled sample is enough to cross-validate on
        files.setdefault("train", root / "sample.parquet")
    if "submission" in files and "test" not in files:
        files["test"] = files.pop("submission")
    return files
