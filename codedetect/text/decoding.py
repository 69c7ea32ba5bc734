"""Turning bytes into text, for tables and for source files."""

import logging
from typing import NamedTuple

from bs4 import UnicodeDammit

logging.getLogger("bs4.dammit").setLevel(logging.ERROR)  # it would log each binary file


class Decoded(NamedTuple):
    text: str  # without a byte-order mark
    encoding: str
    is_binary: bool


def decode(data: bytes, preferred: tuple[str, ...] = ()) -> Decoded:
    """Follow a byte-order mark, or read UTF-8 if the bytes are valid as such, or else one of `preferred`.

    Only if all of those fail does the library ask charset-normalizer, which might misread even valid UTF-8.
    """
    read = UnicodeDammit(data, user_encodings=["utf-8", *preferred])
    text = read.unicode_markup or ""
    has_zero = "\0" in text if read.detector.sniffed_encoding else b"\0" in data
    return Decoded(
        text, read.original_encoding or "utf-8", has_zero or (read.contains_replacement_characters and bool(text))
    )
