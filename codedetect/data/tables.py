"""The one reader behind training, predicting and scoring."""

import csv
import lzma
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

import pyarrow as pa

from ..errors import InputError, examples, first_line
from ..text.limits import check_snippet
from ..utils.files import real_path
from .formats import plain_name, reader_for

ROLES = ("id", "code", "label", "language", "generator")
Record = dict[str, str]


def find_columns(header: Sequence[str], chosen: Mapping[str, str | None], required: Sequence[str]) -> dict[str, str]:
    """Map each role to its column. `chosen` holds the names that the user gave by flag."""
    found = {}
    for role in ROLES:
        name = chosen.get(role)
        matches = [column for column in header if plain_name(column) == plain_name(name or role)]
        if name and matches.count(name) == 1:
            matches = [name]
        if len(matches) > 1:
            raise InputError(f"has several {name or role} columns ({examples(matches)}): keep or name just one")
        if matches:
            found[role] = matches[0]
        elif role in required:
            raise InputError(
                f"has no {name or role!r} column (it has {examples(header, 8)}): name it with --{role}_column"
            )
    return found


class Table:
    """A file of rows. Iterating streams them, each as a mapping from role to text."""

    def __init__(
        self, path: str | Path, chosen: Mapping[str, str | None] | None = None, required: Sequence[str] = ("code",)
    ) -> None:
        self.path = Path(path).expanduser()
        chosen = chosen or {}
        if not real_path(self.path).is_file():
            raise InputError(f"{path} is a folder, not a file" if self.path.is_dir() else f"{path} does not exist")
        with self.path.open("rb") as file:
            start = file.read(64)
        if not start:
            raise InputError(f"{path} is empty")
        if start.startswith(b"version https://git-lfs"):
            raise InputError(f"{path} is a Git LFS pointer, not the data: run `git lfs pull`")
        if not (reader := reader_for(self.path)):
            raise InputError(f"{path} has an unknown extension: save it as .parquet, .csv, .tsv, .json or .xlsx")
        if b"\0" in start[:2]:
            raise InputError(f"{path} is binary, or UTF-16 without a byte-order mark: save it as UTF-8")

        def score(header: Sequence[str]) -> int:
            names = set(map(plain_name, header))
            present = {role for role in ROLES if plain_name(chosen.get(role) or role) in names}
            return len(present) if present.issuperset(required) else 0

        with self._explained():
            self._reader = reader(self.path, score)
        try:
            self.header = self._reader.header
            self.columns = find_columns(self.header, chosen, required)
        except InputError as error:
            raise InputError(f"{path} {error}") from None

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except UnicodeDecodeError:
            raise InputError(f"{self.path} is not text in one encoding: save it again as UTF-8") from None
        except pa.ArrowException as error:
            raise InputError(f"{self.path} cannot be read as Parquet: {first_line(error)}") from None
        except (EOFError, OSError, zlib.error, lzma.LZMAError, BadZipFile, ParseError, csv.Error) as error:
            raise InputError(f"{self.path} cannot be read: {first_line(error)}") from None

    @property
    def id_header(self) -> str:
        return self.columns.get("id", "ID").strip()

    def column_values(self, names: list[str]) -> Iterator[Sequence[str]]:
        """Each row's cells in these columns, whatever their roles."""
        with self._explained():
            yield from (cells for _, cells in self._reader.cells(names))

    def __iter__(self) -> Iterator[Record]:
        return self.records(*ROLES)

    def records(self, *roles: str) -> Iterator[Record]:
        """Rows with those of `roles` that the file has. Without an ID column, IDs count from 0.

        Where the file names its numbered classes, a row also has a `label_name`.
        """
        class_names = getattr(self._reader, "class_names", {}).get(self.columns.get("label"), {})
        present = [role for role in roles if role in self.columns]
        count = 0
        with self._explained():
            for where, cells in self._reader.cells([self.columns[role] for role in present]):
                record = dict(zip(present, cells, strict=True))
                record.setdefault("id", str(count))
                if record.get("label") in class_names:
                    record["label_name"] = class_names[record["label"]]
                try:
                    check_snippet(record.get("code", ""))
                except ValueError as error:
                    raise InputError(f"{self.path}, {where}: {error}") from None
                count += 1
                yield record
        if not count:
            raise InputError(f"{self.path} is empty: it has a header and no rows")
