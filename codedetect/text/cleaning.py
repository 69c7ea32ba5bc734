"""Removing from a file what says nothing of how its code was written, and what anyone could add or delete.

That is: line ends, invisible characters, licence notices, authors' credits and the names of agents.
"""

import re
import unicodedata
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np

from .lexer import guess_dialect

_INVISIBLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u2028-\u202e"
    "\u2060-\u206f\u3164\ud800-\udfff\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufffb\U0001bca0-\U0001bca3"
    "\U0001d173-\U0001d17a\U000e0000-\U000e0fff]"
)
_CONTROLS = dict.fromkeys([*range(9), *range(11, 32), 127])
_LONGEST_COMPOSED = 500  # characters; composing a pile of accents takes quadratic time
_WIDE_SPACE = re.compile("[\xa0\u1680\u2000-\u200a\u202f\u205f\u2800\u3000]")


def _compiled(*patterns: str) -> list[re.Pattern[str]]:
    return list(map(re.compile, patterns))


# The patterns read lower-case text. Each starts with a literal, which the engine can search for quickly.
_NAMES = "claude anthropic copilot chatgpt openai openhands windsurf codeium tabnine deepseek cursoragent"
_WHOLE_WORDS = "codex gemini devin jules aider qwen opencode ampcode"
_ORDINARY_WORDS = r"(?:an? |the help of )*+(?:cursor|amp|droid|warp|cline|grok|kiro|junie|gpt|ai|llm)\b"
_AGENTS = _compiled(
    *_NAMES.split(),
    *(rf"{name}(?<![a-z]{name})(?![a-z])" for name in _WHOLE_WORDS.split()),
    r"gpt(?<![a-z]gpt)-?\d",
)
_AGENT_PHRASES = _compiled(
    *(rf"{word}:? {_ORDINARY_WORDS}" for word in ("by", "with", "using")),
    r"cursor[ .](?:ai|agent|ide|com)\b",
    r"ai(?<![a-z]ai)[ -](?:generated|assisted|written)",
)
_AUTHORS = _compiled(
    r"author(?:(?<=@author)|s?(?:\(s\))? ?:|__|ed-by)",
    r"authors?:\n[ \t#/*]*+\w",  # for the name on the next line
    r" by(?:(?<=written by) |(?<=created by) .{0,60}\d)",
    r"@(?<=\w@)[\w-]++(?:\.[\w-]++)*?\.(?:com|org|net|edu|io|de|fr|ru|uk)\b",
)
# One of these words makes a notice of a comment that opens the file. Further down, it takes a phrase.
_LICENCES = _compiled(
    *("copyright", "©", "licen[cs]", "rights reserved", "public domain", r"warrant(?:y|ies)\b", "redistribution"),
    r"permission (?:is hereby|to use)",
)
_NOTICE = re.compile(
    r"copyright\b|©|spdx-|licen[cs]ed\W+(?:under|to)|@licen[cs]e|^[^\w\n]*+licen[cs]e:|rights reserved|public\W+domain"
    r"|(?:mit|bsd|apache|isc|public|style|software)\W+licen[cs]e|permission is hereby|warrant(?:y|ies)",
    re.MULTILINE,
)
_OPENING = re.compile(r"(?:\s++|<\?php\b|\?>|declare ?\(strict_types ?= ?1\);|\#(?:!|region|endregion).*)*+")
_CREDITS = _AGENTS + _AGENT_PHRASES + _AUTHORS
_BLANK = re.compile("")
_WORDED = re.compile(r"[^\W_]")
_DELIMITER = re.compile(r"/\*++|\*++/|\"\"\"|'''")


def _quads(text: str) -> np.ndarray:
    """A 16-bit hash of each run of four bytes."""
    data = text.encode()
    runs = np.ndarray((max(len(data) - 3, 0),), "<u4", data, strides=(1,))
    return (runs * np.uint32(0x9E3779B1) >> 16).astype(np.intp)


def _needed_quads(pattern: re.Pattern[str]) -> np.ndarray:
    """Two that a text must have for the pattern to match. One that starts with too few letters needs only `_ANY`."""
    letters = re.match(r"[a-z ]{4,}(?![?*{])", pattern.pattern)
    return _quads(letters[0])[[0, -1]] if letters else np.full(2, _ANY)


_ANY = 1 << 16
_NEEDED_QUADS = np.stack([_needed_quads(pattern) for pattern in _CREDITS + _LICENCES])


@dataclass(frozen=True)
class Cleaned:
    lines: list[str]
    line_numbers: list[int]  # where each was, from 1

    @cached_property
    def text(self) -> str:
        return "\n".join([*self.lines, ""])


def with_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def split_lines(text: str) -> list[str]:
    """As editors count them: `str.splitlines` also breaks at form feeds."""
    return with_newlines(text).split("\n")


def credits_agent(text: str) -> bool:
    lower = _lower(text)
    return any(pattern.search(lower) for pattern in _AGENTS + _AGENT_PHRASES)


def opening_comments(text: str) -> str:
    """All that are above the first code."""
    cleaner = _Cleaner(_visible_lines(text))
    return "\n".join(cleaner.text[remark.start : remark.end] for remark in cleaner.remarks(until=-1))


def _visible_lines(text: str) -> list[str]:
    text = with_newlines(text)
    if text.isascii():
        return list(map(str.rstrip, text.translate(_CONTROLS).split("\n")))
    lines = map(str.rstrip, _WIDE_SPACE.sub(" ", _INVISIBLE.sub("", text)).split("\n"))
    return [unicodedata.normalize("NFC", line) if len(line) < _LONGEST_COMPOSED else line for line in lines]


def _lower(text: str) -> str:
    return text.replace("İ", "i").lower()  # the one letter that would become two


@dataclass
class _Remark:
    """A block comment, a docstring, or a run of line comments."""

    first: int  # lines, from 0
    last: int
    start: int  # characters
    end: int
    alone: bool  # no code shares its lines
    opens: bool  # no code comes before it


class _Cleaner:
    def __init__(self, lines: list[str]) -> None:
        self.lines: list[str | None] = list(lines)
        self.text = "\n".join(lines)
        self.lower = _lower(self.text)
        self.cuts: dict[int, list[tuple[int, int]]] = defaultdict(list)  # by line: the columns of dropped comments

    def places(self) -> list[list[int]]:
        """Of the credits, and of the licences' words. One pass rules out most patterns, which would each take one."""
        has_quad = np.zeros(_ANY + 1, bool)
        has_quad[_quads(self.lower)] = has_quad[_ANY] = True
        may_match = iter(has_quad[_NEEDED_QUADS].all(1).tolist())
        return [
            sorted(match.end() - 1 for pattern in patterns if next(may_match) for match in pattern.finditer(self.lower))
            for patterns in (_CREDITS, _LICENCES)
        ]

    def lines_of(self, places: list[int]) -> set[int]:
        return set(accumulate(self.text.count("\n", start, end) for start, end in pairwise([0, *places])))

    def remarks(self, until: int) -> Iterator[_Remark]:
        """Those that start by `until`, and all that open the file."""
        text, run, reached, line, opens = self.text, None, 0, 0, True
        for start, end, is_string in guess_dialect(text).prose(text):
            if is_string and not text.startswith(('"""', "'''"), start):
                continue
            between = text[reached:start]
            first = line + between.count("\n")
            line, reached = first + text.count("\n", start, end), end
            opens = opens and bool(_OPENING.fullmatch(between.rstrip("rRuU") if is_string else between))
            before = between.rpartition("\n")[2].strip()
            starts_line = "\n" in between or start == len(between)
            alone = starts_line and before in ("", "r", "u") and text[end : end + 1] in ("", "\n")
            is_line = not is_string and not text.startswith("/*", start)
            if run and alone and is_line and first == run.last + 1 and _same_mark(text, run.start, start):
                run.last, run.end = line, end
                continue
            if run:
                yield run
            if start > until and not opens:
                return
            remark = _Remark(first, line, start, end, alone, opens)
            run = remark if alone and is_line else None
            if not run:
                yield remark
        if run:
            yield run

    def drop(self, remark: _Remark) -> None:
        if remark.alone:
            self.lines[remark.first : remark.last + 1] = [None] * (remark.last - remark.first + 1)
            return
        for number in range(remark.first, remark.last + 1):
            start = self.line_starts[number]
            self.cuts[number].append((max(remark.start - start, 0), remark.end - start))

    @cached_property
    def line_starts(self) -> list[int]:
        return list(accumulate((len(line) + 1 for line in self.text.split("\n")), initial=0))

    def apply_cuts(self) -> None:
        """Take the dropped comments out of the lines that they share, each line in one pass however many it has."""
        for number, cuts in self.cuts.items():
            line = self.lines[number] or ""
            after = (line[end:start].lstrip() for (_, end), (start, _) in pairwise([*cuts, (len(line), 0)]))
            self.lines[number] = (line[: cuts[0][0]] + "".join(after)).rstrip() or None

    def close_gap(self, remark: _Remark) -> None:
        """Of the blank lines above and below a dropped notice, keep the larger run."""
        for above, below in zip(range(remark.first - 1, -1, -1), range(remark.last + 1, len(self.lines)), strict=False):
            if self.lines[above] != "" or self.lines[below] != "":
                break
            self.lines[below] = None

    def drop_credits(self, remark: _Remark, places: list[int]) -> None:
        pieces = self.text[remark.start : remark.end].split("\n")
        ends = list(accumulate(len(piece) + 1 for piece in pieces))
        credited = {bisect_right(ends, place - remark.start) for place in places}
        is_docstring = self.text[remark.start] in "\"'"
        if (remark.alone or not is_docstring) and all(
            index in credited or not _WORDED.search(piece) for index, piece in enumerate(pieces)
        ):
            self.drop(remark)
        elif remark.alone:
            for index in credited:
                line = self.lines[remark.first + index] or ""
                marks = "".join(_DELIMITER.findall(line))
                self.lines[remark.first + index] = line[: len(line) - len(line.lstrip())] + marks if marks else None


def _same_mark(text: str, one: int, other: int) -> bool:
    return text[one] == text[other] and (text[one + 1 : one + 3] == "/!") == (text[other + 1 : other + 3] == "/!")


def _masked(line: str) -> str:
    lower = _lower(line)
    edges = sorted(edge for pattern in _AGENTS for match in pattern.finditer(lower) for edge in match.span())
    return "name".join(line[start:end] for start, end in zip([0, *edges[1::2]], [*edges[::2], len(line)], strict=True))


def _between(places: list[int], remark: _Remark) -> list[int]:
    return places[bisect_right(places, remark.start - 1) : bisect_right(places, remark.end - 1)]


def clean(text: str, keep_opening: bool = True) -> Cleaned:
    """Without `keep_opening`, all before the first code goes too: a licence and a description often share a comment."""
    cleaner = _Cleaner(_visible_lines(text))
    credits, licences = cleaner.places()
    if credits or licences or not keep_opening:
        for remark in cleaner.remarks(until=max(credits[-1:] + licences[-1:], default=0)):
            is_notice = _between(licences, remark) and (
                remark.opens or _NOTICE.search(cleaner.lower[remark.start : remark.end])
            )
            if is_notice or (remark.opens and not keep_opening):
                cleaner.drop(remark)
                cleaner.close_gap(remark)
            elif places := _between(credits, remark):
                cleaner.drop_credits(remark, places)
    cleaner.apply_cuts()
    lines = cleaner.lines
    for number in cleaner.lines_of(credits):  # what is left is in code or strings, or where the lexer lost its way
        if line := lines[number]:
            lines[number] = None if line.lstrip().startswith(("__author__", "//", "# ")) else _masked(line)
    kept = [number for number, line in enumerate(lines) if line is not None]
    first = 0
    opening = _BLANK if keep_opening else _OPENING
    while first < len(kept) and opening.fullmatch(lines[kept[first]] or ""):
        first += 1
    while len(kept) > first and not lines[kept[-1]]:
        kept.pop()
    kept = kept[first:]
    return Cleaned([lines[number] or "" for number in kept], [number + 1 for number in kept])
