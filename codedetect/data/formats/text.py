"""Opening a table that is stored as text, perhaps compressed, in UTF-8, UTF-16 or Windows's cp1252."""

import bz2
import gzip
import io
import lzma
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TextIO

from ...errors import InputError
from ...text.decoding import decode
from ...text.limits import MAX_SNIPPET_CHARACTERS

COMPRESSIONS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
MAX_ROW_CHARACTERS = 13 * MAX_SNIPPET_CHARACTERS  # JSON spells a character in up to twelve
_BLOCK = 1 << 20


class TextFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.encoding = decode(sample := self._sample(), ("cp1252",)).encoding
        accented = (line for line in sample.splitlines() if not line.isascii())
        if not self.encoding.startswith("utf") and any(
            decode(line, ("cp1252",)).encoding == "utf-8" for line in accented
        ):
            raise InputError(
                f"{path} is not text in one encoding, as only some lines are UTF-8: save it again as UTF-8"
            )

    def _open_bytes(self) -> Any:
        return COMPRESSIONS.get(self.path.suffix.lower(), open)(self.path, "rb")

    def _sample(self) -> bytes:
        """The first block that is not all ASCII, ending between two characters."""
        with self._open_bytes() as file:
            block = bytearray(next((part for part in iter(partial(file.read, _BLOCK), b"") if not part.isascii()), b""))
            while not block[-2:].isascii() and (more := file.read(2)):
                block += more
        return bytes(block)

    @contextmanager
    def open(self) -> Iterator[TextIO]:
        with io.TextIOWrapper(self._open_bytes(), self.encoding, newline="") as file:
            if file.read(1) != "\ufeff":
                file.seek(0)
            yield file

    def lines(self) -> Generator[str]:
        with self.open() as file:
            for line in iter(partial(file.readline, MAX_ROW_CHARACTERS), ""):
                if len(line) == MAX_ROW_CHARACTERS:
                    raise InputError(f"{self.path} has a line over the limit of {MAX_ROW_CHARACTERS:,} characters")
                yield line
