"""What the readers of all formats have in common."""

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Protocol

# Rates a possible header: how many wanted columns it has, or 0 if it lacks a required one.
HeaderScore = Callable[[Sequence[str]], int]
Cells = Iterator[tuple[str, Sequence[str]]]  # where a row is ("line 7"), and its wanted cells

MAX_TITLE_LINES = 50


class Reader(Protocol):
    header: list[str]

    def __init__(self, path: Path, score: HeaderScore) -> None: ...

    def cells(self, names: list[str]) -> Cells: ...


def plain_name(name: str) -> str:
    return re.sub(r"[\s_]+", " ", name).strip().lower()
