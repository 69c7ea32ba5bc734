"""JSON Lines, and a JSON array of objects."""

import json
import re
from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path
from typing import Any

from ...errors import InputError
from .base import Cells, HeaderScore
from .text import MAX_ROW_CHARACTERS, TextFile

_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None)
_BEFORE_ITEM = re.compile(r"\s*+([\[,\]])\s*+(\])?")
_BLOCK = 1 << 16
_SHAPES = "JSON must be an array of objects, or have one whole object on each line"


class Json:
    def __init__(self, path: Path, score: HeaderScore) -> None:
        self.path, self.file = path, TextFile(path)
        self.header = list({name: None for _, record in islice(self._records(), 100) for name in record})
        if not self.header:
            raise InputError(f"{path} is empty")

    def _lines(self) -> Iterator[tuple[str, Any]]:
        for number, line in enumerate(self.file.lines(), 1):
            if line.strip():
                try:
                    yield f"line {number}", _DECODER.decode(line)
                except json.JSONDecodeError, RecursionError:
                    yield f"line {number}", None

    def _items(self) -> Iterator[tuple[str, Any]]:
        """An array's items, one at a time. When one is cut off, as much again is read, so the time stays linear."""
        with self.file.open() as file:
            text, at = "", 0
            for number in count(1):
                while True:
                    item = None
                    if (gap := _BEFORE_ITEM.match(text, at)) and "]" in gap.groups():
                        if (text[gap.end() :] + file.read(_BLOCK)).strip():
                            raise InputError(f"{self.path} goes on after its array: {_SHAPES}")
                        return
                    try:
                        item, at = _DECODER.raw_decode(text, gap.end() if gap else len(text))
                        break
                    except json.JSONDecodeError, RecursionError:
                        more = file.read(max(len(text) - at, _BLOCK)) if len(text) < MAX_ROW_CHARACTERS else ""
                        if not more:
                            break
                        text, at = text[at:] + more, 0
                yield f"item {number}", item

    def _records(self) -> Iterator[tuple[str, dict[str, Any]]]:
        with self.file.open() as file:
            is_array = file.read(_BLOCK).lstrip().startswith("[")
        for where, record in self._items() if is_array else self._lines():
            if not isinstance(record, dict):
                raise InputError(f"{self.path}, {where}: {_SHAPES}")
            yield where, record

    def cells(self, names: list[str]) -> Cells:
        for where, record in self._records():
            row = []
            for name in names:
                if name not in record:
                    raise InputError(f"{self.path}, {where}: no {name!r}, which other rows have")
                if not isinstance(record[name], str | None):
                    raise InputError(f"{self.path}, {where}: {name!r} must be text or a number. {_SHAPES}")
                row.append((record[name] or "").encode(errors="replace").decode())  # JSON allows lone surrogates
            yield where, row
