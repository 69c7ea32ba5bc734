"""What a finished run, or a sweep of runs, leaves in its folder."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..utils.files import read_json

RESULTS, SUMMARY = "results.json", "summary.json"
RESULTS_FORMAT, SUMMARY_FORMAT = 2, 1

RunResults = dict[str, Any]  # the contents of one `results.json`
Runs = Sequence[RunResults]  # of one experiment, with several seeds or folds

_MEMBER = re.compile(r"seed-\d+(-fold-\d+)?|fold-\d+")


def read_results(path: Path) -> RunResults:
    """`path` is a run's folder, or the file itself."""
    path = path / RESULTS if path.is_dir() else path
    results = read_json(path, {"format": int, "backbone": dict})
    if results["format"] > RESULTS_FORMAT:
        raise InputError(f"{path} has format {results['format']}, which is from a later release: upgrade codedetect")
    return results


def member_name(seed: int | None, fold: int | None) -> str:
    return "-".join(f"{kind}-{x}" for kind, x in (("seed", seed), ("fold", fold)) if x is not None)


def member_folders(folder: Path) -> list[Path]:
    """The subfolders that are named as a sweep names its runs, whether finished or not."""
    return sorted(path for path in folder.glob("*-*/") if _MEMBER.fullmatch(path.name))


def listed_members(folder: Path) -> list[str]:
    names = read_json(folder / SUMMARY, {"format": int, "runs": list})["runs"]
    if not names or not all(isinstance(name, str) and _MEMBER.fullmatch(name) for name in names):
        raise InputError(f"{folder / SUMMARY} is damaged: it is not what codedetect wrote there")
    return names


def sweep_members(folder: Path) -> list[Path]:
    """The runs of `--seeds` or `--fold all`, if `folder` was that command's output directory."""
    if (folder / "config.json").exists() or (folder / RESULTS).exists() or not (found := member_folders(folder)):
        return []
    if not (folder / SUMMARY).exists():
        raise InputError(
            f"{folder} holds an unfinished sweep: run its command again to finish it, or name one run, as in {found[0]}"
        )
    members = [folder / name for name in listed_members(folder)]
    if missing := [path for path in members if not (path / RESULTS).is_file()]:
        raise InputError(f"{missing[0]} has no {RESULTS}: run the sweep's command again, or name its runs one by one")
    return members
