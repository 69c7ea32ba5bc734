"""Streaming the cells of Parquet, delimited text and JSON Lines files, all as text."""

import csv
import json
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

import pyarrow as pa
import pyarrow.parquet as pq

from ..errors import InputError
from ..text.limits import MAX_SNIPPET_CHARACTERS

# Rates a possible header: how many wanted columns it has, or 0 if it lacks a required one.
HeaderScore = Callable[[Sequence[str]], int]
Cells = Iterator[tuple[str, Sequence[str]]]  # where a row is ("line 7"), and its wanted cells

_MAX_TITLE_LINES = 50
_MAX_HEADER = 100_000  # characters


def plain_name(name: str) -> str:
    return re.sub(r"[\s_]+", " ", name).strip().lower()


def _open(path: Path) -> TextIO:
    return path.open(encoding="utf-8-sig", newline="")


class Parquet:
    def __init__(self, path: Path, score: HeaderScore) -> None:
        self.path = path
        self.header: list[str] = pq.read_schema(path).names

    def cells(self, names: list[str]) -> Cells:
        number = 0
        with pq.ParquetFile(self.path, buffer_size=1 << 20, pre_buffer=False) as file:
            for batch in file.iter_batches(256, columns=names, use_threads=False):
                columns = [batch[name].cast(pa.large_string()).fill_null("").to_pylist() for name in names]
                for row in zip(*columns, strict=True):
                    number += 1
                    yield f"row {number}", row


class Delimited:
    def __init__(self, path: Path, score: HeaderScore) -> None:
        self.path = path
        csv.field_size_limit(max(csv.field_size_limit(), MAX_SNIPPET_CHARACTERS + 1))
        candidates: list[tuple[list[str], str, int]] = []
        with _open(path) as file:
            for number, line in islice(((n, line) for n, line in enumerate(file, 1) if line.strip()), _MAX_TITLE_LINES):
                if line.count('"') % 2 and candidates:
                    break  # a cell of several lines starts here, and nothing inside it is a header
                for separator in "\t,;|" if path.suffix.lower() == ".tsv" else ",;\t|":
                    candidates.append(
                        (
                            next(csv.reader([line[:_MAX_HEADER]], delimiter=separator, skipinitialspace=True)),
                            separator,
                            number,
                        )
                    )
        if not candidates:
            raise InputError(f"{path} is empty")
        best = max(candidates, key=lambda candidate: score(candidate[0]))
        if not score(best[0]):  # then show the user the likeliest header
            best = max(candidates[:4], key=lambda candidate: len(candidate[0]))
        self.header, self.separator, self.header_line = best
        # A space after every separator is layout. Otherwise a leading space belongs to the snippet.
        with _open(path) as file:
            lines = islice(filter(str.strip, islice(file, self.header_line - 1, None)), 2)
            self.is_spaced = all(line.partition(self.separator)[2].startswith(" ") for line in lines)

    def cells(self, names: list[str]) -> Cells:
        places = [self.header.index(name) for name in names]
        width = max(place for place, name in enumerate(self.header) if name.strip()) + 1
        with _open(self.path) as file:
            reader = csv.reader(
                islice(file, self.header_line, None),
                delimiter=self.separator,
                skipinitialspace=self.is_spaced,
                strict=True,
            )
            line = self.header_line + 1
            try:
                for row in reader:
                    # In a file of one column, "" is an empty snippet and not an empty row.
                    if any(cell.strip() for cell in row) or len(row) == len(self.header) == 1:
                        if len(row) < width or any(cell.strip() for cell in row[len(self.header) :]):
                            raise csv.Error(f"{len(row)} cells under a header of {width}")
                        yield f"line {line}", [row[place] for place in places]
                    line = self.header_line + reader.line_num + 1
            except csv.Error as error:
                hint = (
                    f"a cell is over the limit of {MAX_SNIPPET_CHARACTERS:,} characters"
                    if "field limit" in str(error)
                    else f"{error}; a cell that holds {self.separator!r}, a quote or a line break must be in quotes"
                )
                raise InputError(f"{self.path}, line {line}: {hint}") from None


class JsonLines:
    def __init__(self, path: Path, score: HeaderScore) -> None:
        self.path = path
        self.header = list({name: None for _, record in islice(self._records(), 100) for name in record})
        if not self.header:
            raise InputError(f"{path} is empty")

    def _records(self) -> Iterator[tuple[str, dict[str, Any]]]:
        decoder = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None)
        with _open(self.path) as file:
            for number, line in enumerate(file, 1):
                if not line.strip():
                    continue
                try:
                    record = decoder.decode(line)
                except (json.JSONDecodeError, RecursionError):
                    record = None
                if not isinstance(record, dict):
                    raise InputError(f"{self.path}, line {number}: JSON Lines needs one whole JSON object on each line")
                yield f"line {number}", record

    def cells(self, names: list[str]) -> Cells:
        for where, record in self._records():
            row = []
            for name in names:
                if name not in record:
                    raise InputError(f"{self.path}, {where}: no {name!r}, which other lines have")
                if not isinstance(record[name], str | None):
                    raise InputError(f"{self.path}, {where}: {name!r} must be text or a number")
                row.append((record[name] or "").encode(errors="replace").decode())  # JSON allows lone surrogates
            yield where, row


READERS: dict[str, type[Parquet | Delimited | JsonLines]] = {
    ".parquet": Parquet,
    ".pq": Parquet,
    ".csv": Delimited,
    ".tsv": Delimited,
    ".txt": Delimited,
    ".jsonl": JsonLines,
    ".ndjson": JsonLines,
    ".json": JsonLines,
}
