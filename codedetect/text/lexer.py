"""One lexer for any language, broken code and prose. It is told no language name and runs in linear time.

Two dialects settle what `#` and `//` mean: in `SCRIPT` (Python and its like) `#` opens a comment and `//` divides;
in `BRACES` `//` opens a comment and `#` opens a directive.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

_KEYWORDS = """
    abstract and as assert async auto await bool boolean break byte case catch chan char class const constexpr
    continue def default defer del delete do double echo elif else elseif enum except export extends extern false
    False final finally float fn for foreach from func function global go goto if impl implements import in inline
    instanceof int interface is lambda let long match mut namespace new nil None nonlocal not null nullptr or override
    package pass private protected pub public raise readonly return sealed short signed sizeof static struct super
    switch synchronized template this throw throws trait true True try typedef typename typeof unsigned use using var
    virtual void volatile while with yield
"""
KEYWORDS = frozenset(_KEYWORDS.split())

_DIRECTIVE = r"(?:include|define|undef|ifdef|ifndef|if|elif|else|endif|pragma|region|endregion|import|error)\b"

# An opening that never closes runs to the end of its line or of the text. Giving it up instead would scan the same
# characters again from the next opening, in quadratic time.
_STRINGS = r"""
    (?:[rRbBuUfFL]{1,2}|[@$]{1,2})?
    (?: \"\"\"(?:[^"\\]++|\\[\s\S]?|"(?!""))*+(?:\"\"\")?
      | '''(?:[^'\\]++|\\[\s\S]?|'(?!''))*+(?:''')?
      | "(?:[^"\\\n]++|\\[\s\S]?)*+"? )
  | (?<![\w\\])(?:[rRbBuUfFL]{1,2})?'(?:[^'\\\n]++|\\.)*+'  # not the apostrophe of "don't"
  | (?<=[a-z])'(?:\\?[^\w\n]|\w)'                           # else'a'
"""
_COMMENT_GROUP = 3  # the groups after it are strings


@dataclass(frozen=True)
class Dialect:
    comment_mark: str
    token: re.Pattern[str]  # groups: mark, header, comment, string, number, word; operators lie between matches
    _skipping: re.Pattern[str]

    def prose(self, code: str) -> Iterator[tuple[int, int, bool]]:
        """Each comment and string, several times faster than `token` finds them: start, end, and is it a string."""
        for match in self._skipping.finditer(code):
            if (group := match.lastindex or 0) >= _COMMENT_GROUP:
                yield match.start(group), match.end(), group > _COMMENT_GROUP


def _dialect(comment_mark: str, marks: str, comments: str, strings: str = "") -> Dialect:
    prose = rf"""
        (?P<header>\#[ ]?include[ ]?(?:<[\w./+-]{{1,99}}>|"[^"\n]{{1,99}}"))
      | (?P<mark>```++|{marks})
      | (?P<comment>{comments})
      | (?P<string>{_STRINGS}{strings})
    """
    token = rf"""
        (?=[\w"'`\#/@$])
        (?: {prose}
          | (?P<number>\d(?:\w|\.(?=\d)|(?<=\d[eE])[+-](?=\d)|'(?=\d{{3}}))*+)
          | (?P<word>[^\W\d]\w*+) )
    """
    # Skipping inside the match is what makes it fast, so a token's place is that of its group.
    skipping = rf"""[^"'`\#/]*+(?:{prose}|(?<=\b[rRbBuUfF])(?P<prefixed>'(?:[^'\\\n]++|\\.)*+')|[\s\S]|\Z)"""
    return Dialect(comment_mark, *(re.compile(pattern, re.VERBOSE | re.MULTILINE) for pattern in (token, skipping)))


_BLOCK_COMMENT = r"/\*(?:[^*]++|\*(?!/))*+(?:\*/)?"
SCRIPT = _dialect("#", marks=r"^\#(?:define|ifn?def|endif|pragma)\b", comments=rf"\#.*|^//.*|(?<!\S){_BLOCK_COMMENT}")
BRACES = _dialect(
    "//",
    marks=rf"\#{_DIRECTIVE}|^\#[ ]++define\b|(?<=[&<])'[a-z_]++(?=[ ,>])",  # the last is a Rust lifetime
    comments=rf"(?<!http:)(?<!https:)//.*|{_BLOCK_COMMENT}|(?<!\S)\#(?![\w\[]|!\[).*",
    strings="|`[^`]*+`",
)

# Each sign's pattern starts with a literal, which the engine can search for quickly.
_STATEMENT_END = re.compile(r";[ \t]*+(?:\n|//)")
_BLOCK_OPENING = re.compile(r"\{[ \t]*+(?:\n|//)")
_LITERAL_OPENING = re.compile(
    r"(?:=(?<!\[\] =)|[(\[,:|*]|\b(?:return|in|yield))\s*+\{[ \t]*+\n"
)  # a dictionary in Python
_BRACES_LINE = re.compile(
    r"\n[ \t]*+(?://|/\*|\#(?:include|define [A-Z_]|ifn?def|endif|pragma)|<\?php"
    r"|(?:func|package|const|let|var|fn) [^=]|\w++ := )"
)
_SCRIPT_LINE = re.compile(
    r"\n[ \t]*+(?:(?:def|elif|from) |\# |print\(|(?:for|if|while|class|with|try|else|except)\b.*+(?<=:))"
)
_SCRIPT_BLOCK = re.compile(r"\n[ \t]*+(?:def \w++\(|(?:elif |for \S++ in |while ?\(|else:).*+(?<=:))")
# These settle a tie, as in a file of constants or a single expression.
_BRACES_HINT = re.compile(r"[,}] *+//|=>|===|&&|\|\||\n *+(?:export|val) |\bfunction ?\w*+\(|\bthis\.\w|\.exports\b")
_SCRIPT_HINT = re.compile(r'"""|\b(?:self\.|None\b|True\b|False\b|lambda\b)|^import [\w.]++$|  \# ', re.MULTILINE)
_REACH = 3000  # characters


def _count(pattern: re.Pattern[str], text: str) -> int:
    return len(pattern.findall(text))


def guess_dialect(code: str) -> Dialect:
    """Count the signs of each dialect near the start of a snippet or a file. With no sign at all, it is `SCRIPT`."""
    return _guess_dialect(code[:_REACH])


@lru_cache(maxsize=128)  # each view and measure of a text asks again
def _guess_dialect(start: str) -> Dialect:
    text = f"\n{start}\n".replace("\r", "")
    braces, script = _count(_BRACES_LINE, text), _count(_SCRIPT_LINE, text)
    statements, blocks = _count(_STATEMENT_END, text), _count(_BLOCK_OPENING, text)
    if braces + statements > script and not (script and _SCRIPT_BLOCK.search(text)):
        return BRACES  # as most files of those languages show without a closer look
    blocks -= _count(_LITERAL_OPENING, text) if blocks else 0
    if blocks > 0 or not _SCRIPT_BLOCK.search(text):  # otherwise, it is Python with needless semicolons
        braces += blocks + statements
    if braces == script:
        braces, script = _count(_BRACES_HINT, text), _count(_SCRIPT_HINT, text)
    return BRACES if braces > script else SCRIPT


def has_code(text: str) -> bool:
    signs = _STATEMENT_END, _BLOCK_OPENING, _BRACES_LINE, _SCRIPT_LINE
    return any(sign.search(f"\n{text}\n") for sign in signs)
