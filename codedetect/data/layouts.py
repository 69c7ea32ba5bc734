"""Finding a subtask's files in or below a folder laid out as on the Hub or on Kaggle."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from ..errors import InputError, examples
from .formats import reader_for, stem_of

_STEMS = {
    "train": r"train|training_set(_\d+)?",
    "validation": r"validation(_set)?|valid|val|dev",
    "test": r"test_sample|test_set_sample",
    "submission": r"test(_set)?",
}
_NAMES_A_SUBTASK = re.compile(r"task[-_ ]?([abc])(?![a-z])")
_MAX_DEPTH = 5  # Kaggle's deepest is datasets/<owner>/<slug>/<folder>/Task_A
_MAX_FOLDERS = 10_000


def _split_files(folder: Path, task: str, split: str) -> list[Path]:
    pattern = re.compile(f"(task_{task}_)?({_STEMS[split]})")
    return sorted(p for p in folder.iterdir() if reader_for(p) and pattern.fullmatch(stem_of(p).lower()))


def _has_training_file(folder: Path, task: str) -> bool:
    return bool(_split_files(folder, task, "train")) or (task == "c" and (folder / "sample.parquet").exists())


def _subtask_named_by(path: Path) -> str | None:
    return next(reversed(_NAMES_A_SUBTASK.findall(path.as_posix().lower())), None)


def _folders_below(root: Path) -> Iterator[Path]:
    """Nearest first, without hidden or unreadable ones."""
    level = [root]
    for _ in range(_MAX_DEPTH):
        parents, level = level, []
        for parent in parents:
            with suppress(OSError):
                children = sorted(path for path in parent.iterdir() if path.name[0] != "." and path.is_dir())
                level += children
                yield from children


def _subtask_folder(root: Path, task: str, search: bool) -> Path:
    """The folder named as the organisers name it, or else the only one below that holds this subtask's files."""
    for name in (f"sem-eval-2026-task-13-subtask-{task}", f"task_{task}"):
        root = next((child for child in sorted(root.iterdir()) if child.is_dir() and child.name.lower() == name), root)
    if (other := _NAMES_A_SUBTASK.fullmatch(root.name.lower())) and other[1] != task:
        raise InputError(f"{root} holds Subtask {other[1].upper()}'s data, and this run is for Subtask {task.upper()}")
    if _has_training_file(root, task) or not search:
        return root
    below = list(islice(_folders_below(root), _MAX_FOLDERS + 1))
    if len(below) > _MAX_FOLDERS:
        raise InputError(f"{root} holds over {_MAX_FOLDERS:,} folders: pass the data's own folder with --data")
    found: dict[str | None, dict[Path, Path]] = {}
    for folder in below:
        with suppress(OSError):
            if _has_training_file(folder, task):
                named = _subtask_named_by(folder.relative_to(root))
                found.setdefault(named, {}).setdefault(folder.resolve(), folder)
    candidates = list((found.get(task) or found.get(None, {})).values())
    if len(candidates) > 1:
        names = ", ".join(str(folder) for folder in candidates[:4])
        raise InputError(f"several folders hold data for Subtask {task.upper()} ({names}): choose one with --data")
    return candidates[0] if candidates else root


def find_files(task: str, folder: str | Path | None, given: dict[str, str | None]) -> dict[str, Path]:
    """Files by split. `test` is scored if it has labels; `submission` is there only if it is another file."""
    files = {split: Path(path).expanduser() for split, path in given.items() if path}
    if folder is None:
        return files
    root = _subtask_folder(Path(folder).expanduser(), task, search=not given.get("train"))
    for split in _STEMS:
        flag = "test" if split == "submission" else split
        if given.get(flag):
            continue
        matches = _split_files(root, task, split)
        if len(matches) > 1:
            names = examples(path.name for path in matches)
            raise InputError(f"{root} has several {flag} files ({names}): choose one with --{flag}_file")
        if matches:
            files[split] = matches[0]
    if task == "c" and (root / "sample.parquet").exists():  # its labelled sample is enough to cross-validate on
        files.setdefault("train", root / "sample.parquet")
    if "submission" in files and "test" not in files:
        files["test"] = files.pop("submission")
    return files
