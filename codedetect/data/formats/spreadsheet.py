"""Excel's .xlsx."""

import warnings
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

from ...errors import InputError, examples, first_line
from .base import MAX_TITLE_LINES, Cells, HeaderScore

_FULL_CELL = 32_767  # characters


class Spreadsheet:
    def __init__(self, path: Path, score: HeaderScore) -> None:
        self.path = path
        with closing(self._open(values=True)) as book:
            sheets = [sheet.title for sheet in book.worksheets]
        # For each sheet that has rows: its likeliest header, and that row's number.
        headers = {
            sheet: max(top, key=lambda row: (score(row[1]), sum(map(bool, row[1])) * (not score(row[1]))))
            for sheet in sheets
            if (top := list(islice(self._rows(sheet), MAX_TITLE_LINES)))
        }
        if not headers:
            raise InputError(f"{path} is empty")
        fitting = [sheet for sheet, (_, header) in headers.items() if score(header)]
        if len(fitting) > 1:
            raise InputError(f"{path} has several sheets with these columns ({examples(fitting)}): keep just one")
        self.sheet = next(iter(fitting or headers))
        self.header_row, self.header = headers[self.sheet]

    def _open(self, values: bool) -> Any:
        from openpyxl import load_workbook  # here, because it is slow to import

        try:
            with warnings.catch_warnings(action="ignore"):  # about styles and extensions
                return load_workbook(self.path, read_only=True, data_only=values)
        except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise
            raise InputError(f"{self.path} cannot be read as .xlsx: {first_line(error)}") from None

    def _rows(self, sheet: str) -> Iterator[tuple[int, list[str]]]:
        """Those that are not empty, with their numbers."""
        from openpyxl.utils.escape import unescape

        # A snippet that starts with = is saved as a formula that has no value, so the formulas are read too.
        with closing(self._open(values=True)) as values, closing(self._open(values=False)) as formulas:
            for book in values, formulas:
                book[sheet].reset_dimensions()  # some programs write wrong ones
            pairs = zip(values[sheet].values, formulas[sheet].values, strict=True)
            for number, pair in enumerate(pairs, 1):
                cells = [formula if value is None else value for value, formula in zip(*pair, strict=True)]
                row = [unescape(_as_text(cell)) for cell in cells]
                if any(cell.strip() for cell in row):
                    yield number, row

    def cells(self, names: list[str]) -> Cells:
        places = [self.header.index(name) for name in names]
        for number, row in self._rows(self.sheet):
            if number > self.header_row:
                cells = [row[place] if place < len(row) else "" for place in places]
                if _FULL_CELL in map(len, cells):
                    raise InputError(
                        f"{self.path}, row {number}: a cell was cut off at Excel's limit of {_FULL_CELL:,} characters. "
                        "Save the original data as CSV or Parquet"
                    )
                yield f"row {number}", cells


def _as_text(cell: object) -> str:
    return "" if cell is None else str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
