"""Files as arrays of tokens. The lexer finds comments and strings; NumPy does the rest, for several files at once."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from ...text.lexer import KEYWORDS, guess_dialect

CODE, COMMENT, STRING = range(3)
LOWER, UPPER, DIGIT, UNDERSCORE, SPACE, NEWLINE, SIGN = range(7)  # the first four make up words
_BASE = 0x9E3779B1


class Runs(NamedTuple):
    start: np.ndarray
    length: np.ndarray
    kind: np.ndarray  # of its first character
    zone: np.ndarray
    hash: np.ndarray  # of its text in lower case


@cache
def _tables() -> tuple[np.ndarray, np.ndarray]:
    """Each character's kind and value.

    Beyond ASCII, every letter is one letter and every sign a hyphen, so that no keyboard or language is a cue.
    """
    kinds, values = np.full(0x10000, LOWER, np.uint8), np.full(0x10000, 0x80, np.uint32)
    for signs in (slice(0, 0xC0), slice(0x2010, 0x2C00), slice(0xFFFF, None)):
        kinds[signs], values[signs] = SIGN, ord("-")
    values[:0x80], values[0x2018:0x201C], values[0x201C:0x2020] = np.arange(0x80), ord("'"), ord('"')
    for kind, first, last in (LOWER, "a", "z"), (UPPER, "A", "Z"), (DIGIT, "0", "9"), (UNDERSCORE, "_", "_"):
        kinds[ord(first) : ord(last) + 1] = kind
    kinds[[ord(" "), ord("\t")]], kinds[ord("\n")] = SPACE, NEWLINE
    values[ord("A") : ord("Z") + 1] += 32
    return kinds, values


@cache
def _powers(bits: int) -> tuple[np.ndarray, np.ndarray]:
    bases = _BASE, pow(_BASE, -1, 1 << 32)
    powers, inverses = (np.cumprod(np.full(1 << bits, base, np.uint32), dtype=np.uint32) for base in bases)
    return powers, inverses


def _zones(texts: Sequence[str]) -> np.ndarray:
    sizes, zones = list[int](), bytearray()
    for text in texts:
        reached = 0
        for start, end, is_string in guess_dialect(text).prose(text):
            sizes += start - reached, end - start
            zones.append(CODE)
            zones.append(STRING if is_string and not text.startswith('"""', start) else COMMENT)
            reached = end
        sizes.append(len(text) - reached)
        zones.append(CODE)
    return np.frombuffer(zones, np.uint8).repeat(sizes)


class Tokens:
    """`whole` has each word, newline, and run of one sign or space. `parts` has the words, cut at `_` and capitals.

    The texts lie end to end, so each but the last must end with a newline. `edges` has their starts, and the end.
    """

    def __init__(self, *texts: str, zones: np.ndarray | None = None) -> None:
        text, self.edges = "".join(texts), np.cumsum([0, *map(len, texts)])
        points = np.minimum(np.frombuffer(text.encode("utf-32-le"), np.uint32), 0xFFFF).astype(np.intp)
        self.kinds, values = (table.take(points) for table in _tables())
        self.values = values
        self.zones = _zones(texts) if zones is None else zones
        powers, self._inverses = _powers(max(len(text).bit_length(), 18))
        self._sums = np.zeros(len(text) + 1, np.uint32)
        np.cumsum(values * powers[: len(text)], out=self._sums[1:])

        in_word = self.kinds <= UNDERSCORE
        cuts = np.ones(len(text) + 1, bool)
        cuts[1:-1] = ((values[1:] != values[:-1]) & ~(in_word[1:] & in_word[:-1])) | (self.kinds[1:] == NEWLINE)
        cuts[1:-1] |= self.zones[1:] != self.zones[:-1]
        edges = np.flatnonzero(cuts)
        self.whole = self._runs(edges[:-1], edges[1:])

        is_letter = self.kinds <= UPPER
        cuts[1:-1] |= (is_letter[1:] != is_letter[:-1]) | ((self.kinds[1:] == UPPER) & (self.kinds[:-1] == LOWER))
        edges = np.flatnonzero(cuts)
        letters = np.flatnonzero(is_letter.take(edges[:-1]))
        self.parts = self._runs(edges.take(letters), edges.take(letters + 1))

    def _runs(self, starts: np.ndarray, ends: np.ndarray) -> Runs:
        hashes = (self._sums.take(ends) - self._sums.take(starts)) * self._inverses.take(starts)
        return Runs(starts, ends - starts, self.kinds.take(starts), self.zones.take(starts), hashes)


@cache
def _keyword_table() -> np.ndarray:
    text = " ".join(sorted(KEYWORDS))
    hashes = Tokens(text, zones=np.zeros(len(text), np.uint8)).whole.hash[::2]
    table = np.zeros(1 << 16, np.uint32)
    table[hashes & 0xFFFF] = hashes
    return table


def is_keyword(hashes: np.ndarray) -> np.ndarray:
    return _keyword_table().take(hashes & 0xFFFF) == hashes
