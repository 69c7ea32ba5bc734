"""The structural prefix of Chauhan and Nur (2026), section 4.1."""

import re

_CODE_LINE = re.compile(
    r"[()\[\]{};]|[=!<>+*/:-]=|->|=>|&&|\|\||\+\+|::|<<|>>"
    r"|\b(?:def|class|return|import|if|else|for|while|function|func|var|let|const|int|void|public|include)\b"
)
_PROSE_LINE = re.compile(r"^\s*+(?:#++\s|//|/\*|\*\s)|[.!?]\s++[A-Z]|\b(?i:the|this|that|is|are|we|you|of|to|will)\b")
_STRUCTURES = {
    "class": re.compile(r"\b(?:class|struct|interface) ++\w"),
    "loop": re.compile(r"\b(?:for|foreach|while)\b"),
    "function": re.compile(
        r"\b(?:def|func|fn|function)\b|=>"
        r"|^[ \t]*+(?!else\b|return\b|new\b)(?:[\w:<>,\[\]*&]++ ++){1,6}"  # as in C: types, then a name
        r"[*&]?[\w:]++ ?\([^;()]{0,200}+\)[\w\s,]{0,60}+\{",
        re.MULTILINE,
    ),
}


def content_type(code: str) -> str:
    lines = [line for line in code.split("\n") if line.strip()]
    if len(code.strip()) < 10:
        return "fragment"
    code_share = sum(1 for line in lines if _CODE_LINE.search(line)) / len(lines)
    if code_share >= 0.5:
        return "clean"
    prose_share = sum(1 for line in lines if _PROSE_LINE.search(line)) / len(lines)
    return "fragment" if prose_share >= 0.4 or code_share < 0.2 else "mixed"


def structural_prefix(code: str) -> str:
    """A line such as `[clean short loop function]`: content type, length class, and the structures present."""
    lines = code.count("\n") + (not code.endswith("\n"))
    length = "short" if lines < 20 else "medium" if lines < 60 else "long"
    structures = [name for name, pattern in _STRUCTURES.items() if pattern.search(code)]
    return f"[{' '.join([content_type(code), length, *structures])}]\n"
