"""A repository's commits, and the source files that each one changed."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import NamedTuple

from ...text.sourcefiles import language_of
from ...utils.git import Git
from .agents import agent_of, is_bot

_COMMITS_PER_CALL = 20_000


@dataclass(slots=True)
class Commit:
    name: str
    parents: list[str]
    day: date  # the latest of its own two dates and its ancestors', since a date can be set to anything
    agent: tuple[str, str] | None  # as from `agent_of`
    is_bot: bool
    is_merged: bool  # into the default branch


class Change(NamedTuple):
    status: str  # A, M, D or T
    path: str
    blob: str


def read_commits(git: Git, head: str) -> list[Commit]:
    """Those of every ref, oldest first and parents before children."""
    merged = set(git("rev-list", head, "--").split())
    fields = "%x00%H%x00%P%x00%at%x00%ct%x00%an%x00%ae%x00%B%x00"
    log = git("rev-list", "--exclude=refs/stash", "--all", head, "--author-date-order", f"--format={fields}", "--")
    cells = log.split("\0")
    commits: dict[str, Commit] = {}
    for start in range(len(cells) - 8, 0, -8):
        name, parents, written, committed, author, address, message = cells[start : start + 7]
        seconds = min(max(int(written or 0), int(committed or 0)), 1 << 37)
        day = max([datetime.fromtimestamp(seconds, UTC).date(), *(commits[parent].day for parent in parents.split())])
        agent = agent_of(author, address, message)
        commits[name] = Commit(name, parents.split(), day, agent, is_bot(author, address), name in merged)
    return list(commits.values())


def read_changes(git: Git, requests: Iterable[str]) -> Iterator[tuple[str, list[Change]]]:
    """For each request, which is a commit and optionally another to compare it with: the commit, and its changes."""
    requests = list(requests)
    for start in range(0, len(requests), _COMMITS_PER_CALL):
        flags = "--stdin", "--always", "--root", "-r", "-z", "--raw", "--no-renames", "--no-abbrev"
        cells = iter(git("diff-tree", *flags, lines=requests[start : start + _COMMITS_PER_CALL]).split("\0"))
        commit, changes = "", list[Change]()
        for cell in cells:
            if cell.startswith(":"):
                if language_of(path := next(cells)):
                    _, mode, _, blob, status = cell.split()
                    changes.append(Change(status if mode.startswith("100") else "D", path, blob))
            else:
                if commit:
                    yield commit, changes
                commit, changes = cell, []
