"""The files that differ from a revision, and the lines that were added to them."""

import ast
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..errors import InputError
from ..text.sourcefiles import EXTENSIONS, language_of
from ..utils.files import real_path
from ..utils.git import Git
from .finding import STDIN, Found

# Moving a file or indenting a line again is not writing it.
_COMPARE = "diff-index", "--find-renames", "--ignore-all-space", "--ignore-submodules=dirty", "--diff-filter=d"
_PATCH = "--patch", "--unified=0", "--text", "--no-prefix", "--no-ext-diff", "--no-textconv", "--output-indicator-new=>"
_HEADER = re.compile(r"^\+\+\+ (.*?)\t?$|^@@ -\S+ \+(\d+)(?:,(\d+))? @@", re.MULTILINE)


def _base(git: Git, revision: str) -> str:
    """Where HEAD parted from it, so that later work on that branch is not taken for changes on this one."""
    start, dots, end = revision.partition("...") if "..." in revision else revision.partition("..")
    if dots and end not in ("", "HEAD"):
        raise InputError(f"--diff compares one revision with the files on disk: check out {end}, and pass {start}")
    if not (commit := git.commit(start)):
        raise InputError(f"--diff: {git.folder} has no revision {start!r}")
    if not (base := git("merge-base", commit, "HEAD", check=False).strip()):
        raise InputError(
            f"--diff: {start} shares no history with HEAD. In a shallow clone, run `git fetch --unshallow`"
        )
    return base


def _changed(git: Git, base: str) -> dict[str, list[range] | None]:
    """By path from the top of the work tree. A file that git does not track yet is new as a whole."""
    added = defaultdict(list)
    sources = [f":(icase)*.{extension}" for extension in EXTENSIONS]
    for name, start, count in _HEADER.findall(git(*_COMPARE, *_PATCH, base, "--", *sources)):
        if name:
            path = os.fsdecode(ast.literal_eval(f"b{name}")) if name.startswith('"') else name
        else:
            added[path].append(range(int(start), int(start) + int(count or 1)))
    changed: dict[str, list[range] | None] = {}
    cells = iter(git(*_COMPARE, "--numstat", "-z", base, "--").split("\0")[:-1])
    for cell in cells:
        path = cell.split("\t", 2)[2] or (next(cells), next(cells))[1]  # a rename gives the old name, then the new
        changed[path] = added[path]
    return changed | dict.fromkeys(git("ls-files", "-z", "--others", "--exclude-standard").split("\0")[:-1])


def find_changes(paths: Sequence[str], revision: str) -> Iterator[Found]:
    by_top: dict[Path, dict[str, list[range] | None]] = {}
    for path in paths:
        if path == STDIN:
            raise InputError("--diff reads a repository, not standard input")
        real = real_path(Path(path))
        top = Path(Git(real if real.is_dir() else real.parent)("rev-parse", "--show-toplevel").removesuffix("\n"))
        if top not in by_top:
            git = Git(top).without_filters({"core.quotePath": "true"})
            by_top[top] = _changed(git, _base(git, revision))
        for name in sorted(by_top[top]):
            if (file := top / name).is_relative_to(real):
                shown = Path(path, file.relative_to(real)).as_posix()
                added = by_top[top].pop(name)
                skip = "link" if file.is_symlink() else "nested repository" if file.is_dir() else None
                is_unchanged = added is not None and not any(added) and language_of(name)
                yield Found(shown, skip or ("nothing added" if is_unchanged else None), added)
