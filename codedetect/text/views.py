"""The delexicalised and mixed views of Chauhan and Nur (2026), section 4.1."""

import random
import re
import zlib
from collections.abc import Callable

from .lexer import KEYWORDS, Dialect, guess_dialect

PHRASES = (
    "Here is one way to do it.",
    "The main steps follow.",
    "This part handles the usual case.",
    "See the notes for more detail.",
    "Adjust this to suit your needs.",
    "An example is given below.",
    "The rest is unchanged.",
    "Remember to check the input first.",
    "This could be made simpler.",
    "That completes this step.",
    "Question: why does this work?",
    "The result is used later on.",
)


def _placeholder(token: re.Match[str]) -> str:
    kind, text = token.lastgroup, token[0]
    if kind == "word":
        return text if text in KEYWORDS else "ID"
    if kind == "number":
        return "NUM"
    if kind == "mark":
        return text
    if kind == "header":
        return "#include STR"
    return ("STR" if kind == "string" else "") + "\n" * text.count("\n")


def delexicalise(code: str, dialect: Dialect) -> str:
    """Replace names, strings and numbers by ID, STR and NUM, and drop comments. Every line keeps its place."""
    return dialect.token.sub(_placeholder, code)


def mix(code: str, dialect: Dialect) -> str:
    """Insert one to three generic comment lines, at places that depend on the snippet alone."""
    lines = code.split("\n")
    if len(lines) - code.endswith("\n") < 3:
        return code
    rng = random.Random(zlib.crc32(code.encode()))
    for phrase in rng.sample(PHRASES, rng.randint(1, 3)):
        lines.insert(rng.randrange(len(lines)), f"{dialect.comment_mark} {phrase}")
    return "\n".join(lines)


VIEWS: dict[str, Callable[[str], str]] = {
    "original": str,
    "delexicalised": lambda code: delexicalise(code, guess_dialect(code)),
    "mixed": lambda code: mix(code, guess_dialect(code)),
}
