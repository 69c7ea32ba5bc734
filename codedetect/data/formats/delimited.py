"""Text separated by commas, semicolons, tabs or bars."""

import csv
from contextlib import closing
from itertools import islice
from pathlib import Path

from ...errors import InputError
from ...text.limits import MAX_SNIPPET_CHARACTERS
from .base import MAX_TITLE_LINES, Cells, HeaderScore
from .text import TextFile

_MAX_HEADER = 100_000  # characters


class Delimited:
    def __init__(self, path: Path, score: HeaderScore) -> None:
        self.path, self.file = path, TextFile(path)
        csv.field_size_limit(max(csv.field_size_limit(), MAX_SNIPPET_CHARACTERS + 1))
        candidates: list[tuple[list[str], str, int]] = []
        with closing(self.file.lines()) as file:
            for number, line in islice(((n, line) for n, line in enumerate(file, 1) if line.strip()), MAX_TITLE_LINES):
                if line.count('"') % 2 and candidates:
                    break  # a cell of several lines starts here, and nothing inside it is a header
                for separator in "\t,;|" if ".tsv" in path.name.lower() else ",;\t|":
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
        with closing(self.file.lines()) as file:
            lines = islice(filter(str.strip, islice(file, self.header_line - 1, None)), 2)
            self.is_spaced = all(line.partition(self.separator)[2].startswith(" ") for line in lines)

    def cells(self, names: list[str]) -> Cells:
        places = [self.header.index(name) for name in names]
        width = max(place for place, name in enumerate(self.header) if name.strip()) + 1
        with closing(self.file.lines()) as file:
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
